"""Brain maps as slices, projections and views of the surface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from matplotlib import colormaps
from scipy import ndimage

from fmridecode.data.space import Space
from fmridecode.data.surface import SurfaceSpace
from fmridecode.report.figures.anatomy import Canvas, canvas_of, laid_out
from fmridecode.report.figures.cortex import sights_of, voxels_of
from fmridecode.report.figures.drawing import Drawing
from fmridecode.report.figures.gallery import MUTED

OPAQUE_Z = 3.1
MARKS_ACROSS = 45  # on finer grids a chosen voxel is enlarged, or it would be too small to see
VERTEX_MARK = 3  # pixels
SPARSE = 0.02  # of the brain; a map that covers more would fill every line of sight
NEIGHBOURHOOD = 5  # voxels
WIDTH, PANEL_HEIGHT, STACKED_HEIGHT = 4.5, 1.45, 0.95  # inches
GAP, LABEL_HEIGHT, MARGINS = 0.2, 0.2, 0.4
SIDES = ("PA", "LR", "LR")  # at the left and right of a view along each axis
RAMP = np.linspace(0, 1, 128)[None]
Z_COLOURS = colormaps["RdBu_r"]
SHARE_COLOURS = colormaps["plasma_r"]


@dataclass(frozen=True, eq=False)
class View:
    """A grey background, the RGBA colours laid over it, its size, and labels for its two sides."""

    background: np.ndarray
    colours: np.ndarray
    extent: tuple[float, ...]
    sides: Sequence[str]

    @property
    def pixels(self) -> np.ndarray:
        grey = np.where(self.background > 0, self.background, 1)[..., None]
        opacity = self.colours[..., 3:]
        blend = opacity * self.colours[..., :3] + (1 - opacity) * grey
        return np.round(255 * blend).astype(np.uint8).swapaxes(0, 1)


def peak_column(values: np.ndarray) -> int:
    return int(np.where(np.isfinite(values), values, -np.inf).argmax())


@dataclass(frozen=True)
class Scale:
    """Signed values are drawn opaque from `opaque`, and in the darkest colour from `limit`."""

    opaque: float
    limit: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """For values in any units: the largest fifth is opaque, and outliers set no limit."""
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        return cls(*np.quantile(sizes, [0.8, 0.998])) if sizes.size else cls(1, 1)

    def colours(self, values: np.ndarray) -> np.ndarray:
        # The pale middle of the colour map is skipped: it would vanish on a grey brain.
        position = 0.5 + np.sign(values) * (0.18 + 0.32 * np.abs(values) / self.limit)
        return Z_COLOURS(position, alpha=np.minimum(np.abs(values) / self.opaque, 1) ** 2)


def z_figure(space: Space, z: np.ndarray) -> Drawing:
    """Slices through the highest value."""
    limit = np.abs(z[np.isfinite(z)]).max(initial=OPAQUE_Z)
    return slice_figure(space, z, peak_column(z), Scale(OPAQUE_Z, limit), "z")


def signed_figure(space: Space, values: np.ndarray) -> Drawing:
    """Slices through the highest value, for a map in any units."""
    return slice_figure(space, values, peak_column(values), Scale.of(values), "")


def slice_figure(
    space: Space, values: np.ndarray, through: int, scale: Scale, quantity: str
) -> Drawing:
    """Slices through one column, and surfaces whole. Weak values fade out, and are not cut off."""
    rows = _surface_views(space, values, scale.colours)
    if voxels := voxels_of(space):
        columns, grid = voxels
        canvas, own = canvas_of(grid), values[columns]
        volume = canvas.volume(own)
        centre = (columns == through).argmax() if through in columns else peak_column(own)
        planes = _cuts(canvas, volume, int((canvas.columns == centre).argmax()))
        rows.append([_view(canvas, a, grey, scale.colours(plane)) for a, grey, plane in planes])
    limit = f"{scale.limit:.1f}" if scale.limit >= 1 else f"{scale.limit:.2g}"
    ramp = scale.colours(scale.limit * (2 * RAMP - 1))
    return _figure(
        rows, ramp, (f"{quantity} = " * bool(quantity) + f"\N{MINUS SIGN}{limit}", limit)
    )


def share_figure(space: Space, shares: np.ndarray) -> Drawing:
    return _unsigned(space, shares, ("0%", "100% of folds"))


def information_figure(space: Space, information: np.ndarray) -> Drawing:
    most = information.max() or 1
    return _unsigned(space, information / most, ("0", f"{most:.2g} nats"), fading=True)


def facet_figure(space: Space, facets: np.ndarray) -> Drawing:
    last = max(facets.max(), 2)
    ranks = np.where(facets > 0, 1 - 0.999 * (facets - 1) / (last - 1), 0)
    return _unsigned(space, ranks, (f"facet {last}", "1"))


def _unsigned(
    space: Space, shares: np.ndarray, ends: tuple[str, str], fading: bool = False
) -> Drawing:
    """For `shares` from 0 to 1. A sparse map is seen through, so that no voxel is missed."""
    colours = partial(_marks, fading=fading)
    sparse = np.count_nonzero(shares) < SPARSE * len(shares)
    rows = _surface_views(space, shares, partial(colours, size=VERTEX_MARK if sparse else 1))
    if voxels := voxels_of(space):
        canvas = canvas_of(voxels[1])
        volume = canvas.volume(shares[voxels[0]])
        if sparse:
            mark = max(1, round(max(volume.shape) / MARKS_ACROSS))
            planes = [(a, canvas.background.max(a), volume.max(a)) for a in _view_axes(canvas)]
        else:
            gathered = ndimage.uniform_filter(volume, NEIGHBOURHOOD, mode="constant")
            mark, planes = 1, _cuts(canvas, volume, int(gathered.argmax()))
        rows.append([_view(canvas, a, grey, colours(plane, mark)) for a, grey, plane in planes])
    return _figure(rows, colours(RAMP.clip(min=1e-3), 1), ends)


def _marks(shares: np.ndarray, size: int, fading: bool) -> np.ndarray:
    plane = ndimage.maximum_filter(shares, size).astype(float)
    opacity = np.clip(2.5 * plane, 0, 1) ** 2 if fading else (plane > 0).astype(float)
    return SHARE_COLOURS(plane, alpha=opacity)


def _surface_views(
    space: Space, values: np.ndarray, colours: Callable[[np.ndarray], np.ndarray]
) -> list[list[View]]:
    if not isinstance(space, SurfaceSpace):
        return []
    return [
        [
            View(s.background, colours(laid_out(values, s.columns)), s.columns.shape, (s.label, ""))
            for s in row
        ]
        for row in sights_of(space)
    ]


def _cuts(
    canvas: Canvas, volume: np.ndarray, voxel: int
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """Each view's axis, background and values, through the voxel of this flat index."""
    cut = np.unravel_index(voxel, volume.shape)
    return [
        (axis, canvas.background.take(cut[axis], axis), volume.take(cut[axis], axis))
        for axis in _view_axes(canvas)
    ]


def _view(canvas: Canvas, axis: int, background: np.ndarray, colours: np.ndarray) -> View:
    extent = np.delete(canvas.voxel_size * canvas.columns.shape, axis)
    return View(background, colours, tuple(extent), SIDES[axis])


def _view_axes(canvas: Canvas) -> list[int]:
    """All three, but only the face of a single slice."""
    return [axis for axis, size in enumerate(canvas.columns.shape) if size == 1][-1:] or [0, 1, 2]


def _figure(rows: list[list[View]], scale: np.ndarray, ends: tuple[str, str]) -> Drawing:
    row_height = PANEL_HEIGHT if len(rows) == 1 else STACKED_HEIGHT
    drawing = Drawing(WIDTH, MARGINS + len(rows) * (row_height + LABEL_HEIGHT))
    write = partial(drawing.write, colour=MUTED)
    for number, views in enumerate(rows):
        floor = 0.42 + (len(rows) - 1 - number) * (row_height + LABEL_HEIGHT)
        sizes = np.array([view.extent for view in views], float)
        gaps = GAP * (len(views) - 1)
        sizes *= min((WIDTH - GAP - gaps) / sizes[:, 0].sum(), row_height / sizes[:, 1].max())
        x = (WIDTH - gaps - sizes[:, 0].sum()) / 2
        for view, (width, height) in zip(views, sizes, strict=True):
            drawing.place(view.pixels, x, floor + (row_height - height) / 2, width, height)
            write(view.sides[0], x, floor - 0.09, "start")
            write(view.sides[1], x + width, floor - 0.09, "end")
            x += width + GAP
    drawing.place(scale, WIDTH / 2 - 0.9, 0.07, 1.1, 0.09)
    write(ends[0], WIDTH / 2 - 0.96, 0.11, "end")
    write(ends[1], WIDTH / 2 + 0.26, 0.11, "start")
    return drawing
