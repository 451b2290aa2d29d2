"""A maps table as samples."""

import os
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.data.question import OWN, among, values_by_column
from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.data.spelling import column_name
from fmridecode.errors import InputError
from fmridecode.io import masks
from fmridecode.io.bids.participants import Participants
from fmridecode.io.images.files import (
    EXTENSIONS,
    Image,
    image_files,
    main_file,
    on_surface,
    open_image,
)
from fmridecode.io.images.flirt import FslImage
from fmridecode.io.images.gifti import GIFTI_EXTENSIONS
from fmridecode.io.images.meshes import with_meshes
from fmridecode.io.images.nifti import MemoryImage
from fmridecode.io.limits import MAX_ROWS
from fmridecode.io.memory import FoundMaps, HeldMaps, MatrixImage
from fmridecode.io.notes import Findings, listing
from fmridecode.io.selection import Selection
from fmridecode.io.tables import numbers, read_table
from fmridecode.parallel import each

USUAL_TARGET = "condition"
_REQUIRED = ["subject", "path"]
_KNOWN = [*_REQUIRED, USUAL_TARGET, "volume", "run", "use"]


class TableStudy:
    """Opening reads only the table, so one subject's missing file never stops another."""

    simulated = False
    preprocessed = True

    def __init__(self, given: Path | HeldMaps, selection: Selection) -> None:
        self.notes: list[str] = []
        self._name = given.name if isinstance(given, HeldMaps) else str(given)
        self._folder = Path.cwd() if isinstance(given, HeldMaps) else given.parent
        self._held = given.images if isinstance(given, HeldMaps) else {}
        self._found = given if isinstance(given, FoundMaps) else None
        if self._found:
            self._folder = self._found.folder
            self.notes += self._found.notes
        if selection.align_task is not None:
            raise InputError(f"{self._name} is a table of maps, not runs. Leave --align-task out.")
        self._selection, findings = selection, Findings()
        table = self._checked(_written(given, selection), findings)
        self.listed_images = self._on_disk(table["path"])
        self.on_surface = any(map(on_surface, self.listed_images[:1]))
        listed = self._found.subjects if self._found else list(table["subject"].unique())
        self.subjects = selection.subjects_among(listed, self._name)
        in_memory = isinstance(given, HeldMaps) and not self._found
        beside = Participants([] if in_memory else [self._folder], self.notes)
        table = _with_participants(table, beside)
        self.question = selection.question
        if not selection.saved and (
            problem := self.question.unknown(values_by_column(table), USUAL_TARGET)
        ):
            raise beside.refusal(f"{self._name} {problem}")
        if selection.conditions and USUAL_TARGET not in map(column_name, self.question.where):
            column = USUAL_TARGET if OWN + USUAL_TARGET in table else self.question.target
            where = {**self.question.where, column or USUAL_TARGET: selection.conditions}
            self.question = replace(self.question, where=where)
        self._table = self._answered(table[table["subject"].isin(self.subjects)], findings)
        findings.report(self.notes)
        self._opened: dict[str, tuple[pd.DataFrame, dict[str, Image]]] = {}

    def files(self, subject: str) -> list[Path]:
        """Without the table, of which only the subject's own rows count."""
        images = self._on_disk(self._table["path"][self._table["subject"] == subject])
        chosen = (self._selection.mask_of(subject), self._selection.mesh)
        images += [image for image in chosen if image is not None]
        return [file for path in images for file in image_files(path)]

    def contents(self, subject: str) -> list[Any]:
        rows, images = self.opened(subject)
        held = [image for image in images.values() if isinstance(image, MemoryImage | MatrixImage)]
        grids = [getattr(image, "affine", None) for image in held]
        for image in images.values():
            if isinstance(image, FslImage):
                grids += [image.affine, image.shape, image.to_stored]
        values = [np.asarray(image.values) for image in held]
        return [list(rows), rows.to_numpy().tolist(), grids, values]

    def maps(self, subject: str) -> pd.DataFrame:
        """A row per map that is read.

        `label` is its class, or "" if it is not decoded. So is `condition`, but for the maps whose
        use is align, which keep what is written.
        """
        return self.opened(subject)[0].drop(columns=["path", "volume"])

    def space(self, subjects: list[str], notes: list[str]) -> Space:
        """The voxels that the subjects have in common, on the grid of the first."""
        images = [list(self.opened(subject)[1].values()) for subject in subjects]
        grid = with_meshes(images[0][0].grid(), self._selection.mesh, [], notes)
        if self._selection.mask is not None:
            chosen = dict.fromkeys(map(self._selection.mask_of, subjects))
            return masks.within_masks(grid, list(chosen), notes)
        return masks.within_signal(grid, images, notes)

    def first_image(self, subject: str) -> Image:
        return next(iter(self.opened(subject)[1].values()))

    def space_name(self, subject: str) -> str | None:
        return self.first_image(subject).space_name

    def has_mask(self, subject: str) -> bool:
        return self._selection.mask is not None

    def load(
        self, subject: str, space: Space, notes: list[str], every_column: bool = False
    ) -> Samples:
        """Columns that are NaN or constant are dropped, unless a group needs `every_column`."""
        rows, images = self.opened(subject)
        masks.check_fits(subject, len(rows), space)
        values = np.empty((len(rows), len(space)), np.float32)
        positions, volumes = rows.groupby("path").indices, rows["volume"].to_numpy()

        def read(name: str) -> None:
            images[name].read_into(values, positions[name], space, volumes[positions[name]])

        list(each(read, list(images), None if every_column else f"Reading {subject}"))
        samples = Samples(values, self.maps(subject), space)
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

    def _on_disk(self, names: pd.Series) -> list[Path]:
        in_memory = () if self._found else self._held
        return [self._folder / name for name in names.unique() if name not in in_memory]

    def opened(self, subject: str) -> tuple[pd.DataFrame, dict[str, Image]]:
        """A row per map, and the header of each file. Kept, since a group asks several times."""
        if subject in self._opened:
            return self._opened[subject]
        if self._found and subject in self._found.faults:
            raise InputError(self._found.faults[subject])
        table = self._table[self._table["subject"] == subject]
        if table.empty and self._selection.question.describe():
            raise self._selection.nothing_left(subject)
        if table.empty:
            raise InputError(f"{self._name} has no map of the chosen conditions for {subject}.")
        images: dict[str, Image] = {}
        volumes: list[range] = []
        for row, name, volume in table[["path", "volume"]].itertuples():
            if name not in images:
                try:
                    images[name] = self._held.get(name) or open_image(self._folder / name)
                except InputError as error:
                    if self._found:  # its user has no table in which to look up a row
                        raise
                    raise InputError(f"{self._name}, row {row}: {error}") from error
            count = images[name].n_volumes
            if volume >= count:
                raise InputError(
                    f"{self._name}, row {row}: {name} has no volume {volume:g}. "
                    f"Volumes count from 0, and its last is {count - 1}."
                )
            volumes.append(
                range(count) if np.isnan(volume) else range(int(volume), int(volume) + 1)
            )
        if (n_maps := sum(map(len, volumes))) > MAX_ROWS:
            raise InputError(
                f"{self._name} gives {subject} {n_maps:,} maps, over the limit of {MAX_ROWS:,}. "
                "A row without a volume stands for all of its file: fill in that column."
            )
        rows = table.loc[table.index.repeat([len(span) for span in volumes])].reset_index(drop=True)
        rows["volume"] = np.concatenate(volumes)
        rows["source"] = rows["path"] + "[" + rows["volume"].astype(str) + "]"
        self._opened[subject] = rows.astype(dict.fromkeys(rows.columns.drop("volume"), str)), images
        return self._opened[subject]

    def _answered(self, table: pd.DataFrame, findings: Findings) -> pd.DataFrame:
        """The rows that are decoded or aligned on, with their labels."""
        selection, question = self._selection, self._selection.question_for(table, USUAL_TARGET)
        values = question.values(table, USUAL_TARGET)
        written = table["condition"].to_numpy(object) if OWN + USUAL_TARGET in table else values
        labels, aligning = question.labels(values), (table["use"] == "align").to_numpy()
        findings.add_lookalikes(values)
        passes = question.passes(table)
        if selection.conditions:
            selection.check_conditions(set(written[~aligning]) - {""}, self._name)
            passes &= aligning | (written == "") | among(written, selection.conditions)
        nameless = passes & (values == "")
        dropped = nameless & (table["use"] == "decode").to_numpy() & (not selection.unlabelled)
        findings.add("Rows dropped for lack of a condition", map(str, table.index[dropped]))
        # Without a use, a map without a label may be a movie's volume to align on.
        nameless &= selection.unlabelled or question.target is None
        kept = aligning | (passes & (labels != "")) | (nameless & ~dropped)
        answered = table.assign(
            condition=np.where(aligning, written, labels),
            label=np.where(passes, labels, ""),
            side=question.sides(table),
        )
        return answered[kept]

    def _checked(self, written: pd.DataFrame, findings: Findings) -> pd.DataFrame:
        """The columns that we know, in one spelling, and then the user's own."""
        if written.empty:
            raise InputError(f"{self._name} has no rows below its header. Add one row per map.")
        absent = [name for name in _KNOWN if name not in written]
        findings.add(
            "Columns that may be misspelt",
            (
                f"{name} (for {close[0]}?)"
                for name in written.columns.difference(_KNOWN)
                if (close := get_close_matches(name, absent, n=1, cutoff=0.8))
            ),
        )
        table = written.reindex(columns=_KNOWN, fill_value="")

        def refuse(column: str, wrong: pd.Series, remedy: str) -> None:
            if wrong.any():
                row = wrong.idxmax()
                cell = repr(table.at[row, column]) if table.at[row, column] else "empty"
                raise InputError(f"{self._name}, row {row}: {column} is {cell}. {remedy}")

        for column in _REQUIRED:
            refuse(column, table[column] == "", "Every row needs one.")
        table["run"] = table["run"].str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
        volume = numbers(table, "volume", self._name)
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
            refuse(
                column, table[column] != usual, "A row above spells it differently: use one form."
            )
        no_run = (table["run"] == "") & (use != "align")
        has_runs = (
            ((table["run"] != "") & (use != "align")).groupby(table["subject"]).transform("any")
        )
        refuse("run", no_run & has_runs, "The subject's other maps have one: fill it in.")
        paths = table["path"]
        names = paths.where(paths.isin(self._held), _one_name_per_file(paths, self._folder))
        table = table.assign(volume=volume, use=use, path=names)
        # The two hemispheres of a map are one sample, whether the table lists one of them or both.
        twins = table.duplicated() & ~table.assign(path=paths).duplicated()
        twins &= names.str.endswith(GIFTI_EXTENSIONS)
        findings.add("Rows merged with that of the other hemisphere", map(str, table.index[twins]))
        return pd.concat([table, written.add_prefix(OWN)], axis=1)[~twins]


def _written(given: Path | HeldMaps, selection: Selection) -> pd.DataFrame:
    required = [*_REQUIRED, *selection.needs(USUAL_TARGET)]
    if isinstance(given, HeldMaps):
        if missing := [name for name in required if name not in given.table]:
            raise InputError(
                f"{given.name} has no column {listing(missing)}. Add it or, for labels in another "
                "column, name that as the target."
            )
        return given.table
    if given.name.lower().endswith((*EXTENSIONS, *GIFTI_EXTENSIONS, ".npy", ".npz", ".mat")):
        raise InputError(
            f"{given} holds values, but the input is a BIDS folder or a table that lists images. "
            f"Give a table with the columns {', '.join(required)}."
        )
    return read_table(given, required, _KNOWN + selection.named_columns())


def _with_participants(table: pd.DataFrame, participants: Participants) -> pd.DataFrame:
    lines = pd.DataFrame(map(participants.of, table["subject"]), table.index).add_prefix(OWN)
    return pd.concat([table, lines.drop(columns=table.columns, errors="ignore")], axis=1)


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
