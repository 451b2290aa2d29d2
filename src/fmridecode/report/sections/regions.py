"""The regions that a decoder leans on most."""

from typing import Any

import pandas as pd

from fmridecode.evaluate.regions import STRENGTHS
from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.sections.common import Section
from fmridecode.report.text.overall import lead_method

MAX_REGIONS = 10


def regions(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    """One subject's regions, or the means over subjects where an atlas makes them correspond."""
    table = lead_regions(evaluation)
    if table is None:
        return None
    n_subjects = table["subject"].nunique()
    if n_subjects > 1:
        if not evaluation.settings.get("atlas"):
            return None
        means = dict.fromkeys(["n_voxels", *STRENGTHS], "mean")
        table = table.groupby("label").agg(means | {"method": "first", "region": "first"})
        strength = next(name for name in STRENGTHS if table[name].notna().any())
        table = table.sort_values(strength, ascending=False).reset_index()
    return Section("regions", "Regions", {"regions": strongest(table), "n_subjects": n_subjects})


def lead_regions(evaluation: Evaluation) -> pd.DataFrame | None:
    table = evaluation.tables.get("regions")
    return (
        None if table is None else table[table["method"] == lead_method(table["method"].unique())]
    )


def strongest(table: pd.DataFrame) -> dict[str, Any]:
    """The first rows, without the columns that the method does not fill."""
    top = table.head(MAX_REGIONS)
    return {
        "rows": top.to_dict("records"),
        "columns": list(top.dropna(axis="columns", how="all")),
        "n_regions": len(table),
    }
