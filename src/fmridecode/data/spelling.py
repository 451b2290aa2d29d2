"""How the names and values that users write are compared and ordered."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from difflib import get_close_matches
from fnmatch import fnmatchcase

_INVISIBLE = str.maketrans({"\xa0": " ", "\u202f": " ", "\u200b": "", "\ufeff": ""})
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)")
_WHOLE = re.compile(r"^(-?[0-9]+)\.0+$")
_MOST_LISTED = 30


def as_seen(label: str) -> str:
    """Labels that no reader can tell apart must not become two classes, or two runs."""
    return unicodedata.normalize("NFC", label.translate(_INVISIBLE)).strip()


def column_name(cell: str) -> str:
    return "_".join(cell.lower().split())


def matching(pattern: str, values: Collection[str]) -> set[str]:
    """The values that equal the pattern as text, or else as a number, or else fit it as a glob.

    ``22.0`` is the text ``22``. An empty cell is matched only by ``n/a``.
    """
    pattern = "" if pattern == "n/a" else pattern
    for form in (without_decimals, _meaning):
        wanted = form(pattern)
        if equal := {value for value in values if form(value) == wanted}:
            return equal
    return {value for value in values if value and fnmatchcase(as_seen(value), pattern)}


def without_decimals(text: str) -> str:
    """A column of whole numbers gains decimals in the files where it has an empty cell."""
    return _WHOLE.sub(r"\1", as_seen(text))


def offer(word: str, known: Iterable[str]) -> str:
    """What to say after a name that does not exist."""
    names = sorted(set(known) - {""}, key=natural)
    if not names:
        return "It is empty throughout."
    folded = {name.casefold(): name for name in names}
    close = get_close_matches(word.casefold(), folded, n=1)
    guess = f"Did you mean {folded[close[0]]!r}? " if close else ""
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return f"{guess}Choose from: {', '.join(names[:_MOST_LISTED])}{more}."


def natural(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """Sorts run 2 before run 10."""
    parts = re.split(r"0*([0-9]+)", text)
    return [(len(part), part) if i % 2 else part for i, part in enumerate(parts)], text


def first_run(runs: Iterable[str]) -> str:
    return min(runs, key=natural, default="")


def _meaning(text: str) -> str | Decimal:
    text = as_seen(text)
    return Decimal(text) if _NUMBER.fullmatch(text) else text
