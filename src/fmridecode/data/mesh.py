"""The shape of a surface."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy


@dataclass(frozen=True, eq=False)
class Mesh:
    """(n_vertices, 3) points in mm and (n_faces, 3) triangles. Others raise ValueError."""

    points: np.ndarray
    faces: np.ndarray

    def __post_init__(self) -> None:
        points, faces = self.points, self.faces
        if points.shape[1:] != (3,) or not np.isfinite(points).all():
            raise ValueError("its mesh has no usable points")
        triangles = faces.shape[1:] == (3,) and faces.size and faces.dtype.kind in "iu"
        if not triangles or faces.min() < 0 or faces.max() >= len(points):
            raise ValueError("its mesh has triangles that do not join its points")

    @cached_property
    def edges(self) -> scipy.sparse.csr_array:
        """(n_vertices, n_vertices) bool, symmetric."""
        ends = self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()
        size = len(self.points)
        one_way = scipy.sparse.csr_array((np.ones(self.faces.size, bool), ends), shape=(size, size))
        return one_way + one_way.T
