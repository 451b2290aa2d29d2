"""The answer in one sentence, and the method that gives it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fmridecode.evaluate.comparisons import BASELINE, REFERENCE
from fmridecode.evaluate.null import ALPHA, significant
from fmridecode.evaluate.result import Evaluation, is_circular
from fmridecode.report.overall import overall

PREFERRED = (
    *("ensemble", "ensemble-paper"),
    *("template-auto", "template-ot", "template-procrustes"),
    *("pairwise-ot", "pairwise-procrustes", BASELINE),
)


def lead_method(methods: Iterable[str]) -> str | None:
    """The method to quote, chosen by name: picking the best score would inflate it."""
    valid = [method for method in methods if not is_circular(method)]
    return next((method for method in (*PREFERRED, *valid) if method in valid), None)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def subject_title(name: str) -> str:
    return f"Subject {name.removeprefix('sub-')}"


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def summary(evaluation: Evaluation) -> str:
    """What the command found or made, as a plain sentence."""
    describers = {
        "template": _template,
        "apply": _applied,
        "study": _compared,
        "searchlight": _searched,
    }
    answer = describers.get(evaluation.command, _decoded)(evaluation)
    return " ".join(filter(None, [_confounded(evaluation), answer]))


def _confounded(evaluation: Evaluation) -> str:
    table = evaluation.tables.get("place")
    if table is None or not table["confounded"].any():
        return ""
    rows = table[table["confounded"]]
    who = f"In {len(rows)} of {len(table)} subjects, the" if len(table) > 1 else "The"
    return (
        f"{who} place in the run alone predicts the held-out labels "
        f"({rows['accuracy'].mean():.1%}, where chance is {rows['chance'].mean():.1%}), because "
        "the order mostly repeats. A decoder may read that place and not the condition, so those "
        "scores have no p-value."
    )


def _searched(evaluation: Evaluation) -> str:
    """The group's map, or else the subjects' own."""
    rows, failed = evaluation.tables["searchlight"], _failed(evaluation, "decoded")
    row = rows.iloc[-1]
    if len(rows) > 1 and rows["subject"].notna().all():
        return (
            f"{_opening(evaluation)} searchlight maps of {len(rows)} subjects peak at balanced "
            f"accuracies from {rows['peak_accuracy'].min():.1%} to "
            f"{rows['peak_accuracy'].max():.1%}; chance is {rows['chance'].mean():.1%}{failed}."
        )
    verdict = "the map was not tested"
    if row["n_permutations"]:
        verdict = (
            f"a corrected p of {ALPHA} is reached in {row['n_significant']:,.0f} of "
            f"{counted(row['n_searchlights'], 'searchlight')}"
        )
    return (
        f"{_opening(evaluation)} {'group' if len(rows) > 1 else 'searchlight'} map peaks at "
        f"{row['peak']} with a balanced accuracy of {row['peak_accuracy']:.1%}, where chance is "
        f"{row['chance']:.1%}; {verdict}{failed}."
    )


def _compared(evaluation: Evaluation) -> str:
    """Every method of a study, and the pairs that its tests tell apart on held-out runs."""
    table, tests = evaluation.tables["study"], evaluation.tables["tests"]
    tests = tests[tests["quantity"] == "balanced_accuracy"]
    pairs, overall = tests[tests["against"].notna()], tests[tests["against"].isna()]
    apart = [
        " is above ".join([row.method, row.against][:: 1 if row.difference > 0 else -1])
        for row in pairs[significant(pairs["p_corrected"])].itertuples()
        if significant(overall["p_corrected"]).all()
    ]
    found = ", ".join(apart) or "no two methods can be told apart"
    verdict = f"At a corrected p ≤ {ALPHA}, {found}"
    if pairs["remark"].notna().all():
        verdict = f"No test can tell them apart: {pairs['remark'].iloc[0]}"
    scores = ", ".join(f"{r.method} {r.balanced_accuracy:.1%}" for r in table.itertuples())
    return (
        f"{_opening(evaluation)} balanced accuracy on held-out runs of "
        f"{counted(table['n_subjects'].max(), 'subject')} was: {scores}; chance is "
        f"{table['chance'].mean():.1%}{_failed(evaluation, 'decoded')}. {verdict}."
    )


def _template(evaluation: Evaluation) -> str:
    template = next(item for item in evaluation.maps if item.kind == "template")
    n_maps, n_voxels = np.atleast_2d(template.values).shape
    size = f"{counted(n_maps, 'map')} of {counted(n_voxels, 'voxel')}"
    return f"{_opening(evaluation)} template holds {size}{_failed(evaluation, 'aligned')}."


def _applied(evaluation: Evaluation) -> str:
    if "predictions" not in evaluation.tables:
        return _aligned(evaluation)
    table = evaluation.predictions
    made = (
        f"{_opening(evaluation)} saved {table['method'].iloc[0]} decoder predicted "
        f"{counted(len(table), 'sample')} of {counted(table['subject'].nunique(), 'subject')}"
        f"{_failed(evaluation, 'decoded')}."
    )
    if seen := table["trained_on"].sum():
        made += f" It was trained on {seen:,} of them, which are not scored."
    if "scores" not in evaluation.tables:
        return made
    scores = evaluation.scores
    return (
        f"{made} On {counted(scores['n_samples'].sum(), 'new sample')} with a known condition its "
        f"balanced accuracy is {scores['balanced_accuracy'].mean():.1%}; chance is "
        f"{scores['chance'].mean():.1%}."
    )


def _aligned(evaluation: Evaluation) -> str:
    aligned = [item for item in evaluation.maps if item.kind == "aligned"]
    if not aligned:
        return "No subject could be aligned."
    n_maps = sum(len(np.atleast_2d(item.values)) for item in aligned)
    subjects = counted(len({item.subject for item in aligned}), "subject")
    return (
        f"{_opening(evaluation)} alignment carried {counted(n_maps, 'map')} of {subjects} "
        f"into the template{_failed(evaluation, 'aligned')}."
    )


def _decoded(evaluation: Evaluation) -> str:
    """The lead method's balanced accuracy, with its interval and its test, beside chance."""
    if "scores" not in evaluation.tables:
        return "No subject could be decoded."
    method = lead_method(evaluation.scores["method"])
    if method is None:
        return "Only circular scores were computed, and they are inflated by construction."
    rows = {row["method"]: row for row in overall(evaluation)}
    row = rows[method]
    interval = f"95% CI {row['ci_low']:.1%} to {row['ci_high']:.1%}" * bool(row["ci_low"] >= 0)
    support = "; ".join(filter(None, [interval, _tested(row)]))
    return (
        f"{_opening(evaluation)} {method} decoder reached a {'mean ' * (row['n_subjects'] > 1)}"
        f"balanced accuracy of {row['balanced_accuracy']:.1%} in "
        f"{counted(row['n_subjects'], 'subject')}{f' ({support})' * bool(support)}, "
        f"where chance is {row['chance']:.1%}"
        f"{_gain(evaluation, method)}{_own_maps(evaluation, method)}{_other_test(row, rows)}"
        f"{_failed(evaluation, 'decoded')}."
    )


def _p_equals(p_value: float) -> str:
    return f"p = {p_text(p_value)}".replace("= <", "<")


def _tested(row: dict[str, Any]) -> str:
    if row["p_value"] >= 0:
        return _p_equals(row["p_value"])
    if row["n_tested"]:
        return f"p ≤ {ALPHA} in {row['n_significant']} of {row['n_tested']}"
    return ""


def _other_test(lead: dict[str, Any], rows: dict[str, dict[str, Any]]) -> str:
    """A p-value is never lent to another method, so it comes with its own method's score."""
    row = next(filter(_tested, rows.values()), None)
    if row is None or _tested(lead):
        return ""
    return (
        f"; only the {row['method']} decoder was tested by permutation "
        f"({row['balanced_accuracy']:.1%}, {_tested(row)})"
    )


def _gain(evaluation: Evaluation, method: str) -> str:
    tests = evaluation.tables.get("comparisons")
    if tests is None or method not in set(tests["method"]):
        return ""
    test = tests.set_index("method").loc[method]
    points, p_value = round(100 * test["difference"], 1), test["p_holm"]
    gain = f"{abs(points)} points {'above' if points > 0 else 'below'}" if points else "level with"
    verdict = "untested" if np.isnan(p_value) else f"corrected {_p_equals(p_value)}"
    return f"; that is {gain} {test['baseline']} alignment ({verdict})"


def _own_maps(evaluation: Evaluation, method: str) -> str:
    own = evaluation.scores.loc[evaluation.scores["method"] == REFERENCE, "balanced_accuracy"]
    if own.empty or method == REFERENCE:
        return ""
    return f"; each subject's own alignment maps alone give {own.mean():.1%}"


def _opening(evaluation: Evaluation) -> str:
    return "On simulated data, the" if evaluation.simulated else "The"


def _failed(evaluation: Evaluation, verb: str) -> str:
    failures = len(evaluation.failures)
    return f", and {counted(failures, 'subject')} could not be {verb}" if failures else ""
