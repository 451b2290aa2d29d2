"""Matrices of conditions: confusions, and the accuracies and distances of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import Colormap

from fmridecode.report.figures.charts import LETTER_WIDTH, WIDTH, shortened
from fmridecode.report.figures.drawing import MINUS, RAMP, Drawing
from fmridecode.report.figures.gallery import INK

MAX_NAMED = 40  # conditions; a larger matrix is one picture, without names
MAX_NUMBERED = 12
LONGEST_NAME = 24
CELL, SMALLEST_CELL, SMALLEST_SIDE, USUAL_SIDE = 0.55, 0.14, 1.7, 3.3  # inches
ABOVE, BELOW, BESIDE = 0.3, 0.75, 0.3
NO_VALUE_COLOUR = "#aab3bf"


@dataclass(frozen=True, eq=False)
class Panel:
    """`values` are written in the `style` of `format`. `quantity` labels the colour bar."""

    values: np.ndarray
    colours: Colormap
    ticks: tuple[float, ...]
    style: str
    quantity: str

    def text(self, value: float) -> str:
        return format(value, self.style).replace("-", MINUS)

    @property
    def pixels(self) -> np.ndarray:
        shares = (self.values - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self.colours.with_extremes(bad=NO_VALUE_COLOUR)(shares, bytes=True)[..., :3]


def confusion_figure(counts: pd.DataFrame) -> Drawing:
    shares = 100 * counts.div(counts.sum(axis=1), axis=0).to_numpy()
    panel = Panel(shares, colormaps["Blues"], (0, 50, 100), ".0f", "% of the true condition")
    return _figure(list(map(str, counts.index)), [panel], ("True", "Predicted"))


def pair_figure(pairs: pd.DataFrame) -> Drawing:
    """White is what noise gives: an accuracy of a half, and no distance."""
    names = sorted({*pairs["first"], *pairs["second"]})
    accuracies, distances = (_symmetric(pairs, names, name) for name in ("accuracy", "distance"))
    reach = np.abs(np.nan_to_num(distances)).max() or 1.0
    decimals = max(0, 1 - int(np.floor(np.log10(reach))))
    colours = colormaps["RdBu_r"]
    style = f"z.{decimals}f"
    panels = [
        Panel(100 * accuracies, colours, (0, 50, 100), ".0f", "Balanced accuracy (%)"),
        Panel(distances, colours, (-reach, 0, reach), style, "Crossnobis distance per voxel"),
    ]
    return _figure(names, panels, ("", ""), WIDTH)


def _symmetric(pairs: pd.DataFrame, names: list[str], column: str) -> np.ndarray:
    upper = pairs.groupby(["first", "second"])[column].mean().unstack()
    matrix = upper.reindex(index=names, columns=names)
    return matrix.fillna(matrix.T).to_numpy()


def _figure(
    names: list[str], panels: list[Panel], titles: tuple[str, str], least_width: float = 0
) -> Drawing:
    """Panels side by side. `titles` are those of the rows and of the columns."""
    count = len(names)
    labels = [shortened(name, LONGEST_NAME) for name in names] if count <= MAX_NAMED else []
    side = max(min(CELL * count, USUAL_SIDE), SMALLEST_SIDE, SMALLEST_CELL * len(labels))
    longest = LETTER_WIDTH * max(map(len, labels), default=0)
    turned = longest > 0.95 * side / count
    margin = 0.4 if any(titles) else 0.2
    left, floor = margin + longest, BELOW + margin + (longest if turned else 0.1)
    width = max(left + side + BESIDE, least_width / len(panels))
    drawing = Drawing(width * len(panels), floor + side + ABOVE)
    for place, panel in enumerate(panels):
        x = (place + 0.5) * width + (left - side - BESIDE) / 2
        _cells(drawing, panel, x, floor, side)
        _names(drawing, labels, x, floor, side, turned)
        drawing.write(titles[0], x - left + 0.15, floor + side / 2, "middle", INK, turned=True)
        drawing.write(titles[1], x + side / 2, BELOW + 0.1, "middle", INK)
        ticks = [panel.text(tick) for tick in panel.ticks]
        drawing.colour_bar(panel.colours(RAMP), x + side / 2, ticks, panel.quantity, INK)
    return drawing


def _cells(drawing: Drawing, panel: Panel, left: float, floor: float, side: float) -> None:
    pixels = panel.pixels
    count = len(panel.values)
    if count > MAX_NAMED:
        drawing.place(pixels[::-1], left, floor, side, side)
        return
    cell = side / count
    for (row, column), value in np.ndenumerate(panel.values):
        x, y = left + column * cell, floor + side - (row + 1) * cell
        drawing.square(x, y, cell, "#" + pixels[row, column].tobytes().hex())
        if count <= MAX_NUMBERED and np.isfinite(value):
            text = panel.text(value)
            colour = "white" if pixels[row, column].mean() < 135 else INK
            size = min(9, 105 * cell / max(len(text), 3))
            drawing.write(text, x + cell / 2, y + cell / 2, "middle", colour, size)


def _names(
    drawing: Drawing, labels: Sequence[str], left: float, floor: float, side: float, turned: bool
) -> None:
    for place, label in enumerate(labels):
        offset = (place + 0.5) * side / len(labels)
        drawing.write(label, left - 0.07, floor + side - offset, "end", INK, 9)
        if turned:
            drawing.write(label, left + offset, floor - 0.07, "end", INK, 9, turned=True)
        else:
            drawing.write(label, left + offset, floor - 0.13, "middle", INK, 9)
