"""Several subjects on the same columns, ready to be aligned."""

from dataclasses import dataclass

import numpy as np

from fmridecode.data.atlas import Atlas
from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.data.spill import Matrix


@dataclass(frozen=True, eq=False)
class Member:
    """One subject's (n_alignment_maps, n_columns) float32 alignment maps, and maps to decode.

    `original` has the decoded values as they were read, where `decoded` is in other units.
    """

    name: str
    alignment: Matrix
    decoded: Samples
    original: np.ndarray | None = None

    @property
    def as_read(self) -> np.ndarray:
        """The decoded values in the files' units, by which a model knows them again."""
        return self.decoded.values if self.original is None else self.original


@dataclass(frozen=True, eq=False)
class Group:
    """Row i of every member's alignment maps shows `conditions[i]`; "" is a volume of a movie.

    All values are finite, in each subject's own units, and every column lies in a parcel. Where
    the alignment maps are connectivity profiles, `targets` has each column's target. Without any
    `conditions` nothing is aligned, and the decoded maps stand in to give each subject's units.
    """

    members: list[Member]
    conditions: list[str]
    space: Space
    atlas: Atlas
    targets: np.ndarray | None = None

    @property
    def repeats_conditions(self) -> bool:
        """Whether the alignment maps show named conditions, and every decoded one among them."""
        decoded = {name for member in self.members for name in member.decoded.rows["condition"]}
        return self.targets is None and any(self.conditions) and decoded <= set(self.conditions)
