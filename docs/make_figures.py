"""Run the manual's examples, and keep the figures that its pages show in ``docs/figures``.

A page shows ``out/NAME/figures/FILE.svg`` as ``figures/NAME/FILE.svg``. Compare the answers that
are printed with the sentences that the pages quote.
"""

import re
import runpy
import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from fmridecode import cli
from fmridecode.report.figures.gallery import WARNING

DOCS = Path(__file__).resolve().parent
# A table of maps cannot declare itself simulated, so its report leaves this mark out.
MARK = (
    "<text x='99.5%' y='10' text-anchor='end' font-family='DejaVu Sans, sans-serif' "
    f"font-size='8' fill='{WARNING}'>simulated</text></svg>"
)


def commands(page: Path) -> list[list[str]]:
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    lines = re.findall(r"^ *fmridecode (\w.*)$", text, re.M)
    return [shlex.split(line, comments=True) for line in lines]


def examples(page: Path) -> list[list[str]]:
    """The commands that read the simulated inputs. The others stand for a reader's own data."""
    return [words for words in commands(page) if any("examples/" in word for word in words)]


def figures(page: Path) -> dict[Path, Path]:
    """Each figure that the page shows, and where its examples write it."""
    shown = re.findall(r"\]\(figures/([^/]+)/([^)]+)\)", page.read_text(encoding="utf-8"))
    return {DOCS / "figures" / out / name: Path("out", out, "figures", name) for out, name in shown}


def write_figures() -> None:
    shutil.rmtree(DOCS / "figures", ignore_errors=True)
    runpy.run_path(str(DOCS / "make_examples.py"), run_name="__main__")
    for page in sorted(DOCS.glob("*.md")):
        for arguments in examples(page):
            cli.main(arguments)
        for kept, written in figures(page).items():
            svg = written.read_text(encoding="utf-8")
            if ">simulated<" not in svg:
                svg = svg.replace("</svg>", MARK)
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        write_figures()
