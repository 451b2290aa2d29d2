"""Pictures with a few labels, written straight as SVG. Matplotlib takes several times as long."""

import base64
import io
from dataclasses import dataclass, field
from html import escape

import numpy as np
from matplotlib.image import imsave

POINTS = 72  # to the inch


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

    def write(self, text: str, x: float, y: float, anchor: str, colour: str) -> None:
        """Centred on `y`. The `anchor`, "start" or "end", lies at `x`."""
        style = f"dy='3.5' text-anchor='{anchor}' fill='{colour}'"
        self._elements.append(f"<text {self._at(x, y)} {style}>{escape(text)}</text>")

    def svg(self) -> bytes:
        width, height = round(POINTS * self.width), round(POINTS * self.height)
        return (
            "<svg xmlns='http://www.w3.org/2000/svg' xmlns:xlink='http://www.w3.org/1999/xlink' "
            f"width='{width}pt' height='{height}pt' viewBox='0 0 {width} {height}' "
            "font-family='DejaVu Sans, sans-serif' font-size='10'>"
            f"<rect width='{width}' height='{height}' fill='white'/>{''.join(self._elements)}</svg>"
        ).encode()

    def _at(self, x: float, y: float) -> str:
        return f"x='{POINTS * x:.1f}' y='{POINTS * (self.height - y):.1f}'"
