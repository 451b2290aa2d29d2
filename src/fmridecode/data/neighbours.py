"""Which columns of a space touch, and which lie near each other.

On surfaces both follow the sheet: they cross neither a sulcus nor from one hemisphere, or one of
CIFTI's structures, to another. Both raise InputError unless `space.has_coordinates`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from fmridecode.data.atlas import compact_regions
from fmridecode.data.space import Space, VolumeSpace
from fmridecode.data.surface import Sheet, SurfaceSpace, mesh_of

_ROUNDING = 1 + 1e-4  # a voxel at exactly the radius is in, however the affine was rounded
_PATCH_VERTICES = 256
_LOOKUPS = 2**22  # at a time


def adjacency(space: Space) -> scipy.sparse.csr_array:
    """(n_columns, n_columns) bool: an entry per pair that shares a voxel's face or a mesh edge."""
    return _by_structure(space, partial(_stepping, np.eye(3, dtype=int)), _sharing_an_edge)


def neighbours(space: Space, radius: float) -> scipy.sparse.csr_array:
    """(n_columns, n_columns) bool. Row i holds the columns within `radius` mm of i, and i."""
    return _by_structure(space, partial(_ball, radius), partial(_disc, radius))


def _by_structure(
    space: Space,
    of_voxels: Callable[[VolumeSpace], scipy.sparse.csr_array],
    of_vertices: Callable[[Sheet], scipy.sparse.csr_array],
) -> scipy.sparse.csr_array:
    if isinstance(space, VolumeSpace):
        graph = of_voxels(space)
    else:
        assert isinstance(space, SurfaceSpace)
        columns, pieces = zip(*space.pieces(), strict=True)
        blocks = [of_vertices(p) if isinstance(p, Sheet) else of_voxels(p.space) for p in pieces]
        order = np.argsort(np.concatenate(columns))
        graph = scipy.sparse.block_diag(blocks, "csr")[order][:, order]
    graph.sort_indices()
    return graph


def _ball(radius: float, space: VolumeSpace) -> scipy.sparse.csr_array:
    axes = space.affine[:3, :3]
    reach = radius * _ROUNDING * np.linalg.norm(np.linalg.inv(axes), axis=1)
    reach = np.minimum(reach, np.subtract(space.shape, 1)).astype(int)
    steps = np.indices(2 * reach + 1).reshape(3, -1, order="F").T - reach
    return _stepping(steps[np.linalg.norm(steps @ axes.T, axis=1) <= radius * _ROUNDING], space)


def _stepping(steps: np.ndarray, space: VolumeSpace) -> scipy.sparse.csr_array:
    """On a padded grid a step is one offset for all voxels, so nothing is searched for."""
    margin = np.abs(steps).max(axis=0)
    x, y, z = space.shape + 2 * margin
    strides = np.array([1, x, x * y])
    places = (space.voxels + margin) @ strides
    columns = np.full(x * y * z, -1, np.int32)
    columns[places] = np.arange(len(space))
    found, counts = [], [np.zeros(1, int)]
    for some in np.array_split(places, 1 + len(places) * len(steps) // _LOOKUPS):
        reached = columns[some[:, None] + steps @ strides]
        found.append(reached[reached >= 0])
        counts.append(np.count_nonzero(reached >= 0, axis=1))
    indices = np.concatenate(found)
    starts = np.concatenate(counts).cumsum()
    return scipy.sparse.csr_array((np.ones(len(indices), bool), indices, starts), (len(space),) * 2)


def _sharing_an_edge(sheet: Sheet) -> scipy.sparse.csr_array:
    return scipy.sparse.triu(mesh_of(sheet).edges[sheet.indices][:, sheet.indices], format="csr")


def _disc(radius: float, sheet: Sheet) -> scipy.sparse.csr_array:
    """Shortest paths on the whole mesh, so that a hole in the mask lengthens none."""
    mesh = mesh_of(sheet)
    points = mesh.points.astype(float)
    limit = radius * _ROUNDING
    # Paths along edges alone zigzag, and are up to 15% too long: let them cut across two edges.
    lengths = (mesh.edges @ mesh.edges).astype(float)
    starts = np.repeat(np.arange(len(points)), np.diff(lengths.indptr))
    lengths.data = np.linalg.norm(points[starts] - points[lengths.indices], axis=1)
    column_of = np.full(len(points), -1)
    column_of[sheet.indices] = np.arange(len(sheet))
    pairs = []
    patches = compact_regions(points[sheet.indices], 1 + len(sheet) // _PATCH_VERTICES)
    for columns in patches.regions().values():
        # No short path leaves the patch's box by more than the radius, so the search stays small.
        sources = sheet.indices[columns]
        low, high = points[sources].min(axis=0) - limit, points[sources].max(axis=0) + limit
        near = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
        paths = scipy.sparse.csgraph.dijkstra(
            lengths[near][:, near], indices=near.searchsorted(sources), limit=limit
        )
        source, target = np.nonzero((paths <= limit) & (column_of[near] >= 0))
        pairs.append(np.stack([columns[source], column_of[near[target]]]))
    ends = np.hstack(pairs)
    return scipy.sparse.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), (len(sheet),) * 2)
