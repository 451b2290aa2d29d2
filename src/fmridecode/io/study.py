"""The way in: a BIDS folder or a maps table."""

from pathlib import Path

from fmridecode.io.bids.study import BidsStudy
from fmridecode.io.maps import TableStudy
from fmridecode.io.selection import Selection

__all__ = ["BidsStudy", "Selection", "Study", "TableStudy", "open_study"]

Study = BidsStudy | TableStudy


def open_study(path: Path, selection: Selection) -> Study:
    """Find what there is to decode, without reading any voxels."""
    return BidsStudy(path, selection) if path.is_dir() else TableStudy(path, selection)
