"""The quality pages of a derivative."""

from pathlib import Path

import pandas as pd

from fmridecode.pipeline.outputs.folder import REPORT
from fmridecode.pipeline.raw.derivative import Derivative
from fmridecode.report.quality import quality_page
from fmridecode.settings.commands import PreprocessSettings


def write_page(
    derivative: Derivative,
    subject: str | None,
    settings: PreprocessSettings,
    simulated: bool,
    notes: list[str],
    failures: dict[str, str] | None = None,
) -> Path:
    """The quality page of one subject, or of all that the folder holds."""
    records = derivative.records(subject or "sub-*")
    figures = [
        [derivative.folder / name for name in record["files"] if name.endswith(".png")]
        for record in records
    ]
    quality = pd.DataFrame([record["quality"] for record in records])
    notes = list(dict.fromkeys(notes))
    page = quality_page(
        quality, figures, notes, failures or {}, settings.record(), simulated, subject
    )
    return derivative.write(f"{subject}.html" if subject else REPORT, page.encode())
