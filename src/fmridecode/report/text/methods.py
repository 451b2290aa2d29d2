"""A methods paragraph from what was run. Each command's wording is in ``templates/methods``."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fmridecode import __version__
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import forward_methods
from fmridecode.log import facts
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.sections.common import Section
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.overall import overall
from fmridecode.report.text.question import question
from fmridecode.report.text.references import REFERENCES
from fmridecode.report.text.wording import counted


class _Found:
    """What the run decided for itself: `found.name` lists the values of the notes' fact."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes

    def __getitem__(self, name: str) -> list[Any]:
        return facts(self._notes, name)


def methods(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    if not evaluation.settings or not (evaluation.tables or evaluation.maps):
        return None
    rows = overall(evaluation) if "scores" in evaluation.tables else []
    results = {row["method"]: row for row in rows}
    results |= {row["method"]: row for row in rows if row["n_tested"]}  # of any tested region
    return paragraph(
        evaluation.command,
        settings=evaluation.settings,
        simulated=evaluation.simulated,
        n_failed=len(evaluation.failures),
        tables=evaluation.tables,
        kinds={brain_map.kind for brain_map in evaluation.maps},
        results=results,
        metric=metric_of(evaluation.tables.get("searchlight", evaluation.scores)),
        forward=forward_methods(evaluation),
        question=question(evaluation.settings),
        found=_Found(evaluation.notes),
    )


def paragraph(command: str, **values: Any) -> Section:
    cited = set()

    def cite(key: str, narrative: bool = False) -> str:
        cited.add(key)
        authors, year = REFERENCES[key][0].rsplit(", ", 1)
        return f"{authors} ({year})" if narrative else f"{authors}, {year}"

    # Plain text, which the page escapes as a whole.
    environment = Environment(loader=PackageLoader("fmridecode.report"), undefined=StrictUndefined)
    environment.filters |= {"counted": counted, "listed": _listed, "span": _span}
    environment.filters["file_name"] = lambda path: PurePath(path).name
    environment.tests["starting"] = str.startswith
    environment.globals |= {"cite": cite, "version": __version__, **values}
    text = " ".join(environment.get_template(f"methods/{command}.txt").render().split())
    references = [REFERENCES[key][1] for key in sorted(cited)]
    return Section("methods", "Methods", {"text": text, "references": references})


def _listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def _span(numbers: Iterable[Any]) -> str:
    values = sorted(set(map(float, numbers)))
    return " to ".join(f"{value:,g}" for value in dict.fromkeys([values[0], values[-1]]))
