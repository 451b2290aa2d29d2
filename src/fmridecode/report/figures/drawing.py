"""Pictures with a few labels, written straight as SVG. Matplotlib takes several times as long."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape

import numpy as np
from matplotlib.image import imsave

POINTS = 72  # to the inch
BAR_WIDTH = 1.6  # inches
RAMP = np.linspace(0, 1, 128)[None]
MINUS = "\N{MINUS SIGN}"


@dataclass(eq=False)
class Drawing:
    """Places and sizes are in inches, from the lower left corner."""

    width: float
    height: float
    pictures: list[np.ndarray] = field(default_factory=list)
    _elements: list[str] = field(default_factory=list)

    def place(self, pixels: np.ndarray, x: float, y: float, width: float, height: float) -> None:
        """`pixels` are RGB or RGBA, from the bottom row up. The viewer enlarges them."""
        png = io.BytesIO()
        imsave(png, pixels[::-1].copy(), format="png", origin="upper")
        self.pictures.append(pixels)
        self._elements.append(
            f"<image {self._at(x, y + height)} width='{POINTS * width:.1f}' "
            f"height='{POINTS * height:.1f}' preserveAspectRatio='none' "
            "image-rendering='optimizeSpeed' style='image-rendering:pixelated' "
            f"xlink:href='data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}'/>"
        )

    def square(self, x: float, y: float, side: float, colour: str) -> None:
        size = f"width='{POINTS * side:.1f}' height='{POINTS * side:.1f}'"
        self._elements.append(
            f"<rect {self._at(x, y + side)} {size} fill='{colour}' stroke='white'/>"
        )

    def write(
        self,
        text: str,
        x: float,
        y: float,
        anchor: str,
        colour: str,
        size: float = 10,
        turned: bool = False,
    ) -> None:
        """Centred on `y`, with its `anchor` ("start", "middle" or "end") at `x`.

        `size` is in points. Text that is `turned` runs upward, about that same point.
        """
        if not text:
            return
        style = f"text-anchor='{anchor}' fill='{colour}' font-size='{size:.3g}'"
        if turned:
            style += f" transform='rotate(-90 {POINTS * x:.1f} {POINTS * (self.height - y):.1f})'"
        baseline = y - 0.35 * size / POINTS
        self._elements.append(f"<text {self._at(x, baseline)} {style}>{escape(text)}</text>")

    def colour_bar(
        self, ramp: np.ndarray, x: float, ticks: Sequence[str], quantity: str, colour: str
    ) -> None:
        """At the bottom, centred on `x`: the colours of `RAMP` over evenly spaced `ticks`."""
        left = x - BAR_WIDTH / 2
        self.place(ramp, left, 0.44, BAR_WIDTH, 0.09)
        for place, tick in zip(np.linspace(0, BAR_WIDTH, len(ticks)), ticks, strict=True):
            self.write(tick, left + place, 0.33, "middle", colour, 9)
        self.write(quantity, x, 0.14, "middle", colour)

    def svg(self) -> bytes:
        width, height = round(POINTS * self.width), round(POINTS * self.height)
        return (
            "<svg xmlns='http://www.w3.org/2000/svg' xmlns:xlink='http://www.w3.org/1999/xlink' "
            f"width='{width}pt' height='{height}pt' viewBox='0 0 {width} {height}' "
            "font-family='DejaVu Sans, sans-serif'>"
            f"<rect width='{width}' height='{height}' fill='white'/>{''.join(self._elements)}</svg>"
        ).encode()

    def _at(self, x: float, y: float) -> str:
        return f"x='{POINTS * x:.1f}' y='{POINTS * (self.height - y):.1f}'"
