"""The console, and a bar on it."""

from collections.abc import Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

from fmridecode.log import is_quiet

Outcome = TypeVar("Outcome")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def with_bar(outcomes: Iterator[Outcome], description: str | None, total: int) -> Iterator[Outcome]:
    if description is None or is_quiet() or not console.is_terminal:
        return outcomes
    return iter(track(outcomes, escape(description), total, console=console, transient=True))
