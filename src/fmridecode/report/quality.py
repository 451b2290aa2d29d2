"""The quality page of preprocessing."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd

from fmridecode.report.page import page_of
from fmridecode.report.sections.common import Section, settings_section
from fmridecode.report.text.methods import paragraph
from fmridecode.report.text.wording import counted

MAX_PICTURED = 8  # scans on the page of all subjects


def quality_summary(quality: pd.DataFrame, failures: dict[str, str]) -> str:
    failed = f" {counted(len(failures), 'subject')} failed." if failures else ""
    if "mean_fd" not in quality:
        return f"No run was preprocessed.{failed}"
    runs = quality.dropna(subset="mean_fd")
    return (
        f"{counted(len(runs), 'run')} of {counted(runs['subject'].nunique(), 'subject')} "
        f"{'is' if len(runs) == 1 else 'are'} in MNI space, with a mean framewise displacement of "
        f"{runs['mean_fd'].mean():.2f} mm.{failed}"
    )


def quality_page(
    quality: pd.DataFrame,
    figures: list[list[Path]],
    notes: list[str],
    failures: dict[str, str],
    settings: dict[str, Any],
    simulated: bool,
    subject: str | None,
) -> str:
    """`figures` has the PNG files of each row of `quality`."""
    rows = [row.dropna().to_dict() for _, row in quality.iterrows()]
    room = len(rows) if subject else MAX_PICTURED
    pictured = [
        row | {"pictures": [_source(path) for path in paths]}
        for row, paths in zip(rows[:room], figures, strict=False)
    ]
    table = {"rows": rows, "linked": subject is None, "least": settings["least_agreement"]}
    sections = [
        failures and Section("failures", "Stopped", {"failures": failures, "remark": ""}),
        rows and Section("scans", "Scans", table),
        rows and Section("overlays", "Overlays and motion", {"rows": pictured, "n": len(rows)}),
        Section("notes", "Dropped or assumed", {"notes": notes}),
        "mean_fd" in quality and _methods(quality, settings, simulated, len(failures)),
        settings_section(settings),
    ]
    title = f"Preprocessing of {subject}" if subject else "Preprocessing"
    shown = [section for section in sections if isinstance(section, Section)]
    return page_of(title, quality_summary(quality, failures), simulated, shown)


def _methods(
    quality: pd.DataFrame, settings: dict[str, Any], simulated: bool, n_failed: int
) -> Section:
    runs = quality.dropna(subset="mean_fd")
    with_t1 = quality.loc[
        quality["scan"].isin(runs["target"]) & quality["mean_fd"].isna(), "subject"
    ]
    return paragraph(
        "preprocess",
        settings=settings,
        simulated=simulated,
        n_failed=n_failed,
        n_through_t1=with_t1.nunique(),
        n_direct=runs["subject"].nunique() - with_t1.nunique(),
        high_pass=[cutoff for cutoff in runs["high_pass"] if cutoff > 0],
    )


def _source(path: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()
