"""From a study to a group: several subjects on the same columns, with paired alignment maps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fmridecode.align.parcels import REGION_VOXELS, check_parcels, split_in_space
from fmridecode.data.atlas import Atlas, compact_atlas
from fmridecode.data.group import Group, Member
from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.data.spill import Matrix, Spill, keep_columns, keep_rows
from fmridecode.errors import InputError
from fmridecode.evaluate.across.guards import Maps, check_maps
from fmridecode.features.connectivity import choose_targets
from fmridecode.io import masks
from fmridecode.io.atlases.labels import load_atlas
from fmridecode.io.atlases.region_sources import are_shared
from fmridecode.io.common import Coverage, check_grid, common_space, usual_space
from fmridecode.io.notes import by_sentence, listing
from fmridecode.parallel import each
from fmridecode.pipeline.group import pairing
from fmridecode.pipeline.group.cohort import Cohort, check_conditions, plan_group
from fmridecode.pipeline.group.profiles import target_names, with_profiles
from fmridecode.pipeline.group.subject_maps import read_maps
from fmridecode.settings.commands import GroupSettings
from fmridecode.sources.source import Source


@dataclass(eq=False)
class _Subject:
    """What is aligned on, with its rows, and what is decoded, which may be nothing."""

    alignment: Matrix
    rows: pd.DataFrame
    decoded: Samples

    @property
    def sets(self) -> list[tuple[Matrix, pd.DataFrame]]:
        both = (self.alignment, self.rows), (self.decoded.values, self.decoded.rows)
        return [(values, rows) for values, rows in both if len(rows)]


def read_group(
    study: Source, settings: GroupSettings, decoding: bool = True
) -> tuple[Group, list[str], dict[str, str]]:
    """The group, notes, and why each subject that is not in it failed.

    Without `decoding`, only alignment maps are kept. Whatever tables and headers can refuse is
    refused before voxels are read. A large group's alignment maps are never all in memory.
    """
    if not are_shared(settings.atlas):
        raise InputError(
            "A group is aligned within parcels that all its subjects share. "
            "Give --atlas one file, without {subject}."
        )
    notes = list(study.notes)
    cohort = Cohort(study.subjects)
    spill = Spill()
    series = settings.align_on == "connectivity"
    plans = plan_group(study, cohort, decoding, series)
    aligning = any((rows["use"] == "align").any() for rows in plans.values())
    space = _space(study, cohort, notes)
    atlas = None
    if settings.atlas is not None:
        atlas = load_atlas(settings.atlas, space, notes)
        check_parcels(atlas.labels)
        space = space.subset(atlas.labels != 0)
        atlas = atlas.subset(atlas.labels != 0)

    def read(subject: str, own_notes: list[str]) -> _Subject:
        samples = read_maps(study, plans[subject], space, own_notes)
        alignment, decoded = _by_use(samples, aligning, decoding, own_notes)
        return _Subject(spill.put(alignment.values), alignment.rows, decoded)

    maps = cohort.each(read, "Reading subjects")
    notes += by_sentence(cohort.notes)
    conditions = _pair(maps, notes) if aligning and not series else []
    if decoding:
        check_conditions({name: own.decoded.rows for name, own in maps.items()}, notes)

    usable = _usable_columns(maps, notes)
    space = space.subset(usable)
    if atlas is None:
        atlas = compact_atlas(space, max(round(len(space) / REGION_VOXELS), 1), notes)
    else:
        atlas = Atlas(split_in_space(atlas.labels[usable], space, notes), atlas.names)
    _narrow(maps, usable, space)
    check_maps(
        [[Maps.of(name, values, rows) for values, rows in own.sets] for name, own in maps.items()]
    )
    if series:
        targets = choose_targets(space, atlas, notes)
        members = _on_profiles(maps, targets, notes)
        conditions = target_names(targets)
    else:
        targets = None
        members = [
            Member(name, own.alignment if aligning else own.decoded.values, own.decoded)
            for name, own in maps.items()
        ]
    return Group(members, conditions, space, atlas, targets), notes, cohort.failures


def _pair(maps: dict[str, _Subject], notes: list[str]) -> list[str]:
    """Keep the alignment maps that all subjects have, in one order, and name them."""
    keys = {subject: pairing.alignment_keys(own.rows) for subject, own in maps.items()}
    shared = pairing.shared_keys(keys, notes)
    for subject, own in maps.items():
        order = np.array([keys[subject][key] for key in shared])
        own.alignment, own.rows = keep_rows(own.alignment, order), own.rows.iloc[order]
    return [name for name, _ in shared]


def _on_profiles(maps: dict[str, _Subject], targets: np.ndarray, notes: list[str]) -> list[Member]:
    found: dict[str, list[str]] = {subject: [] for subject in maps}
    spill = Spill()

    def member(subject: str) -> Member:
        own = maps[subject]
        series = Samples(np.asarray(own.alignment), own.rows, own.decoded.space)
        profiles, scaled = with_profiles(series, own.decoded, targets, found[subject])
        return Member(subject, spill.put(profiles.values), scaled, own.decoded.values)

    members = list(each(member, list(maps)))
    notes += by_sentence(found)
    return members


def _space(study: Source, cohort: Cohort, notes: list[str]) -> Space:
    def cover(subject: str, own_notes: list[str]) -> Coverage:
        found: list[str] = []
        space = study.space([subject], found)
        # Without a mask, the group's count of voxels is the one to tell.
        own_notes += [sentence for sentence in found if not sentence.startswith(masks.NO_MASK)]
        return Coverage(study.first_image(subject), space, study.has_mask(subject))

    coverages = cohort.each(cover)
    usual = usual_space(list(coverages.values()))
    fitting = cohort.each(lambda name, _: check_grid(coverages[name].image, usual, "the others"))
    return common_space([coverages[subject] for subject in fitting], notes)


def _by_use(samples: Samples, aligned: bool, decoding: bool, notes: list[str]) -> list[Samples]:
    """The alignment maps, then the decoded maps."""
    aligning = (samples.rows["use"] == "align").to_numpy()
    if aligned and aligning.sum() < pairing.LEAST_ALIGNMENT_MAPS:
        raise InputError("Its alignment maps have only NaN within the mask. Check both.")
    decoded = decoding & ~aligning & (samples.rows["condition"] != "").to_numpy()
    if decoding and not decoded.any():
        raise InputError(
            "It has no map to decode. Give maps with a condition whose use is decode, or a "
            "second run."
        )
    if decoding and (unlabelled := np.sum(~aligning & ~decoded)):
        notes.append(f"Left out {unlabelled:,} maps that have no condition.")
    return [samples.take(np.flatnonzero(chosen)) for chosen in (aligning, decoded)]


def _usable_columns(maps: dict[str, _Subject], notes: list[str]) -> np.ndarray:
    """Columns that are finite in every subject, and vary in some."""

    def faults(own: _Subject) -> tuple[np.ndarray, np.ndarray]:
        sets = [np.asarray(values) for values, _ in own.sets]
        low = np.min([values.min(axis=0) for values in sets], axis=0)
        high = np.max([values.max(axis=0) for values in sets], axis=0)
        return ~(np.isfinite(low) & np.isfinite(high)), low == high

    missing, flat = zip(*each(faults, list(maps.values())), strict=True)
    lost = np.any(missing, axis=0)
    constant = np.all(flat, axis=0) & ~lost
    counts = zip(maps, map(np.count_nonzero, missing), strict=True)
    culprits = listing(f"{count:,} in {name}" for name, count in counts if count)
    if (lost | constant).all():
        raise InputError(
            f"No voxel both varies and is free of NaN in all subjects ({culprits or 'no NaN'}). "
            "Check the images and the mask."
        )
    if lost.any():
        notes.append(
            f"Left out {lost.sum():,} of {len(lost):,} voxels for being NaN in some subject: "
            f"{culprits}."
        )
    if constant.any():
        notes.append(f"Left out {constant.sum():,} voxels that are constant in every subject.")
    return ~(lost | constant)


def _narrow(maps: dict[str, _Subject], usable: np.ndarray, space: Space) -> None:
    """Keep the usable columns, which are those of `space`."""
    columns = np.flatnonzero(usable)
    for own in maps.values():
        own.alignment = keep_columns(own.alignment, columns)
        values = masks.keep_columns(own.decoded.values, usable)
        rows = own.decoded.rows
        own.decoded = Samples(values, rows.drop(columns="occurrence"), space)
