"""Regions over the columns of a space."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from fmridecode.data.space import Space
from fmridecode.errors import InputError
from fmridecode.log import Note

_LABEL_ROUNDING = 0.05  # integers that were stored scaled come back slightly off


@dataclass(frozen=True, eq=False)
class Atlas:
    """One integer label per column, where 0 is background, and the labels' names if known."""

    labels: np.ndarray
    names: dict[int, str] = field(default_factory=dict)

    def subset(self, columns: np.ndarray) -> Self:
        return replace(self, labels=self.labels[columns])

    def regions(self) -> dict[int, np.ndarray]:
        """The columns of each label but the background."""
        order = np.argsort(self.labels, kind="stable")
        labels, starts = np.unique(self.labels[order], return_index=True)
        groups = zip(labels.tolist(), np.split(order, starts[1:]), strict=True)
        return {label: columns for label, columns in groups if label != 0}


def whole_labels(stored: np.ndarray, path: Path) -> np.ndarray:
    """The values of an atlas file as int32."""
    values = np.rint(stored)
    if np.abs(stored - values).max() > _LABEL_ROUNDING or np.abs(values).max() >= 2**31:
        raise InputError(
            f"{path} holds values that are not whole-number labels. Give an atlas of labels, not "
            "of probabilities; if it was resampled, do that by nearest neighbour."
        )
    return values.astype(np.int32)


def compact_regions(coordinates: np.ndarray, n_regions: int) -> Atlas:
    """Cut points into regions of equal size, by halving along the longest side again and again."""
    # Snapped off-centre, so that rounding in an affine cannot reorder the voxels of one plane.
    points = np.floor((coordinates - coordinates[0]) * 16 + 0.37)
    labels = np.zeros(len(points), np.int32)
    pending = [(np.arange(len(points)), 1, min(n_regions, len(points)))]
    while pending:
        columns, first, count = pending.pop()
        if count == 1:
            labels[columns] = first
            continue
        axis = np.ptp(points[columns], axis=0).argmax()
        columns = columns[np.argsort(points[columns, axis], kind="stable")]
        half = count // 2
        cut = len(columns) * half // count
        pending += [(columns[:cut], first, half), (columns[cut:], first + half, count - half)]
    return Atlas(labels)


def cut_space(space: Space, n_regions: int) -> Atlas:
    """About `n_regions` compact regions, none of which spans two hemispheres or structures.

    Without coordinates, a region is a stretch of consecutive columns.
    """
    return cut_parts(space.coordinates if space.has_coordinates else None, space.parts, n_regions)


def cut_parts(coordinates: np.ndarray | None, parts: np.ndarray, n_regions: int) -> Atlas:
    """`cut_space` of columns that have these coordinates, and belong to these parts."""
    labels = np.zeros(len(parts), np.int32)
    for part in np.unique(parts):
        columns = np.flatnonzero(parts == part)
        points = columns[:, None] if coordinates is None else coordinates[columns]
        count = max(round(n_regions * len(columns) / len(parts)), 1)
        labels[columns] = labels.max() + compact_regions(points, count).labels
    return Atlas(labels)


def compact_atlas(space: Space, n_regions: int, notes: list[str]) -> Atlas:
    """`cut_space`, in place of an atlas that the user did not give."""
    atlas = cut_space(space, n_regions)
    count = int(atlas.labels.max())
    sentence = (
        f"No atlas was given, so the {len(space):,} voxels were cut into {count} compact regions."
    )
    notes.append(Note(sentence, regions=count))
    return atlas
