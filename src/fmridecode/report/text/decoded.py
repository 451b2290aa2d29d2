"""The answer of a command that scores decoders: the score, its tests, and their limits."""

import numpy as np
import pandas as pd

from fmridecode.evaluate.comparisons import REFERENCE
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import confounded_subjects, forward_methods
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.overall import Row, by_region, by_time, lead_method, overall, ranked
from fmridecode.report.text.times import over_time
from fmridecode.report.text.wording import (
    counted,
    failed,
    least_percent,
    opening,
    p_equals,
    too_few,
)
from fmridecode.stats.null import ALPHA, significant


def decoded(evaluation: Evaluation) -> str:
    if "scores" not in evaluation.tables:
        return "No subject could be decoded."
    method = lead_method(evaluation.scores["method"].unique())
    if method is None:
        return "Only circular scores were computed, and they are inflated by construction."
    rows = [row for row in overall(evaluation) if row["method"] == method]
    scores = evaluation.scores[evaluation.scores["method"] == method]
    if by_time(evaluation):
        sentences = over_time(evaluation, rows, scores["subject"].nunique())
        own_tests = _own_corrected_tests(scores, "time")
    elif by_region(evaluation):
        sentences = _regions(evaluation, rows, scores)
        own_tests = _own_corrected_tests(scores, "region")
    else:
        sentences, own_tests = [_whole(evaluation, rows[0])], _own_tests(evaluation, rows[0])
    subjects, tested = set(scores["subject"]), any(row["p_value"] >= 0 for row in rows)
    if tested and len(subjects) > 1:
        limit = too_few(len(subjects - confounded_subjects(evaluation)))
        if limit and not (by_time(evaluation) or by_region(evaluation)):
            sentences.append("The p-value over subjects is a t test's, and assumes normal scores.")
        sentences.append(limit)
    sentences.append(own_tests)
    if method in forward_methods(evaluation):
        sentences.append(_forward(scores))
    if not tested:
        sentences.append(_why_untested(evaluation))
    return " ".join(filter(None, sentences))


def _whole(evaluation: Evaluation, row: Row) -> str:
    """The score, with its interval and its test, beside chance."""
    method, several, support = row["method"], row["n_subjects"] > 1, []
    metric = metric_of(evaluation.scores)
    if np.isfinite(row["ci_low"]):
        support.append(f"95% CI {metric.text(row['ci_low'])} to {metric.text(row['ci_high'])}")
    if row["p_value"] >= 0:
        support.append(p_equals(row["p_value"]) + (" over subjects" if several else ""))
    brackets = f" ({'; '.join(support)})" if support else ""
    return (
        f"{opening(evaluation)} {method} decoder reached a {'mean ' if several else ''}"
        f"{metric.name} of {metric.text(row['score'])} in "
        f"{counted(row['n_subjects'], 'subject')}{brackets}, "
        f"where chance is {metric.text(row['chance'])}{_error(row)}"
        f"{failed(evaluation, 'decoded')}."
        f"{_gain(evaluation, method)}{_own_maps(evaluation, method)}"
    )


def _error(row: Row) -> str:
    return "" if np.isnan(row["mae"]) else f"; its mean absolute error is {row['mae']:.4g}"


def _own_tests(evaluation: Evaluation, lead: Row) -> str:
    """The subjects' own tests. They are never lent to another method, so they name theirs."""
    row = next((row for row in [lead, *overall(evaluation)] if row["n_tested"]), None)
    if row is None or (row is lead and row["n_subjects"] == 1):
        return ""
    found = p_equals(row["p_value"])
    if row["n_subjects"] > 1:
        found = f"p ≤ {ALPHA} in {_k_of_n(row['n_significant'], row['n_tested'])}"
    if row is lead:
        return f"The subjects' own tests give {found}."
    score = metric_of(evaluation.scores).text(row["score"])
    return f"Only the {row['method']} decoder ({score}) was tested by permutation: {found}."


def _forward(scores: pd.DataFrame) -> str:
    whose = "A subject's own" if scores["subject"].nunique() > 1 else "The"
    if metric_of(scores).numeric:
        return f"{whose} p-value tests runs predicted from earlier ones, and not that score."
    return (
        f"{whose} p-value tests the class evidence in runs predicted from earlier ones, and not "
        "the accuracy."
    )


def _k_of_n(k: int, n: int) -> str:
    count = f"{k} of {counted(n, 'subject')}"
    percent = least_percent(k, n)
    if percent == 0:
        return f"{count}, so the effect may be rare or absent in the population"
    return f"{count}, so at least {percent}% of the population has an effect (95% bound)"


def _regions(evaluation: Evaluation, rows: list[Row], scores: pd.DataFrame) -> list[str]:
    """Only corrected tests are quoted, and no interval, since the region is picked by its score."""
    best, n_subjects = ranked(rows)[0], scores["subject"].nunique()
    regions, subjects = counted(len(rows), "region"), counted(n_subjects, "subject")
    n_passed = sum(significant(row["p_corrected"]) for row in rows)
    did = f"scored {regions} in {subjects}"
    if any(row["p_corrected"] >= 0 for row in rows) and not (
        n_subjects > 1 and too_few(n_subjects)
    ):
        did = f"is above chance in {n_passed} of {regions} in {subjects} (corrected p ≤ {ALPHA})"
    test = f" (corrected {p_equals(best['p_corrected'])})" if best["p_corrected"] >= 0 else ""
    which = "The best region" if len(rows) > 1 else "The region"
    caveat = "; as the best of several, that score is optimistic" if len(rows) > 1 else ""
    metric = metric_of(scores)
    return [
        f"{opening(evaluation)} {best['method']} decoder {did}{failed(evaluation, 'decoded')}.",
        f"{which} is {best['roi']}, with a {'mean ' if best['n_subjects'] > 1 else ''}"
        f"{metric.name} of {metric.text(best['score'])}{test}, where chance is "
        f"{metric.text(best['chance'])}{caveat}.",
    ]


def _own_corrected_tests(scores: pd.DataFrame, noun: str) -> str:
    least = scores.groupby("subject")["p_corrected"].min().dropna()
    if scores["subject"].nunique() == 1 or least.empty:
        return ""
    found = _k_of_n(int(significant(least).sum()), len(least))
    return f"Some {noun} passes the subject's own corrected test in {found}."


def _why_untested(evaluation: Evaluation) -> str:
    place, scores = evaluation.tables.get("place"), evaluation.scores
    permutations = evaluation.settings.get("permutations")
    if not evaluation.settings or (place is not None and place["confounded"].any()):
        return ""  # the answer opens with the place's control
    if permutations == 0:
        return "There is no p-value, because --permutations 0 turns tests off."
    if scores["subject"].nunique() > 1:
        return "The group has no p-value, because no two subjects have a score to compare."
    return "There is no p-value, because the design allows no valid relabelling."


def _gain(evaluation: Evaluation, method: str) -> str:
    tests = evaluation.tables.get("comparisons")
    if tests is None or method not in set(tests["method"]):
        return ""
    test = tests.set_index("method").loc[method]
    points, p_value = round(100 * test["difference"], 1), test["p_holm"]
    gain = f"{abs(points)} points {'above' if points > 0 else 'below'}" if points else "level with"
    support = ["untested"]
    if not np.isnan(p_value):
        support = [
            f"95% CI of the gain {100 * test['ci_low']:+.1f} to {100 * test['ci_high']:+.1f}",
            p_equals(p_value) if test["headline"] else f"corrected {p_equals(p_value)}",
        ]
    support.append(
        f"{test['n_improved']} of {counted(test['n_subjects'], 'subject')} improved "
        f"and {test['n_worse'] or 'none'} got worse"
    )
    return f" That is {gain} {test['baseline']} alignment ({'; '.join(support)})."


def _own_maps(evaluation: Evaluation, method: str) -> str:
    own = evaluation.scores.loc[evaluation.scores["method"] == REFERENCE, "score"]
    if own.empty or method == REFERENCE:
        return ""
    return f" Each subject's own alignment maps alone give {own.mean():.1%}."
