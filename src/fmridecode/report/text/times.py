"""The answer with ``--times``: when the score passes its corrected test, and its peak."""

from itertools import groupby

from fmridecode.evaluate.result import Evaluation
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.overall import Row, ranked
from fmridecode.report.text.wording import counted, failed, opening, p_equals, too_few
from fmridecode.stats.null import ALPHA, significant


def over_time(evaluation: Evaluation, rows: list[Row], n_subjects: int) -> list[str]:
    """Only corrected tests are quoted, and no interval, since the peak is picked by its score."""
    metric = metric_of(evaluation.scores)
    regions = curves(rows)
    best = max(regions[ranked(rows)[0].get("roi")], key=lambda row: row["score"])
    region = best.get("roi")
    subjects = counted(n_subjects, "subject")
    did = f"scored {counted(len({row['time'] for row in rows}), 'time')} in {subjects}"
    if any(row["p_corrected"] >= 0 for row in rows) and not (
        n_subjects > 1 and too_few(n_subjects)
    ):
        when = passing_spans(regions[region])
        if when and region is not None:
            n_passed = sum(bool(passing_spans(own)) for own in regions.values())
            when = (
                f"in {n_passed} of {counted(len(regions), 'region')}, and in region {region} {when}"
            )
        when = f"{when} after the onset" if when else "at no time"
        did = f"is above chance {when} ({subjects}; corrected p ≤ {ALPHA})"
    test = f" (corrected {p_equals(best['p_corrected'])})" if best["p_corrected"] >= 0 else ""
    which = "It" if region is None else f"The best region, {region},"
    caveat = "; as the best of several, that score is optimistic" if len(rows) > 1 else ""
    return [
        f"{opening(evaluation)} {best['method']} decoder {did}{failed(evaluation, 'decoded')}.",
        f"{which} peaks at {best['time']:g} s, with a {'mean ' if n_subjects > 1 else ''}"
        f"{metric.name} of {metric.text(best['score'])}{test}, where chance is "
        f"{metric.text(best['chance'])}{caveat}.",
        _too_early(rows),
    ]


def _too_early(rows: list[Row]) -> str:
    if not any(row["time"] < 0 and significant(row["p_corrected"]) for row in rows):
        return ""
    return (
        "A time before the onset passes, which no response to the trial can explain: look at "
        "the order of trials, their timing and the filter."
    )


def curves(rows: list[Row]) -> dict[str | None, list[Row]]:
    """One method's rows by region, which is None where there are none."""
    found: dict[str | None, list[Row]] = {}
    for row in rows:
        found.setdefault(row.get("roi"), []).append(row)
    return found


def passing_spans(curve: list[Row]) -> str:
    """Such as "at 0 s and from 4 to 8 s"; empty where no time passes."""
    spans = []
    for passed, rows in groupby(curve, lambda row: bool(significant(row["p_corrected"]))):
        first, *others = (row["time"] for row in rows)
        if passed:
            spans.append(f"from {first:g} to {others[-1]:g} s" if others else f"at {first:g} s")
    return " and ".join(spans)
