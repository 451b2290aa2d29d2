"""Surfaces to draw: which column each pixel of a view shows."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import ndimage

from fmridecode.data.mesh import Mesh
from fmridecode.data.space import Space, VolumeSpace
from fmridecode.data.surface import LEFT, RIGHT, Nucleus, Sheet, SurfaceSpace
from fmridecode.report.figures.anatomy import MASK_GREY

PIXELS = 170  # along the longest side of a hemisphere
INFLATION = 0.005  # rounds of smoothing per vertex, for the same shape at any density
MAX_ROUNDS = 400
MAX_SAMPLES = 2_000_000
# Rows: a picture's rightward and upward direction, and that toward the viewer.
FROM_LEFT = np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]])
FROM_RIGHT = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]])
FROM_BELOW = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])


@dataclass(frozen=True, eq=False)
class Sight:
    """Each pixel's column (-1 for none) and brightness (0 off the surface), as (x, y) arrays."""

    columns: np.ndarray
    background: np.ndarray
    label: str


@lru_cache(maxsize=1)
def sights_of(space: SurfaceSpace) -> list[list[Sight]]:
    """Each sheet's lateral, medial and ventral view; without a mesh, its vertices in order."""
    rows = []
    for columns, sheet in space.pieces():
        if isinstance(sheet, Sheet):
            column_of = np.full(sheet.n_vertices + 1, -1)
            column_of[sheet.indices] = columns
            side = {LEFT: "L", RIGHT: "R"}.get(sheet.name, "")
            views = _in_order(sheet) if sheet.mesh is None else _views(sheet.mesh, sheet.name)
            rows.append(
                [
                    Sight(column_of[vertices], background, f"{side} {name}")
                    for name, vertices, background in views
                ]
            )
    return rows


@lru_cache(maxsize=1)
def voxels_of(space: Space) -> tuple[np.ndarray, VolumeSpace] | None:
    """The columns that are voxels, and their space."""
    if isinstance(space, VolumeSpace):
        return np.arange(len(space)), space
    assert isinstance(space, SurfaceSpace)
    found = [(own, piece.space) for own, piece in space.pieces() if isinstance(piece, Nucleus)]
    if not found:
        return None
    columns, grids = zip(*found, strict=True)
    indices = np.concatenate([grid.indices for grid in grids])
    return np.concatenate(columns), replace(grids[0], indices=indices)


def _in_order(sheet: Sheet) -> list[tuple[str, np.ndarray, np.ndarray]]:
    height = int(np.sqrt(sheet.n_vertices / 5)) + 1
    vertices = np.arange(sheet.n_vertices + -sheet.n_vertices % height).reshape(-1, height)
    vertices[vertices >= sheet.n_vertices] = -1
    return [("vertices in order", vertices, MASK_GREY * (vertices >= 0))]


def _views(mesh: Mesh, name: str) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """Inflated, so that sulci show; they are the darker grey."""
    points = _inflated(mesh)
    centre = points.mean(axis=0)
    depth = np.einsum("ij,ij->i", mesh.points - points, points - centre)
    grey = np.append(np.where(depth < np.median(depth), 0.66, 0.84), 0)
    points = (points - centre) * PIXELS / (np.ptp(points, axis=0).max() or 1)
    outer, inner = (FROM_RIGHT, FROM_LEFT) if name == RIGHT else (FROM_LEFT, FROM_RIGHT)
    below = FROM_BELOW if name == RIGHT else FROM_BELOW * [[-1], [-1], [1]]
    turns = {"lateral": outer, "medial": inner, "ventral": below}
    seen = {label: _nearest_vertices(points @ turn.T, mesh.faces) for label, turn in turns.items()}
    return [(label, vertices, grey[vertices]) for label, vertices in seen.items()]


def _inflated(mesh: Mesh) -> np.ndarray:
    edges = mesh.edges.astype(np.float32)
    points = mesh.points.astype(np.float32)
    degrees = 1 + edges.sum(axis=1)[:, None]
    for _ in range(min(round(INFLATION * len(points)), MAX_ROUNDS)):
        points = (points + edges @ points) / degrees
    return points


def _nearest_vertices(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Paint a lattice of dots on each triangle, far ones first. Polygons take ten times as long."""
    faces = faces[np.argsort(points[faces, 2].sum(axis=1))]
    flat = (points[:, :2] - points[:, :2].min(axis=0)).astype(np.float32)
    corners = flat[faces]
    usual_side = np.quantile(np.ptp(corners, axis=1), 0.99)
    steps = int(np.clip(1.5 * usual_side, 1, max(np.sqrt(2 * MAX_SAMPLES / len(faces)), 1)))
    lattice = [(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]
    weights = np.array(lattice, np.float32) / steps
    x, y = (np.rint(corners[..., axis] @ weights.T).astype(int).ravel() for axis in (0, 1))
    vertices = np.full((x.max() + 1, y.max() + 1), -1)
    vertices[x, y] = faces[:, weights.argmax(axis=1)].ravel()
    holes = ndimage.binary_closing(vertices >= 0) & (vertices < 0)
    return np.where(holes, ndimage.maximum_filter(vertices, 3), vertices)
