"""The answer, in a few plain sentences."""

import numpy as np

from fmridecode.evaluate.result import Evaluation
from fmridecode.report.text.decoded import decoded
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.people import among_people
from fmridecode.report.text.question import companions, question
from fmridecode.report.text.wording import counted, failed, opening, too_few
from fmridecode.stats.null import ALPHA, significant


def summary(evaluation: Evaluation) -> str:
    """What the command was asked, and what it found or made."""
    describers = {
        "template": _template,
        "apply": _applied,
        "study": _compared,
        "people": among_people,
        "searchlight": _searched,
    }
    answer = describers.get(evaluation.command, decoded)(evaluation)
    sentences = _confounded(evaluation), question(evaluation.settings), answer
    return " ".join(filter(None, [*sentences, companions(evaluation)]))


def _confounded(evaluation: Evaluation) -> str:
    table = evaluation.tables.get("place")
    if table is None or not table["confounded"].any():
        return ""
    rows = table[table["confounded"]]
    who = f"In {len(rows)} of {len(table)} subjects, the" if len(table) > 1 else "The"
    if metric_of(evaluation.tables.get("scores", evaluation.tables.get("searchlight"))).numeric:
        return (
            f"{who} target follows the place in the run in the same way from run to run. A decoder "
            "may read that place and not the target, so those scores have no p-value and enter no "
            "test."
        )
    return (
        f"{who} place in the run alone predicts the held-out labels "
        f"({rows['accuracy'].mean():.1%}, where chance is {rows['chance'].mean():.1%}), because "
        "the order mostly repeats. A decoder may read that place and not the condition, so those "
        "scores have no p-value and enter no test."
    )


def _searched(evaluation: Evaluation) -> str:
    """The group's map, or else the subjects' own."""
    rows = evaluation.tables["searchlight"]
    lost = failed(evaluation, "decoded")
    row = rows.iloc[-1]
    metric = metric_of(rows)
    if len(rows) > 1 and rows["subject"].notna().all():
        return (
            f"{opening(evaluation)} searchlight maps of {len(rows)} subjects peak at a "
            f"{metric.name} of {metric.text(rows['peak_score'].min())} to "
            f"{metric.text(rows['peak_score'].max())}; chance is "
            f"{metric.text(rows['chance'].mean())}{lost}."
        )
    verdict = "the map was not tested"
    few = too_few(int(row["n_subjects"])) if len(rows) > 1 else ""
    if few:
        verdict = few.removesuffix(".")
    elif row["n_permutations"]:
        verdict = (
            f"a corrected p of {ALPHA} is reached in {row['n_significant']:,.0f} of "
            f"{counted(row['n_searchlights'], 'searchlight')}"
        )
    place = f"{row['peak']}, in {row['region']}," if isinstance(row["region"], str) else row["peak"]
    score = f"{metric.name} of {metric.text(row['peak_score'])}"
    if len(rows) > 1:
        score = f"mean {score} in {counted(int(row['n_subjects']), 'subject')}"
    return (
        f"{opening(evaluation)} {'group' if len(rows) > 1 else 'searchlight'} map peaks at "
        f"{place} with a {score}, where chance is {metric.text(row['chance'])}; "
        f"{verdict}{lost}."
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
        f"{opening(evaluation)} balanced accuracy on held-out runs of "
        f"{counted(table['n_subjects'].max(), 'subject')} was: {scores}; chance is "
        f"{table['chance'].mean():.1%}{failed(evaluation, 'decoded')}. {verdict}."
    )


def _template(evaluation: Evaluation) -> str:
    template = next(item for item in evaluation.maps if item.kind == "template")
    n_maps, n_voxels = np.atleast_2d(template.values).shape
    size = f"{counted(n_maps, 'map')} of {counted(n_voxels, 'voxel')}"
    return f"{opening(evaluation)} template holds {size}{failed(evaluation, 'aligned')}."


def _applied(evaluation: Evaluation) -> str:
    if "predictions" not in evaluation.tables:
        return _aligned(evaluation)
    table = evaluation.predictions
    made = (
        f"{opening(evaluation)} saved {table['method'].iloc[0]} decoder predicted "
        f"{counted(len(table), 'sample')} of {counted(table['subject'].nunique(), 'subject')}"
        f"{failed(evaluation, 'decoded')}."
    )
    if seen := table["trained_on"].sum():
        made += f" It was trained on {seen:,} of them, which are not scored."
    if "scores" not in evaluation.tables:
        return made
    scores = evaluation.scores
    metric = metric_of(scores)
    return (
        f"{made} On {counted(scores['n_samples'].sum(), 'new sample')} with a known "
        f"{'value' if metric.numeric else 'condition'} its {metric.name} is "
        f"{metric.text(scores['score'].mean())}; chance is {metric.text(scores['chance'].mean())}."
    )


def _aligned(evaluation: Evaluation) -> str:
    aligned = [item for item in evaluation.maps if item.kind == "aligned"]
    if not aligned:
        return "No subject could be aligned."
    n_maps = sum(len(np.atleast_2d(item.values)) for item in aligned)
    subjects = counted(len({item.subject for item in aligned}), "subject")
    return (
        f"{opening(evaluation)} alignment carried {counted(n_maps, 'map')} of {subjects} "
        f"into the template{failed(evaluation, 'aligned')}."
    )
