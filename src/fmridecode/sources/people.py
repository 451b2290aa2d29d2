"""The subjects of any source, stacked: a row and one map for each person."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from fmridecode.data.copies import column_weights, copied_map
from fmridecode.data.question import OWN, Question, values_by_column
from fmridecode.data.space import Space
from fmridecode.errors import InputError
from fmridecode.features.maps import MapFeatures
from fmridecode.io import masks
from fmridecode.io.common import Coverage, check_grid, check_space_name, common_space, usual_space
from fmridecode.io.images.files import Image
from fmridecode.io.images.meshes import with_meshes
from fmridecode.io.notes import by_sentence, listing
from fmridecode.io.selection import NothingLeftError, Selection
from fmridecode.log import Note
from fmridecode.parallel import each
from fmridecode.sources.source import Source
from fmridecode.sources.table import TableSource

_MOST_MISSING = 0.2  # of the voxels that most people have
Found = TypeVar("Found")


class People:
    """`rows` has a row for each person who is still in. A person's fault stops nobody else.

    The `source` knows no sides, since it would want both of them in every subject. They are
    those of `selection`.
    """

    def __init__(self, source: Source, selection: Selection, notes: list[str]) -> None:
        self.failures: dict[str, str] = {}
        self._source, self._selection = source, selection
        self._notes: dict[str, list[str]] = {subject: [] for subject in source.subjects}
        self._images: dict[str, Image] = {}
        maps = pd.concat(self._of_each(self._listed, source.subjects).values(), ignore_index=True)
        if maps.empty:
            raise selection.nothing_left("the study")
        self._maps = _with_sides(maps.fillna(""), selection.question)
        _refuse_repeats(self._maps, source.has_runs)
        self._rows = _row_per_person(self._maps, selection.question.target or "target")
        if absent := [name for name in self._notes if name not in self._rows.index]:
            notes.append(
                f"Left out {len(absent):,} of {len(source.subjects):,} people, who have no target "
                f"or were not chosen: {listing(absent)}."
            )
        self._notes = {name: self._notes[name] for name in self._rows.index}

    @property
    def rows(self) -> pd.DataFrame:
        """With the columns of `Source.rows`. Those that vary within a person are empty there."""
        return self._rows.loc[list(self._notes)].reset_index()

    def space(self, notes: list[str]) -> Space:
        """The voxels to read, on the grid that most people have."""
        source = self._source
        if source.has_runs:
            covered = self._of_each(self._coverage, self._notes)
        else:
            firsts = {name: source.first_image(name) for name in self._notes}
            grids = _Grids()
            covered = {name: Coverage(own, grids.of(own), True) for name, own in firsts.items()}
        usual = usual_space(list(covered.values()))
        self.fit_to(usual, "the others")
        if source.has_runs:
            return common_space([covered[name] for name in self._notes], notes)
        if self._selection.mask is not None:
            return source.space(list(self._notes), notes)
        return self._varying(with_meshes(usual, self._selection.mesh, [], notes), notes)

    def fit_to(self, space: Space, owner: str) -> None:
        """Leave out whoever is on another grid, or in another space."""
        paths = self._maps.groupby("subject")["path"].unique()

        def check(name: str) -> None:
            check_space_name(self._source.space_name(name), space, owner)
            images = [self._images[path] for path in paths[name] if path]
            for image in images or [self._source.first_image(name)]:
                check_grid(image, space, owner)

        self._of_each(check, self._notes)

    def read(self, space: Space, notes: list[str]) -> np.ndarray:
        """The mean map of each of the `rows` that remain afterwards. Flat and NaN columns stay."""
        places = pd.Series(range(len(self._notes)), list(self._notes))
        masks.check_fits("The study", len(places), space)
        values, counts = np.zeros((len(places), len(space)), np.float32), np.zeros(len(places))
        for names, maps in self._parts(space):
            for name, own, blank in zip(names, maps, masks.blank_rows(maps), strict=True):
                if not blank:
                    values[places[name]] += own
                    counts[places[name]] += 1
                elif name in self._notes:
                    self._notes[name].append("A blank map (all NaN, or one value) was dropped.")
        values /= counts.clip(min=1).astype(np.float32)[:, None]
        for name in places.index[counts == 0]:
            self._fail(name, "Its maps have only NaN or one value within the mask. Check both.")
        self._leave_out_patchy(values, places)
        kept = places[list(self._notes)].to_numpy()
        if counts[kept].max() > 1:
            sentence = (
                f"Each person's maps (up to {counts[kept].max():.0f}) were averaged. "
                "--where chooses among them."
            )
            notes.append(Note(sentence, averaged=int(counts[kept].max())))
        notes += by_sentence(self._notes)
        for place, row in enumerate(kept):  # in place, as this may be most of the memory
            values[place] = values[row]
        return values[: len(kept)]

    def features(self, space: Space, notes: list[str]) -> MapFeatures:
        """On the voxels that everyone has and that differ between people."""
        values = self.read(space, notes)
        faults = masks.column_faults(values, np.arange(len(values)))
        usable = masks.usable_columns(faults, "the people", notes)
        values = masks.keep_columns(values, usable)
        rows = self.rows
        weights = column_weights([np.ptp(values, axis=0)])
        if pair := copied_map([values], weights, rows["subject"], ["map"] * len(rows)):
            copy, original = (f"{rows['subject'][i]} ({rows['source'][i]})" for i in pair)
            raise InputError(
                f"The map of {copy} is a copy of that of {original}, up to scale, baseline and "
                "small changes, so one person would be both training and test data. Keep one."
            )
        return MapFeatures(rows, values, space.subset(usable))

    def _listed(self, name: str) -> pd.DataFrame:
        """The person's maps or, of runs, their trials. None at all is no fault."""
        try:
            if not isinstance(self._source, TableSource):
                return self._source.rows(name, self._notes[name]).assign(path="")
            rows, images = self._source.opened(name)
        except NothingLeftError:
            return pd.DataFrame()
        self._images |= images
        unlabelled = self._selection.unlabelled & (rows["use"] != "align")
        return rows.assign(condition=rows["label"])[(rows["label"] != "") | unlabelled]

    def _coverage(self, name: str) -> Coverage:
        source = self._source
        source.group_rows(name, [], False)  # refuses a native space
        return Coverage(source.first_image(name), source.space([name], []), source.has_mask(name))

    def _varying(self, grid: Space, notes: list[str]) -> Space:
        """An extra pass, so that no background is ever held."""
        low, high = np.full((2, len(grid)), np.nan, np.float32)

        def extremes(maps: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
            least, most = np.full((2, len(grid)), np.nan, np.float32)
            for chunk in self._images[maps["path"].iloc[0]].chunks(grid):
                least = np.fmin(least, np.fmin.reduce(chunk))
                most = np.fmax(most, np.fmax.reduce(chunk))
            return least, most

        for _, (least, most) in self._of_files(extremes, "Finding the voxels"):
            low = np.fmin(low, least)
            high = np.fmax(high, most)
        space = grid.subset(low < high)
        if not len(space):
            raise InputError("Every voxel is NaN, or the same in all people. Check the maps.")
        notes.append(
            f"{masks.NO_MASK}, so the {len(space):,} voxels that differ between people are read. "
            "--mask gives one."
        )
        return space

    def _parts(self, space: Space) -> Iterator[tuple[list[str], np.ndarray]]:
        """Some maps at a time, with their owners. A file that holds many people is read once."""

        def of_file(maps: pd.DataFrame) -> np.ndarray:
            values = np.empty((len(maps), len(space)), np.float32)
            image = maps["path"].iloc[0]
            volumes = maps["volume"].to_numpy(int)
            self._images[image].read_into(values, np.arange(len(maps)), space, volumes)
            return values

        def of_runs(name: str) -> np.ndarray:
            rows = self._source.group_rows(name, self._notes[name], False)
            return self._source.group_maps(rows, space, self._notes[name]).values

        if not self._source.has_runs:
            yield from self._of_files(of_file, "Reading people")
            return
        jobs = [([name], name) for name in self._notes]
        for names, values in self._attempts(of_runs, jobs, "Reading people"):
            yield names * len(values), values

    def _leave_out_patchy(self, values: np.ndarray, places: pd.Series) -> None:
        """A voxel that one person lacks is lost to all, so nobody may lack many."""
        n_missing = np.zeros(values.shape[1], int)
        for own in values:
            n_missing += ~np.isfinite(own)
        usual = n_missing < len(values) / 2
        for name in list(self._notes):
            count = np.count_nonzero(~np.isfinite(values[places[name]]) & usual)
            if count > _MOST_MISSING * usual.sum():
                why = f"Its map is NaN in {count:,} of the {usual.sum():,} voxels that most have."
                self._fail(name, f"{why} Check it, or give a --mask that all people cover.")

    def _of_files(
        self, work: Callable[[pd.DataFrame], Found], description: str
    ) -> Iterator[tuple[list[str], Found]]:
        files = self._maps[self._maps["subject"].isin(self._notes)].groupby("path", sort=False)
        return self._attempts(work, [(list(own["subject"]), own) for _, own in files], description)

    def _of_each(self, work: Callable[[str], Found], names: Iterable[str]) -> dict[str, Found]:
        jobs = [([name], name) for name in names]
        return {owners[0]: found for owners, found in self._attempts(work, jobs, None)}

    def _attempts(
        self,
        work: Callable[[Any], Found],
        jobs: list[tuple[list[str], Any]],
        description: str | None,
    ) -> Iterator[tuple[list[str], Found]]:
        """Each job has its owners, who fail with it, and what to work on."""

        def attempt(job: tuple[list[str], Any]) -> Found | InputError:
            try:
                return work(job[1])
            except InputError as error:
                return error

        for (names, _), found in zip(jobs, each(attempt, jobs, description), strict=True):
            if isinstance(found, InputError):
                for name in names:
                    self._fail(name, str(found))
            else:
                yield names, found

    def _fail(self, name: str, why: str) -> None:
        self.failures.setdefault(name, why)
        self._notes.pop(name, None)
        if not self._notes:
            reasons = by_sentence({name: [why] for name, why in self.failures.items()})
            raise InputError("\n".join(["Nobody can be used.", *reasons[:5]]))


class _Grids:
    """One object for each distinct grid, since each lists all of its voxels."""

    def __init__(self) -> None:
        self._known: list[Space] = []

    def of(self, image: Image) -> Space:
        grid = next((known for known in self._known if image.shares_grid(known)), None)
        if grid is None:
            self._known.append(grid := image.grid())
        return grid


def without_sides(selection: Selection) -> Selection:
    return replace(selection, question=replace(selection.question, train={}, test={}))


def _with_sides(maps: pd.DataFrame, question: Question) -> pd.DataFrame:
    sides = Question(train=question.train, test=question.test)
    if problem := sides.unknown(values_by_column(maps), ""):
        raise InputError(f"The study {problem}")
    sides.check_sides(maps, "the study")
    maps = maps.assign(side=sides.sides(maps))
    if len(torn := _varying_within(maps, "side")):
        raise InputError(
            f"--train and --test divide the maps of {listing(torn)}, but a person is on one side. "
            "Name a column that describes people, such as a site, and choose maps with --where."
        )
    return maps[sides.passes(maps)]


def _refuse_repeats(maps: pd.DataFrame, has_runs: bool) -> None:
    if not has_runs and len(repeated := maps["source"][maps["source"].duplicated()]):
        owners = maps["subject"][maps["source"] == repeated.iloc[0]]
        raise InputError(
            f"{repeated.iloc[0]} is listed more than once (for {listing(owners.unique())}). "
            "Keep one row per map, and one name per person."
        )


def _row_per_person(maps: pd.DataFrame, target: str) -> pd.DataFrame:
    if len(torn := _varying_within(maps, "condition")):
        labels = maps["condition"][maps["subject"] == torn[0]].unique()
        raise InputError(
            f"The {target} varies within {listing(torn)} ({torn[0]} has "
            f"{listing(map(repr, labels))}), but 'people' predicts one value per person. Choose "
            "another --target, or maps with --where; 'within' and 'across' decode conditions."
        )
    by_person = maps.groupby("subject", sort=False)
    own = [name for name in maps if name.startswith(OWN) and name != f"{OWN}subject"]
    steady = by_person[own].first().where(by_person[own].nunique() == 1, "")
    return by_person[["condition", "source", "side"]].first().assign(run="").join(steady)


def _varying_within(maps: pd.DataFrame, column: str) -> pd.Index:
    counts = maps.groupby("subject", sort=False)[column].nunique()
    return counts.index[counts > 1]
