"""An evaluation as one self-contained page."""

from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from fmridecode.data.columns import ColumnSpace
from fmridecode.evaluate.result import Evaluation, is_circular
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.sections import across, aligned, people, predicted, searchlight, studies
from fmridecode.report.sections import common as sections
from fmridecode.report.sections.nulls import nulls
from fmridecode.report.sections.numbers import numbers
from fmridecode.report.sections.pairs import pairs
from fmridecode.report.sections.region_scores import region_scores
from fmridecode.report.sections.regions import regions
from fmridecode.report.sections.subjects import brains, subjects
from fmridecode.report.sections.times import times
from fmridecode.report.text.methods import methods
from fmridecode.report.text.metric import METRICS, NO_VALUE
from fmridecode.report.text.summary import summary
from fmridecode.report.text.wording import counted, least_percent, p_text, subject_title
from fmridecode.stats.null import significant

_SCORES = (sections.failures, times, region_scores, sections.scores, sections.by_subject, numbers)
_CLOSING = (sections.notes, methods, sections.settings)
# By command: the page's title, and what builds its sections.
PAGES = {
    "within": (
        "Decoding within subjects",
        (*_SCORES, sections.conditions, pairs, nulls, brains, regions, subjects, *_CLOSING),
    ),
    "across": (
        "Decoding across subjects",
        (
            *_SCORES,
            *(across.comparisons, across.compared, sections.conditions, nulls),
            *(across.group_maps, across.distributions),
            *_CLOSING,
        ),
    ),
    "people": (
        "Predicting people",
        (sections.failures, region_scores, people.scores, numbers, people.maps, *_CLOSING),
    ),
    "searchlight": (
        "Searchlight",
        (sections.failures, searchlight.group_map, searchlight.subject_maps, *_CLOSING),
    ),
    "study": (
        "A comparison of methods",
        (sections.failures, studies.study, studies.study_tests, *_CLOSING),
    ),
    "template": ("Functional template", (sections.failures, aligned.maps, *_CLOSING)),
    "apply": (
        "A saved model on new data",
        (*_SCORES, predicted.predictions, aligned.maps, *_CLOSING),
    ),
}


@dataclass(frozen=True)
class Report:
    """The page, and its figures as SVG by file name. The page needs none of these files."""

    html: str
    figures: dict[str, bytes]


def render(evaluation: Evaluation) -> Report:
    title, builders = PAGES[evaluation.command]
    gallery = Gallery(evaluation.simulated)
    drawable = copy(evaluation)  # the columns of a bare matrix make no picture
    drawable.maps = [own for own in evaluation.maps if not isinstance(own.space, ColumnSpace)]
    built = [build(drawable, gallery) for build in builders]
    shown = [section for section in built if section]
    return Report(page_of(title, summary(evaluation), evaluation.simulated, shown), gallery.files)


def page_of(title: str, answer: str, simulated: bool, shown: list[sections.Section]) -> str:
    template = _environment().get_template("page.html")
    return template.render(title=title, answer=answer, simulated=simulated, sections=shown)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fmridecode.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "plain": _plain, "counted": counted, "p": _p}
    environment.filters |= {"subject": subject_title, "decimal": _decimal}
    environment.tests |= {"circular": is_circular, "significant": significant, "known": pd.notna}
    environment.globals |= {"metrics": METRICS, "least_percent": least_percent}
    return environment


def _percent(share: float) -> str:
    return NO_VALUE if pd.isna(share) else f"{share:.1%}"


def _decimal(value: float) -> str:
    return NO_VALUE if pd.isna(value) else f"{value:.3f}"


def _p(p_value: float) -> str:
    return NO_VALUE if pd.isna(p_value) else p_text(p_value)


def _plain(value: Any) -> str:
    """A setting or a table's cell as a person would write it."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_plain(item)}" for key, item in value.items()) or NO_VALUE
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value)) or NO_VALUE
    if pd.isna(value):
        return NO_VALUE
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.5g}" if isinstance(value, float) else str(value)
