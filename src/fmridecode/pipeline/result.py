"""The result that users get, and the last step of every command."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fmridecode.evaluate.result import Evaluation
from fmridecode.pipeline.outputs.folder import REPORT, Outputs
from fmridecode.pipeline.outputs.formats import table_bytes
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.notes import gathered_notes
from fmridecode.report.text.overall import is_sliced, lead_method, overall, ranked
from fmridecode.report.text.summary import summary
from fmridecode.report.text.wording import p_text
from fmridecode.settings.commands import Settings

if TYPE_CHECKING:
    from fmridecode.align.template import Template
    from fmridecode.report.page import Report

_PRINTED_COLUMNS = [
    *("subject", "method", "roi", "time", "accuracy", "balanced_accuracy", "auc"),
    *("r", "cosine", "r2", "mae"),
    *("ci_low", "ci_high", "chance", "p_value", "p_corrected", "significant"),
]
_PRINTED_ROWS = 18  # with more, the means over subjects are printed, or the best regions


@dataclass(eq=False, repr=False)
class Result(Evaluation):
    """What a command found. It prints its scores, and shows its report in a notebook.

    Attributes
    ----------
    scores : data frame
        A row per subject and method, and per region and time where those were given.
    predictions : data frame
        A row per tested sample of each of those.
    tables : dict of data frames
        Every table by the name of its file, such as ``"group"`` for ``group.tsv``.
    maps : list of BrainMap
        Each has its `subject`, `kind`, `space` and `values`.
    notes : list of str
        All that was dropped or assumed.
    failures : dict
        Why each subject that could not be decoded was not.
    settings : dict
        Every option's value.
    report : Path or None
        The saved page, if there was an output folder.
    model : Template or None
        What `template` or `across` built.
    across : Result or None
        The second analysis of `demo`.
    """

    report: Path | None = None
    model: "Template | None" = None
    by_region: "Result | None" = None
    across: "Result | None" = None

    @property
    def _printed_scores(self) -> pd.DataFrame:
        if self.command == "study":
            return self.tables["study"][["method", "balanced_accuracy", "f1", "search_error"]]
        scores = self.tables.get("scores", pd.DataFrame())
        if is_sliced(self):
            scores = _printed_slices(self)
        elif len(scores) > _PRINTED_ROWS or (len(scores) and self.command == "across"):
            scores = pd.DataFrame(overall(self)).drop(columns="p_corrected")
        if metric_of(scores).numeric:  # the score goes by its metric's name
            scores = scores.rename(columns={"score": scores["metric"].iloc[0]})
        return scores.reindex(columns=_PRINTED_COLUMNS).dropna(axis="columns", how="all")

    def __repr__(self) -> str:
        if "scores" not in self.tables:
            return f"<Result of {self.command}: {summary(self)}>"
        subjects, methods = (self.scores[name].unique() for name in ("subject", "method"))
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return (
            f"<Result of {self.command}: {len(subjects)} decoded{failed}, methods {list(methods)}>"
        )

    def __str__(self) -> str:
        scores = self._printed_scores
        for name in scores.columns.intersection(["p_value", "p_corrected"]):
            scores[name] = scores[name].map(p_text, na_action="ignore")
        if "time" in scores:
            scores["time"] = scores["time"].map("{:g}".format)
        table = scores.to_string(index=False, na_rep="n/a", float_format="{:z.3f}".format)
        if is_sliced(self) and (hidden := len(overall(self)) - len(scores)):
            table += f"\n... and {hidden:,} more rows in the tables."
        paragraphs = [
            "\n".join(f"Note: {note}" for note in gathered_notes(self)),
            "" if scores.empty else table,
            summary(self),
            f"Report: {self.report}" if self.report else "",
        ]
        for title, other in {"By region": self.by_region, "Across subjects": self.across}.items():
            if other is not None:
                paragraphs += [f"{title}: {summary(other)}", f"Report: {other.report}"]
        return "\n\n".join(filter(None, paragraphs))

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook's.
        return (
            '<iframe title="fmridecode report" style="width:100%;height:720px;border:0" '
            f'srcdoc="{escape(_render(self).html)}"></iframe>'
        )


def _printed_slices(result: Result) -> pd.DataFrame:
    rows = overall(result)
    if len(rows) > _PRINTED_ROWS:
        lead = lead_method(row["method"] for row in rows)
        rows = sorted(ranked(rows), key=lambda row: row["method"] != lead)[:_PRINTED_ROWS]
    table = pd.DataFrame(rows).drop(columns="accuracy")
    if table["n_tested"].max() > 1:
        table["significant"] = [f"{row['n_significant']} of {row['n_tested']}" for row in rows]
    return table


def _render(result: Result) -> "Report":
    from fmridecode.report.page import render  # a refusal should not wait for matplotlib

    return render(result)


def finish(evaluation: Evaluation, settings: Settings, outputs: Outputs | None) -> Result:
    """Add the settings to an evaluation and, given a folder, write all of it."""
    evaluation.settings = settings.record()
    result = Result(**vars(evaluation))
    if outputs is None:
        return result
    # Numbers go first: they took the time, and must outlive a failure in drawing.
    for name, table in result.tables.items():
        outputs.write(f"{name}.tsv", table_bytes(table))
    outputs.write_maps(result.maps)
    report = _render(result)
    for name, data in report.figures.items():
        outputs.write(Path("figures", name), data)
    result.report = outputs.write(REPORT, report.html.encode())
    return result
