"""Which maps align, and which of them show the same thing in different subjects."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from fmridecode.data.spelling import first_run, natural
from fmridecode.errors import InputError
from fmridecode.io.notes import listing
from fmridecode.log import Note

# A condition, and how often it came before. A movie's volumes all have the condition "".
Key = tuple[str, int]
LEAST_ALIGNMENT_MAPS = 2  # one map has no spread by which to normalise a subject
NO_ALIGNMENT_MAPS = (
    "Nothing says which maps to align on. Add a 'use' column (align or decode), or a 'run' column, "
    "to align on each subject's first run and decode the others."
)


def with_uses(rows: pd.DataFrame, decoding: bool, notes: list[str]) -> pd.DataFrame:
    """A subject's rows with `use` filled in, and the `occurrence` of each one's condition."""
    runs = set(rows["run"]) - {""}
    if (rows["use"] == "").all():
        if decoding and not runs:
            raise InputError(NO_ALIGNMENT_MAPS)
        first = first_run(runs)
        rows = rows.assign(use=np.where(rows["run"] == first, "align", "decode"))
        notes.append(
            Note(f"Aligned on the first run ({first}).", first_run=True)
            if runs
            else "Aligned on all maps."
        )
    if (count := np.sum(rows["use"] == "align")) < LEAST_ALIGNMENT_MAPS:
        raise InputError(
            f"Alignment needs at least {LEAST_ALIGNMENT_MAPS} maps, and has {count}. "
            "Give more maps whose use is align, or a first run with more conditions."
        )
    # A source is a file and a volume, so this order owes nothing to that of the table.
    places = [(natural(r), natural(s)) for r, s in zip(rows["run"], rows["source"], strict=True)]
    ordered = rows.iloc[sorted(range(len(rows)), key=places.__getitem__)]
    return rows.assign(occurrence=ordered.groupby(["use", "condition"]).cumcount())


def alignment_keys(rows: pd.DataFrame) -> dict[Key, int]:
    """The position of each alignment map among the rows."""
    described = enumerate(zip(rows["use"], rows["condition"], rows["occurrence"], strict=True))
    return {(name, count): row for row, (use, name, count) in described if use == "align"}


def numbered(conditions: Iterable[str]) -> list[Key]:
    """The keys of conditions that are listed in order of occurrence."""
    seen: Counter[str] = Counter()
    keys = []
    for name in conditions:
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def check_movies(keys: Mapping[str, Iterable[Key]]) -> None:
    """Volumes pair by position, which means nothing once the lengths differ."""
    owners = defaultdict(list)
    for owner, own in keys.items():
        owners[sum(name == "" for name, _ in own)].append(owner)
    if len(owners) > 1:
        lengths = "; ".join(f"{n:,} in {listing(names)}" for n, names in sorted(owners.items()))
        raise InputError(
            "Alignment maps without a condition are paired by position, as the volumes of a "
            f"movie, but their numbers differ: {lengths}. Cut them to the same stretch. If the "
            "subjects saw no common movie, as at rest, give across or template --align-on "
            "connectivity."
        )


def shared_keys(keys: Mapping[str, Iterable[Key]], notes: list[str]) -> list[Key]:
    """The keys that every subject has, in natural order."""
    owned = {subject: set(own) for subject, own in keys.items()}
    every = set.union(*owned.values())
    shared = set.intersection(*owned.values())
    lacks = listing(
        (f"{name} lacks {described(every - own)}" for name, own in owned.items() if own != every),
        20,
    )
    if len(shared) < LEAST_ALIGNMENT_MAPS:
        raise InputError(
            f"The subjects have {len(shared)} alignment maps in common, too few to align on: "
            f"{lacks}. Name each condition alike in all subjects."
        )
    if lacks:
        notes.append(
            f"Left {len(every - shared):,} of {len(every):,} maps out of alignment: {lacks}."
        )
    return _in_order(shared)


def described(keys: Iterable[Key]) -> str:
    return listing(
        f"volume {count}" if not name else f"map {count + 1} of {name!r}" if count else repr(name)
        for name, count in _in_order(keys)
    )


def conditions_table(conditions: list[str]) -> pd.DataFrame:
    """What each volume of a 4D image shows."""
    return pd.DataFrame({"volume": range(len(conditions)), "condition": conditions})


def _in_order(keys: Iterable[Key]) -> list[Key]:
    return sorted(keys, key=lambda key: (natural(key[0]), key[1]))
