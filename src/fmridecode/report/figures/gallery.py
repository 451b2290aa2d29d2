"""A page's figures as SVG files."""

import io
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from fmridecode.report.figures.drawing import Drawing

INK, MUTED, RULE, ACCENT, WARNING = "#1c2430", "#5b6675", "#dde2e8", "#1f5fa8", "#b4500c"
DPI = 110
# Keeps a name under the 255 bytes of most file systems, at four bytes a character.
NAME_PART_LENGTH = 24
_SVG_SETTINGS: dict[Any, Any] = {
    "svg.hashsalt": "fmridecode",
    "svg.image_inline": True,
    "svg.fonttype": "none",
}


def chart_svg(figure: Figure) -> bytes:
    """Its text stays text, and equal figures give equal files."""
    svg = io.BytesIO()
    with rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw it
        figure.savefig(svg, format="svg", dpi=DPI, metadata={"Date": None})
    return svg.getvalue()


@dataclass
class Gallery:
    """Collects figures by file name."""

    simulated: bool
    files: dict[str, bytes] = field(default_factory=dict)

    def add(self, figure: Figure | Drawing, *name_parts: str) -> str:
        """Keep the figure, and return it as the `src` of an image."""
        svg = self._of_drawing(figure) if isinstance(figure, Drawing) else self._of_chart(figure)
        self.files[self._free_name(name_parts)] = svg
        # Base64 would add a third to pictures that are in base64 already.
        text = " ".join(svg.decode().split()).replace("%", "%25").replace("#", "%23")
        return "data:image/svg+xml," + text

    def _of_drawing(self, drawing: Drawing) -> bytes:
        if self.simulated:
            drawing.write(
                "simulated", drawing.width - 0.03, drawing.height - 0.08, "end", WARNING, 8
            )
        return drawing.svg()

    def _of_chart(self, figure: Figure) -> bytes:
        if self.simulated:
            figure.text(0.995, 0.99, "simulated", ha="right", va="top", size=8, color=WARNING)
        return chart_svg(figure)

    def _free_name(self, parts: tuple[str, ...]) -> str:
        words = (re.sub(r"\W+", "-", part).strip("-")[:NAME_PART_LENGTH] for part in parts)
        stem = "_".join(filter(None, words))
        taken = {name.casefold() for name in self.files}
        name = f"{stem}.svg"
        copy = 1
        while name.casefold() in taken:
            copy += 1
            name = f"{stem}_{copy}.svg"
        return name
