"""The grid and the voxels that several subjects have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fmridecode.data.space import Space
from fmridecode.errors import InputError
from fmridecode.io.images.files import Image
from fmridecode.io.notes import note


@dataclass(frozen=True, eq=False)
class Coverage:
    """A subject's voxels, on the grid of `image`: those of a mask, or else those that vary."""

    image: Image
    space: Space
    masked: bool


def usual_space(coverages: Sequence[Coverage]) -> Space:
    """The first space that most subjects fit, so that an odd first subject decides nothing."""
    sharing = []
    for candidate in coverages:
        sharing.append(sum(other.image.shares_grid(candidate.space) for other in coverages))
        if sharing[-1] > len(coverages) / 2:
            break
    return coverages[int(np.argmax(sharing))].space


def check_grid(image: Image, space: Space, owner: str) -> None:
    if not image.shares_grid(space):
        raise InputError(
            f"{image.path} is on another grid ({image.grid().describe()}) than {owner} "
            f"({space.describe()}). Bring it to the same space, and resample it to that grid."
        )


def check_space_name(name: str | None, space: Space, owner: str) -> None:
    """A header can only say MNI152, which fits any of that template's versions."""
    if name and space.name and not (name.startswith(space.name) or space.name.startswith(name)):
        raise InputError(
            f"The data are in the space {name}, but {owner} is in {space.name}. "
            f"Give data in {space.name}."
        )


def common_space(coverages: Sequence[Coverage], notes: list[str]) -> Space:
    """The voxels that lie in every mask, and that some subject without a mask varies in."""
    grid = coverages[0].space.whole()
    in_any = np.zeros(len(grid), bool)
    in_masks = np.ones(len(grid), bool)
    for coverage in coverages:
        volume = np.zeros(coverage.image.size, bool)
        volume[coverage.space.indices] = True
        inside = coverage.image.nearest(volume, grid) != 0
        in_any |= inside
        in_masks &= inside | (not coverage.masked)
    space = grid.subset(in_any & in_masks)
    if not len(space):
        raise InputError("The subjects' masks have no voxel in common. Check that they are warped.")
    if outside := np.count_nonzero(in_any & ~in_masks):
        note(notes, f"Left out {outside:,} voxels that lie outside some subject's mask.")
    if not any(coverage.masked for coverage in coverages):
        note(
            notes,
            f"There is no mask, so the {len(space):,} voxels that vary in some subject are "
            "read. --mask gives one.",
        )
    return space
