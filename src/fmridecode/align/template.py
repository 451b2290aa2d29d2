"""A functional template of a group, and the mapping of any subject into it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fmridecode.align.barycentre import MAX_ROUNDS, TOLERANCE
from fmridecode.align.base import Alignment, Mapping, Sum, as_maps, paired_maps
from fmridecode.align.group import GroupAligner, Target
from fmridecode.align.methods import CLASSES
from fmridecode.align.parcels import check_parcels, split_in_space
from fmridecode.align.piecewise import Piecewise, averaged, omissions
from fmridecode.align.recipes import Recipe
from fmridecode.align.units import Convention, Units, median_image
from fmridecode.data.archive import Archive
from fmridecode.data.space import Space
from fmridecode.data.space_archive import space_from_archive
from fmridecode.errors import InputError


@dataclass(frozen=True, eq=False)
class SubjectMapping:
    """From one subject's voxels and units to the template's, and back.

    Only `columns` are mapped; background, and voxels that held NaN, pass through unchanged.
    """

    mapping: Mapping
    own: Units
    common: Units
    columns: np.ndarray
    notes: list[str]

    def transform(self, maps: Any) -> np.ndarray:
        """Carry the subject's (n_maps, n_voxels) maps into the template."""
        return self._carry(maps, self.own, self.mapping, self.common)

    def inverse_transform(self, maps: Any) -> np.ndarray:
        """Carry maps of the template back into the subject's own brain."""
        return self._carry(maps, self.common, self.mapping.reversed(), self.own)

    def _carry(self, maps: Any, source: Units, mapping: Mapping, target: Units) -> np.ndarray:
        result = as_maps(maps, len(self.columns)).copy()
        normalised = source.normalise(result[:, self.columns])
        result[:, self.columns] = target.restore(mapping.forward(normalised))
        return result


class Template(BaseEstimator):
    """The maps that all subjects can be aligned to with the least error, parcel by parcel.

    Subjects may differ in units and baseline. The template has those of the median subject.

    Parameters
    ----------
    method : Procrustes, OptimalTransport or another alignment
    parcels : (n_voxels,) labels
        0 is background. A parcel of more than 5,000 voxels is split.
    max_rounds : int
        Of aligning all subjects and averaging them.
    tol : float
        A parcel is finished when one less the cosine of two successive templates is below this.
    parcellations : int
        With more than one, a subject's mapping is the mean of that many: one within `parcels`, and
        others within compact parcels that have other borders. `fit` then needs the `space`.

    Attributes
    ----------
    template_ : (n_maps, n_voxels) array
        In the background it is the plain mean.
    method_ : alignment
        With the settings that it chose.
    parcels_ : (n_voxels,) labels
        After any split, with 0 where some subject has NaN.
    other_parcels_ : (parcellations - 1, n_voxels) labels
        Those of the other parcellations.
    n_iter_, residual_ : int and float
        The most rounds that a parcel took, and the largest last step.
    notes_ : list of str
        What was left out.
    space_, conditions_, settings_
        Where the columns lie, what the rows show, and how they were read. A model file keeps them.
    targets_ : (n_voxels,) labels or None
        The targets, where the rows are connectivity profiles.
    """

    def __init__(
        self,
        method: Alignment,
        parcels: Any,
        max_rounds: int = MAX_ROUNDS,
        tol: float = TOLERANCE,
        parcellations: int = 1,
    ) -> None:
        self.method = method
        self.parcels = parcels
        self.max_rounds = max_rounds
        self.tol = tol
        self.parcellations = parcellations

    def fit(self, subjects: Any, space: Space | None = None) -> Self:
        """Build the template.

        Parameters
        ----------
        subjects : sequence of (n_maps, n_voxels) arrays
            One per subject. Their rows show the same things.
        space : Space, optional
            Where the columns lie.

        Returns
        -------
        self
        """
        if self.parcellations < 1:
            raise InputError(f"parcellations must be 1 or more, not {self.parcellations!r}.")
        notes: list[str] = []
        labels = split_in_space(check_parcels(self.parcels), space, notes)
        subjects = paired_maps(subjects, len(labels))
        inside = labels != 0
        total = np.zeros(subjects[0].shape, subjects[0].dtype)
        for maps in map(np.asarray, subjects):
            inside &= np.isfinite(maps).all(axis=0)
            total += maps
        if len(subjects[0]) < 2 or not inside.any():
            raise InputError("A template needs 2 maps or more, and voxels that are free of NaN.")
        nothing = [total[:0]] * len(subjects)
        aligner = GroupAligner(subjects, nothing, labels * inside, space, self.parcellations)
        method = aligner.tuned(self.method)
        self.fit_group(aligner, Recipe(method, method, max_rounds=self.max_rounds, tol=self.tol))
        self.template_[:, ~inside] = total[:, ~inside] / len(subjects)
        notes += omissions(0, int(np.count_nonzero(labels != self.parcels_)), 0)
        self.notes_: list[str] = notes + method.describe()
        return self

    def fit_group(
        self, aligner: GroupAligner, recipe: Recipe, title: str = "Building the template"
    ) -> np.ndarray:
        """Become the template of all the aligner's subjects. Returns their decoded maps in it."""
        units = aligner.units
        carried, found = aligner.maps(title, recipe, Target(tuple(range(len(units)))))
        gain = np.median([np.median(own.gains) for own in units])
        baseline = median_image(units, lambda own: own.baseline * own.gains) / gain
        self.units_ = Units(baseline, np.full_like(baseline, gain))
        self.convention_, self.method_ = aligner.convention, recipe.method
        self.parcels_, self.space_ = aligner.parcels, aligner.space
        self.other_parcels_ = aligner.other_parcels
        self.template_ = np.zeros((len(found.maps), len(self.parcels_)), found.maps.dtype)
        self.template_[:, self.parcels_ != 0] = self.units_.restore(found.maps)
        self.n_iter_, self.residual_ = found.n_rounds, found.residual
        self.notes_ = []
        self.conditions_: list[str] | None = None
        self.targets_: np.ndarray | None = None
        self.settings_: dict[str, Any] = {}
        return carried

    def align(self, subject: Any) -> SubjectMapping:
        """Fit a subject's alignment maps to the template.

        Parameters
        ----------
        subject : (n_maps, n_voxels) array
            A row of NaN is a map that they lack.

        Returns
        -------
        SubjectMapping
            Its `transform` carries their other maps into the template, and `inverse_transform`
            back.
        """
        check_is_fitted(self)
        maps, template = paired_maps([subject, self.template_], len(self.parcels_))
        inside = self.parcels_ != 0
        rows = np.isfinite(maps[:, inside]).any(axis=1)
        maps, template = maps[rows], template[rows]
        columns = inside & np.isfinite(maps).all(axis=0)
        if rows.sum() < 2 or not columns.any():
            raise InputError("Alignment needs 2 maps or more, and voxels that are free of NaN.")
        kept, maps = columns[inside], maps[:, columns]
        convention = Convention(self.convention_.usual[kept], self.convention_.tolerance)
        own = convention.units(Units.of(maps))
        common = self.units_.subset(kept)
        pair = own.normalise(maps), common.normalise(template[:, columns])
        places = self._coordinates(columns)
        pieces = Piecewise(self.method_, self.parcels_[columns], places).fit(*pair)
        mapping: Mapping = pieces.mapping_
        if n_others := len(self.other_parcels_):
            others = averaged(self.method_, self.other_parcels_[:, columns], places, *pair)
            mapping = Sum([(1 / (n_others + 1), mapping), (n_others / (n_others + 1), others)])
        notes = omissions(int(np.sum(~rows)), int(np.sum(~kept)), pieces.n_unaligned_)
        return SubjectMapping(mapping, own, common, columns, notes)

    def _coordinates(self, columns: np.ndarray) -> np.ndarray | None:
        space = self.space_
        return space.coordinates[columns] if space is not None and space.has_coordinates else None

    def save(self, path: str | Path) -> None:
        """Write one portable file, which `fmridecode.load` reads."""
        self.to_archive().save(path)

    def to_archive(self) -> Archive:
        check_is_fitted(self)
        fields, arrays = ({}, {}) if self.space_ is None else self.space_.to_archive()
        fields |= {
            "method": type(self.method_).__name__,
            "parameters": self.method_.get_params(),
            "max_rounds": self.max_rounds,
            "tol": self.tol,
            "tolerance": self.convention_.tolerance,
            **{name: getattr(self, f"{name}_") for name in _PLAIN_FIELDS},
        }
        arrays |= {
            "template": self.template_,
            "parcels": self.parcels_,
            "usual": self.convention_.usual,
            **vars(self.units_),
        }
        if len(self.other_parcels_):
            arrays["other_parcels"] = self.other_parcels_
        if self.targets_ is not None:
            arrays["targets"] = self.targets_
        return Archive("template", fields, arrays)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        """Content that does not fit together raises KeyError, TypeError or ValueError."""
        fields, arrays = archive.fields, archive.arrays
        method = CLASSES[fields["method"]](**fields["parameters"])
        self = cls(method, check_parcels(arrays["parcels"]), fields["max_rounds"], fields["tol"])
        self.parcels_, self.template_ = self.parcels, as_maps(arrays["template"], len(self.parcels))
        self.method_ = method
        others = [check_parcels(labels) for labels in arrays.get("other_parcels", ())]
        self.other_parcels_ = np.reshape(others, (len(others), len(self.parcels)))
        self.parcellations = len(others) + 1
        self.units_ = Units(arrays["baseline"], arrays["gains"])
        self.convention_ = Convention(arrays["usual"], float(fields["tolerance"]))
        self.space_ = space_from_archive(fields, arrays) if "space" in fields else None
        self.targets_ = arrays.get("targets")
        for name in _PLAIN_FIELDS:
            setattr(self, f"{name}_", fields[name])
        shapes = {arrays[name].shape for name in ("baseline", "gains", "usual")}
        if (
            shapes != {(np.count_nonzero(self.parcels),)}
            or len(self.space_ or self.parcels) != len(self.parcels)
            or arrays.get("targets", self.parcels).shape != self.parcels.shape
            or len(self.conditions_ or self.template_) != len(self.template_)
        ):
            raise ValueError("its arrays differ in size")
        return self


_PLAIN_FIELDS = ("conditions", "settings", "notes", "n_iter", "residual")
