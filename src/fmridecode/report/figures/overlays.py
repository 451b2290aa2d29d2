"""The pictures of the quality page, by the ending of their files: PNG for it, SVG for a paper."""

import io

import numpy as np
from matplotlib.figure import Figure

from fmridecode.report.figures.brain import SIDES
from fmridecode.report.figures.charts import WIDTH, plain_axes
from fmridecode.report.figures.drawing import MINUS
from fmridecode.report.figures.gallery import ACCENT, DPI, INK, WARNING, chart_svg

# An axis, and a share of the way along it.
_CUTS = ((0, 0.3), (0, 0.47), (1, 0.3), (1, 0.55), (2, 0.36), (2, 0.5))
_WHITE_MATTER = 0.78  # of the template's brightest


def registration(
    image: np.ndarray, template: np.ndarray, brain: np.ndarray, affine: np.ndarray
) -> dict[str, bytes]:
    """Cuts through `image` under the outlines of the template. All share one RAS grid."""
    grey, outline, white = map(_strip, (image, brain, template / template.max()))
    figure = Figure(figsize=(WIDTH, WIDTH * grey.shape[0] / grey.shape[1]))
    axes = figure.add_axes((0, 0, 1, 1))
    low, high = np.percentile(image[brain], [0, 99.5])
    axes.imshow(grey, "gray", vmin=low, vmax=high, origin="lower", interpolation="bilinear")
    axes.contour(outline, [0.5], colors="#ff5c40", linewidths=0.7)
    axes.contour(white, [_WHITE_MATTER], colors="#35c4f0", linewidths=0.4)
    left = 0
    for axis, share in _CUTS:
        place = round(affine[axis, axis] * int(share * image.shape[axis]) + affine[axis, 3])
        width = np.delete(image.shape, axis)[0]
        title = f"{'xyz'[axis]} = {place} mm".replace("-", MINUS)
        axes.text(left + width / 2, 1, title, ha="center", va="bottom", size=8, color="white")
        axes.text(left + 2, 1, SIDES[axis][0], va="bottom", size=8, color="white")
        left += width
    axes.set_axis_off()
    return _files(figure)


def motion(displacement: np.ndarray, large: float) -> dict[str, bytes]:
    """Framewise displacement, from the second volume on."""
    figure = Figure(figsize=(WIDTH, 1.4))
    axes = plain_axes(figure, (0.06, 0.3, 0.93, 0.64))
    axes.plot(np.arange(len(displacement)) + 1, displacement, color=ACCENT, linewidth=1)
    axes.axhline(large, color=WARNING, linestyle="--", linewidth=0.8)
    axes.set(xlim=(0, len(displacement)), ylim=(0, 1.1 * max(large, displacement.max())))
    axes.set_xlabel("Volume", size=9, color=INK, labelpad=1)
    axes.set_ylabel("FD (mm)", size=9, color=INK)
    return _files(figure)


def _strip(volume: np.ndarray) -> np.ndarray:
    cuts = [volume.take(int(share * volume.shape[axis]), axis).T for axis, share in _CUTS]
    height = max(map(len, cuts))
    margins = [((height - len(cut)) // 2, (height - len(cut) + 1) // 2) for cut in cuts]
    return np.hstack([np.pad(c, (m, (0, 0))) for c, m in zip(cuts, margins, strict=True)])


def _files(figure: Figure) -> dict[str, bytes]:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=DPI)
    return {".png": stream.getvalue(), ".svg": chart_svg(figure)}
