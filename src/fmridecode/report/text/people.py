"""The answer of `people`."""

from fmridecode.evaluate.result import Evaluation
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.overall import by_region, lead_method
from fmridecode.report.text.wording import counted, opening, p_equals
from fmridecode.stats.null import ALPHA, significant


def among_people(evaluation: Evaluation) -> str:
    scores = evaluation.scores
    metric = metric_of(scores)
    scores = scores[scores["method"] == lead_method(scores["method"].unique())]
    row = scores.loc[scores["score"].idxmax()].to_dict()
    who = f"{opening(evaluation)} {row['method']} decoder"
    score = f"a {metric.name} of {metric.text(row['score'])}"
    held_out = f"{row['n_samples']:,} held-out people"
    chance = metric.text(row["chance"])
    tested = row["p_value"] >= 0
    if by_region(evaluation):
        test = f" (corrected {p_equals(row['p_corrected'])})" if tested else ""
        sentences = [f"{who} scored {counted(len(scores), 'region')} in {held_out}."]
        if tested:
            passed = significant(scores["p_corrected"]).sum()
            sentences.append(f"It is above chance in {passed} (corrected p ≤ {ALPHA}).")
        sentences.append(f"The best is {row['roi']}, with {score}{test}, where chance is {chance}.")
        if len(scores) > 1:
            sentences.append("As the best of several, that score is optimistic.")
    else:
        support = f"95% CI {metric.text(row['ci_low'])} to {metric.text(row['ci_high'])}"
        support += f"; {p_equals(row['p_value'])}" if tested else ""
        sentences = [f"{who} reached {score} in {held_out} ({support}), where chance is {chance}."]
    if not tested:
        sentences.append("There is no p-value, because --permutations 0 turns tests off.")
    elif row["test"] == "forward":
        sentences.append(
            "The p-value tests the evidence in folds predicted from earlier ones, not the score."
        )
    if evaluation.failures:
        sentences.append(f"{counted(len(evaluation.failures), 'subject')} could not be used.")
    return " ".join(sentences)
