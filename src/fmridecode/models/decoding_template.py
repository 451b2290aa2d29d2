"""A template with the group's decoder, which decodes a new person from their alignment maps."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from fmridecode.align.base import as_maps
from fmridecode.align.template import SubjectMapping, Template
from fmridecode.data.archive import Archive
from fmridecode.data.group import Group
from fmridecode.decode.group import INNER_FOLDS, GroupDecoder, centre_amounts, submatrix
from fmridecode.decode.scorer import LinearScorer, fit_sharpness
from fmridecode.decode.splits import deal_groups, usable_folds
from fmridecode.models import fingerprints


class DecodingTemplate(Template):
    """What `across` saves as ``template.npz``: a `Template` that also predicts.

    Attributes
    ----------
    centre_ : array
        What is subtracted from aligned maps, in normalised units.
    scorer_ : LinearScorer
        Weights on the remainder, scaled to unit norm.
    fingerprints_ : array
        A row per map that the decoder was trained on.
    """

    @property
    def classes_(self) -> np.ndarray:
        return self.scorer_.classes_

    def keep_decoder(
        self, decoder: GroupDecoder, sharpness: float, maps: np.ndarray, group: Group
    ) -> None:
        """Take the decoder that was trained on `maps`, which `fit_group` gave for the `group`."""
        self.centre_, weights = decoder.centre @ maps, decoder.coef.T @ maps
        self.scorer_ = LinearScorer(decoder.classes, weights, decoder.intercept, sharpness)
        prints = [fingerprints.of_maps(member.as_read) for member in group.members]
        self.fingerprints_ = np.vstack(prints)
        self.conditions_, self.targets_ = group.conditions, group.targets

    def predict_proba(self, mapping: SubjectMapping, maps: Any) -> np.ndarray:
        """Each class's probability.

        Parameters
        ----------
        mapping : SubjectMapping
            What `align` gave for the subject's alignment maps.
        maps : (n_maps, n_voxels) array
            The subject's own. A voxel that is NaN gives no evidence.

        Returns
        -------
        (n_maps, n_classes) array
            In the order of `classes_`.
        """
        # In float64 no map's rounding shows those that come with it.
        maps = as_maps(maps, len(self.parcels_)).astype(float)
        missing = ~(np.isfinite(maps) & mapping.columns)[:, self.parcels_ != 0]
        aligned = self._aligned(mapping, maps)
        centre = self.centre_.astype(float)
        amounts = centre_amounts(aligned @ centre, centre @ centre, self.targets_ is not None)
        centred = aligned - amounts[:, None] * np.where(missing, 0, centre)
        norms = np.linalg.norm(centred, axis=1, keepdims=True)
        return self.scorer_.predict_proba(centred / norms.clip(min=1e-30))

    def predict(self, mapping: SubjectMapping, maps: Any) -> np.ndarray:
        """The most probable class.

        Parameters
        ----------
        mapping : SubjectMapping
            What `align` gave for the subject's alignment maps.
        maps : (n_maps, n_voxels) array
            The subject's own. A voxel that is NaN gives no evidence.

        Returns
        -------
        (n_maps,) labels
        """
        return self.classes_[self.predict_proba(mapping, maps).argmax(axis=1)]

    def _aligned(self, mapping: SubjectMapping, maps: np.ndarray) -> np.ndarray:
        own = np.nan_to_num(mapping.own.normalise(maps[:, mapping.columns]), posinf=0, neginf=0)
        aligned = np.zeros((len(maps), np.count_nonzero(self.parcels_)), maps.dtype)
        aligned[:, mapping.columns[self.parcels_ != 0]] = mapping.mapping.forward(own)
        return aligned

    def to_archive(self) -> Archive:
        template = super().to_archive()
        arrays = template.arrays | {"fingerprints": self.fingerprints_, "centre": self.centre_}
        whole = replace(template, kind="decoding-template", arrays=arrays)
        return whole.holding({"classifier": self.scorer_.to_archive()})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        self = super().from_archive(archive)
        self.scorer_ = LinearScorer.from_archive(archive.part("classifier"))
        self.fingerprints_ = archive.floats("fingerprints", None, fingerprints.LENGTH)
        n_voxels = int(np.count_nonzero(self.parcels_))
        has_centre = "centre" in archive.arrays  # the first format measured maps from zero
        self.centre_ = archive.floats("centre", n_voxels) if has_centre else np.zeros(n_voxels)
        if self.scorer_.n_features_in_ != n_voxels:
            raise ValueError("its voxels do not fit its classifier")
        return self


def svm_sharpness(
    gram: np.ndarray, labels: np.ndarray, owners: np.ndarray, unitless: bool
) -> float:
    """The blend's scores are log-probabilities already; an SVM's are scaled on other subjects."""
    held_out = []
    for train, test in usable_folds(labels, deal_groups(owners, INNER_FOLDS)):
        among = submatrix(gram, train, train)
        svm = GroupDecoder.fit(among, labels[train], owners[train], "svm", unitless)
        scores = svm.scores(submatrix(gram, test, train), gram.diagonal()[test])
        held_out.append((scores, np.searchsorted(svm.classes, labels[test])))
    return fit_sharpness(held_out)
