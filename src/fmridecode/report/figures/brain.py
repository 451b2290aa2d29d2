"""Brain maps as slices, projections and views of the surface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import nibabel as nib
import numpy as np
from matplotlib import colormaps
from scipy import ndimage

from fmridecode.data.space import Space
from fmridecode.data.surface import SurfaceSpace
from fmridecode.report.figures.anatomy import Canvas, canvas_of, laid_out
from fmridecode.report.figures.cortex import sights_of, voxels_of
from fmridecode.report.figures.drawing import MINUS, RAMP, Drawing
from fmridecode.report.figures.gallery import INK, MUTED

OPAQUE_Z = 3.1
MARKS_ACROSS = 45  # on finer grids a chosen voxel is enlarged, or it would be too small to see
VERTEX_MARK = 3  # pixels
SPARSE = 0.02  # of the brain; a map that covers more would fill every line of sight
NEIGHBOURHOOD = 5  # voxels
WIDTH, PANEL_HEIGHT, STACKED_HEIGHT = 4.0, 1.35, 0.85  # inches
LEAST_WIDTH = 0.75  # of a view with its labels
GAP, LABEL_HEIGHT, BAR_HEIGHT = 0.2, 0.2, 0.6
SIDES = ("PA", "LR", "LR")  # at the left and right of a view along each axis
# The data's units are not known, so neither are those of what is fitted to them.
QUANTITIES = {
    "t": "Group t",
    "pattern": "Activation pattern (a.u.)",
    "weights": "Weight (a.u.)",
}
Z_COLOURS = colormaps["RdBu_r"]
SHARE_COLOURS = colormaps["plasma_r"]


@dataclass(frozen=True, eq=False)
class View:
    """A grey background, the RGBA colours laid over it, its size, and its labels.

    `sides` are written under its left and right end, and `title` over it.
    """

    background: np.ndarray
    colours: np.ndarray
    extent: tuple[float, ...]
    sides: Sequence[str]
    title: str = ""

    @property
    def pixels(self) -> np.ndarray:
        grey = np.where(self.background > 0, self.background, 1)[..., None]
        opacity = self.colours[..., 3:]
        blend = opacity * self.colours[..., :3] + (1 - opacity) * grey
        return np.round(255 * blend).astype(np.uint8).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class Plane:
    """A volume's background and values, as they are seen along an axis."""

    axis: int
    background: np.ndarray
    values: np.ndarray
    title: str

    def view(self, canvas: Canvas, colours: Callable[[np.ndarray], np.ndarray]) -> View:
        extent = tuple(np.delete(canvas.voxel_size * canvas.columns.shape, self.axis))
        return View(self.background, colours(self.values), extent, SIDES[self.axis], self.title)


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


def signed_figure(space: Space, values: np.ndarray, kind: str) -> Drawing:
    """Slices through the highest value, for a map in any units."""
    return slice_figure(space, values, peak_column(values), Scale.of(values), QUANTITIES[kind])


def slice_figure(
    space: Space, values: np.ndarray, through: int, scale: Scale, quantity: str
) -> Drawing:
    """Slices through one column, and surfaces whole. Weak values fade out, and are not cut off.

    `quantity` labels the colour bar, and gives its unit.
    """
    rows = _surface_views(space, values, scale.colours)
    if voxels := voxels_of(space):
        columns, grid = voxels
        canvas = canvas_of(grid)
        own = values[columns]
        volume = canvas.volume(own)
        centre = (columns == through).argmax() if through in columns else peak_column(own)
        planes = _cuts(canvas, volume, int((canvas.columns == centre).argmax()))
        rows.append([plane.view(canvas, scale.colours) for plane in planes])
    limit = f"{scale.limit:.1f}" if scale.limit >= 1 else f"{scale.limit:.2g}"
    ramp = scale.colours(scale.limit * (2 * RAMP - 1))
    return _figure(rows, ramp, (MINUS + limit, "0", limit), quantity)


def share_figure(space: Space, shares: np.ndarray) -> Drawing:
    return _unsigned(space, shares, ("0", "50", "100"), "Folds that chose the voxel (%)")


def information_figure(space: Space, information: np.ndarray) -> Drawing:
    most = information.max() or 1
    ticks = "0", f"{most:.2g}"
    return _unsigned(space, information / most, ticks, "Information (nats)", fading=True)


def facet_figure(space: Space, facets: np.ndarray) -> Drawing:
    last = max(facets.max(), 2)
    ranks = np.where(facets > 0, 1 - 0.999 * (facets - 1) / (last - 1), 0)
    quantity = "Facet (1 is the most informative)"
    # Where every voxel is used, the last facet would paint over the whole brain.
    return _unsigned(space, ranks, (str(last), "1"), quantity, fading=bool(facets.all()))


def _unsigned(
    space: Space, shares: np.ndarray, ticks: Sequence[str], quantity: str, fading: bool = False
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
            planes = [
                Plane(axis, canvas.background.max(axis), volume.max(axis), "projection")
                for axis in _view_axes(canvas)
            ]
        else:
            gathered = ndimage.uniform_filter(volume, NEIGHBOURHOOD, mode="constant")
            mark = 1
            planes = _cuts(canvas, volume, int(gathered.argmax()))
        rows.append([plane.view(canvas, partial(colours, size=mark)) for plane in planes])
    return _figure(rows, colours(RAMP.clip(min=1e-3), 1), ticks, quantity)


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


def _cuts(canvas: Canvas, volume: np.ndarray, voxel: int) -> list[Plane]:
    """Through the voxel of this flat index. An oblique plane has its coordinate only there."""
    cut = np.unravel_index(voxel, volume.shape)
    place = nib.affines.apply_affine(canvas.affine, cut)
    return [
        Plane(
            axis,
            canvas.background.take(cut[axis], axis),
            volume.take(cut[axis], axis),
            f"{'xyz'[axis]} = {round(place[axis])} mm".replace("-", MINUS),
        )
        for axis in _view_axes(canvas)
    ]


def _view_axes(canvas: Canvas) -> list[int]:
    """All three, but only the face of a single slice."""
    return [axis for axis, size in enumerate(canvas.columns.shape) if size == 1][-1:] or [0, 1, 2]


def _figure(
    rows: list[list[View]], ramp: np.ndarray, ticks: Sequence[str], quantity: str
) -> Drawing:
    row_height = PANEL_HEIGHT if len(rows) == 1 else STACKED_HEIGHT
    step = row_height + 2 * LABEL_HEIGHT
    drawing = Drawing(WIDTH, BAR_HEIGHT + len(rows) * step + 0.15)
    for number, views in enumerate(reversed(rows)):
        middle = BAR_HEIGHT + (number + 0.5) * step
        sizes = np.array([view.extent for view in views], float)
        gaps = GAP * (len(views) - 1)
        free = WIDTH - GAP - gaps
        thin = sizes[:, 0] / sizes[:, 0].sum() < LEAST_WIDTH / free
        fitting = (free - LEAST_WIDTH * thin.sum()) / sizes[~thin, 0].sum()
        sizes *= min(fitting, row_height / sizes[:, 1].max())
        reach = (sizes[:, 1].max() + LABEL_HEIGHT) / 2
        rooms = np.maximum(sizes[:, 0], LEAST_WIDTH)
        x = (WIDTH - gaps - rooms.sum()) / 2
        for view, (width, height), room in zip(views, sizes, rooms, strict=True):
            drawing.place(view.pixels, x + (room - width) / 2, middle - height / 2, width, height)
            drawing.write(view.title, x + room / 2, middle + reach, "middle", INK, 9)
            drawing.write(view.sides[0], x, middle - reach, "start", MUTED)
            drawing.write(view.sides[1], x + room, middle - reach, "end", MUTED)
            x += room + GAP
    drawing.colour_bar(ramp, WIDTH / 2, ticks, quantity, INK)
    return drawing
