"""Tables, images and users' labels as they appear on disk."""

import hashlib
import re
import unicodedata
from typing import Any

import pandas as pd
from isal import igzip
from nibabel.filebasedimages import SerializableImage

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_LONGEST_LABEL = 60


def table_bytes(table: pd.DataFrame) -> bytes:
    """Tab-separated UTF-8, with ``n/a`` for missing values and no cell that runs as a formula."""
    guarded = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = table[column].map(_inert)
    guarded = guarded.rename(columns=_inert)
    return guarded.to_csv(sep="\t", index=False, na_rep="n/a", lineterminator="\n").encode()


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # The writer does not quote a lone carriage return, which would start a new row.
    text = f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
    return re.sub(r"\r(?!\n)", "\r\n", text)


def image_bytes(image: SerializableImage, ending: str) -> bytes:
    """The file's content. It holds no timestamp, so equal maps give equal files."""
    data = image.to_bytes()
    return igzip.compress(data, compresslevel=1, mtime=0) if ending.endswith(".gz") else data


class FileLabels:
    """Gives each text a part of a file name that no other has, even where case is ignored."""

    def __init__(self) -> None:
        self._owners: dict[tuple[str, str], str] = {}

    def label(self, entity: str, text: str) -> str:
        """``entity-text`` for plain text; otherwise its plain characters and a digest."""
        bare = text.removeprefix(f"{entity}-")
        letters = unicodedata.normalize("NFKD", bare).encode("ascii", "ignore").decode()
        plain = re.sub(r"[^\w-]+", "-", letters).strip("-")[:_LONGEST_LABEL]
        name = plain
        digest = hashlib.sha256(text.encode())
        while (
            not name
            or name == plain != bare
            or self._owners.setdefault((entity, name.lower()), text) != text
        ):
            name = f"{plain}-{digest.hexdigest()[:8]}".lstrip("-")
            digest.update(b"again")
        return f"{entity}-{name}"
