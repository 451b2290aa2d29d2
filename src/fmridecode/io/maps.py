"""A maps table as samples."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.errors import InputError
from fmridecode.io import masks
from fmridecode.io.gifti import GIFTI_EXTENSIONS
from fmridecode.io.images import EXTENSIONS, Image, image_files, main_file, on_surface, open_image
from fmridecode.io.limits import MAX_ROWS
from fmridecode.io.meshes import with_meshes
from fmridecode.io.notes import Findings
from fmridecode.io.selection import Selection
from fmridecode.io.tables import numbers, read_table
from fmridecode.parallel import each

_REQUIRED = ["subject", "path", "condition"]
_OPTIONAL = ["volume", "run", "use"]
_SAMPLE_COLUMNS = ["subject", "run", "condition", "use", "source"]


class TableStudy:
    """Opening reads only the table, so one subject's missing file never stops another."""

    simulated = False

    def __init__(self, path: Path, selection: Selection) -> None:
        self.notes: list[str] = []
        if selection.align_task is not None:
            raise InputError(f"{path} is a table, which has no tasks. Leave --align-task out.")
        self._path = path
        self._mask, self._mesh = selection.mask, selection.mesh
        findings = Findings()
        table = _read_maps(path, findings, selection.unlabelled)
        self.listed_images = [path.parent / name for name in table["path"].unique()]
        self.on_surface = on_surface(self.listed_images[0])
        self.subjects = selection.subjects_among(list(table["subject"].unique()), path)
        table = table[table["subject"].isin(self.subjects)]
        unlabelled = (table["use"] == "decode") & (table["condition"] == "")
        unlabelled &= not selection.unlabelled
        findings.add("Rows dropped for lack of a condition", map(str, table.index[unlabelled]))
        findings.report(self.notes)
        table = table[~unlabelled]
        if selection.conditions:
            decoded = (table["use"] != "align") & (table["condition"] != "")
            selection.check_conditions(set(table["condition"][decoded]), str(path))
            table = table[~decoded | table["condition"].isin(selection.conditions)]
        self._table = table
        self._opened: dict[str, tuple[pd.DataFrame, dict[str, Image]]] = {}

    def files(self, subject: str) -> list[Path]:
        names = self._table["path"][self._table["subject"] == subject].unique()
        images = [*(self._path.parent / n for n in names), *filter(None, (self._mask, self._mesh))]
        return [self._path, *(file for path in images for file in image_files(path))]

    def rows(self, subject: str) -> pd.DataFrame:
        return self._open(subject)[0][_SAMPLE_COLUMNS]

    def space(self, subjects: list[str], notes: list[str]) -> Space:
        """The voxels that the subjects have in common, on the grid of the first."""
        images = [list(self._open(subject)[1].values()) for subject in subjects]
        grid = with_meshes(images[0][0].grid(), self._mesh, [], notes)
        if self._mask is not None:
            return masks.within_masks(grid, [self._mask], notes)
        return masks.within_signal(grid, images, notes)

    def first_image(self, subject: str) -> Image:
        return next(iter(self._open(subject)[1].values()))

    def space_name(self, subject: str) -> str | None:
        return self.first_image(subject).space_name

    def has_mask(self, subject: str) -> bool:
        return self._mask is not None

    def load(
        self, subject: str, space: Space, notes: list[str], every_column: bool = False
    ) -> Samples:
        """Columns that are NaN or constant are dropped, unless a group needs `every_column`."""
        rows, images = self._open(subject)
        masks.check_fits(subject, len(rows), space)
        values = np.empty((len(rows), len(space)), np.float32)
        positions, volumes = rows.groupby("path").indices, rows["volume"].to_numpy()

        def read(name: str) -> None:
            images[name].read_into(values, positions[name], space, volumes[positions[name]])

        list(each(read, list(images), None if every_column else f"Reading {subject}"))
        samples = Samples(values, rows[_SAMPLE_COLUMNS], space)
        blank = masks.blank_rows(values)
        if blank.all():
            raise InputError(
                f"The maps of {subject} have only NaN or one value within the mask. Check both."
            )
        if blank.any():
            findings = Findings()
            findings.add(
                "Maps dropped for being blank (all NaN, or one value throughout)",
                rows["source"][blank],
            )
            findings.report(notes)
            samples = samples.take(np.flatnonzero(~blank))
        values = samples.values
        faults = masks.column_faults(values, np.arange(len(values)))
        if every_column:
            faults[1] &= len(values) > 1  # a single map is not constant
            masks.usable_columns(faults, subject, [])
            return samples
        usable = masks.usable_columns(faults, subject, notes)
        return Samples(masks.keep_columns(values, usable), samples.rows, space.subset(usable))

    def _open(self, subject: str) -> tuple[pd.DataFrame, dict[str, Image]]:
        """A row per map, and the header of each file. Kept, since a group asks several times."""
        if subject in self._opened:
            return self._opened[subject]
        table = self._table[self._table["subject"] == subject]
        if table.empty:
            raise InputError(f"{self._path} has no map of the chosen conditions for {subject}.")
        images: dict[str, Image] = {}
        volumes: list[range] = []
        for row, name, volume in table[["path", "volume"]].itertuples():
            if name not in images:
                try:
                    images[name] = open_image(self._path.parent / name)
                except InputError as error:
                    raise InputError(f"{self._path}, row {row}: {error}") from error
            count = images[name].n_volumes
            if volume >= count:
                raise InputError(
                    f"{self._path}, row {row}: {name} has no volume {volume:g}. "
                    f"Volumes count from 0, and its last is {count - 1}."
                )
            volumes.append(
                range(count) if np.isnan(volume) else range(int(volume), int(volume) + 1)
            )
        if (n_maps := sum(map(len, volumes))) > MAX_ROWS:
            raise InputError(
                f"{self._path} gives {subject} {n_maps:,} maps, over the limit of {MAX_ROWS:,}. "
                "A row without a volume stands for all of its file: fill in that column."
            )
        rows = table.loc[table.index.repeat([len(span) for span in volumes])].reset_index(drop=True)
        rows["volume"] = np.concatenate(volumes)
        rows["source"] = rows["path"] + "[" + rows["volume"].astype(str) + "]"
        self._opened[subject] = rows.astype(dict.fromkeys(_SAMPLE_COLUMNS, str)), images
        return self._opened[subject]


def _read_maps(path: Path, findings: Findings, unlabelled: bool) -> pd.DataFrame:
    if path.name.lower().endswith((*EXTENSIONS, *GIFTI_EXTENSIONS, ".npy", ".npz", ".mat")):
        raise InputError(
            f"{path} holds values, but the input is a BIDS folder or a table that lists images. "
            f"Give a table with the columns {', '.join(_REQUIRED)}."
        )
    table = read_table(path, _REQUIRED[:2] if unlabelled else _REQUIRED, _REQUIRED + _OPTIONAL)
    if table.empty:
        raise InputError(f"{path} has no rows below its header. Add one row per map.")
    findings.add("Columns not used", (c for c in table if c not in _REQUIRED + _OPTIONAL))
    table = table.reindex(columns=_REQUIRED + _OPTIONAL, fill_value="")

    def refuse(column: str, wrong: pd.Series, remedy: str) -> None:
        if wrong.any():
            row = wrong.idxmax()
            cell = repr(table.at[row, column]) if table.at[row, column] else "empty"
            raise InputError(f"{path}, row {row}: {column} is {cell}. {remedy}")

    for column in ("subject", "path"):
        refuse(column, table[column] == "", "Every row needs one.")
    table["run"] = table["run"].str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    volume = numbers(table, "volume", path)
    refuse("volume", (volume < 0) | (volume % 1 > 0), "Give a whole number from 0, or n/a.")
    use = table["use"].str.lower()
    if (use != "").any():
        refuse("use", ~use.isin(["align", "decode"]), "Write align or decode.")
    # One run or subject under two spellings would be both training and test data.
    run_number = pd.to_numeric(table["run"], errors="coerce").astype(float)
    run = table["run"].str.casefold().where(run_number.isna(), run_number.astype(str))
    for column, keys in (
        ("subject", [table["subject"].str.casefold()]),
        ("run", [table["subject"], run]),
    ):
        usual = table[column].groupby(keys).transform("first")
        refuse(column, table[column] != usual, "A row above spells it differently: use one form.")
    no_run = (table["run"] == "") & (use != "align")
    has_runs = ((table["run"] != "") & (use != "align")).groupby(table["subject"]).transform("any")
    refuse("run", no_run & has_runs, "The subject's other maps have one: fill it in.")
    findings.add_lookalikes(table["condition"])
    names = _one_name_per_file(table["path"], path.parent)
    written, table = table["path"], table.assign(volume=volume, use=use, path=names)
    # The two hemispheres of a map are one sample, whether the table lists one of them or both.
    twins = table.duplicated() & ~table.assign(path=written).duplicated()
    twins &= names.str.endswith(GIFTI_EXTENSIONS)
    findings.add("Rows merged with that of the other hemisphere", map(str, table.index[twins]))
    return table[~twins]


def _one_name_per_file(names: pd.Series, folder: Path) -> pd.Series:
    folder = folder.resolve()
    by_target: dict[str, str] = {}
    chosen = {}
    for name in names.unique():
        file = main_file(folder / name.replace("\\", "/"))
        # The file's own link is followed only to compare: DataLad's targets are unreadable hashes.
        place = Path(os.path.realpath(file.parent), file.name)
        with suppress(ValueError):  # no relative path leads to another drive
            place = Path(os.path.relpath(place, folder))
        chosen[name] = by_target.setdefault(os.path.realpath(file), place.as_posix())
    return names.map(chosen)
