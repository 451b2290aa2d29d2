"""What `check` found, as tables and as text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fmridecode.io.notes import by_sentence, listing
from fmridecode.report.text.wording import counted
from fmridecode.sources.survey import Survey


@dataclass(repr=False)
class Inventory:
    """An input, as far as its tables and headers tell.

    Attributes
    ----------
    subjects, counts : data frames with a row per subject
        Runs, timing and space; the number of usable samples of each condition.
    problems : messages by subject
        Faults that stop the subject in every command.
    obstacles : messages by command and subject
        Why a subject does not suit a command. Empty where it does.
    """

    kind: str
    subjects: pd.DataFrame
    counts: pd.DataFrame
    problems: dict[str, list[str]]
    obstacles: dict[str, dict[str, list[str]]]
    cost: list[str]
    notes: list[str]
    subject_notes: dict[str, list[str]]

    @property
    def failures(self) -> dict[str, str]:
        """Each failing subject's first problem, and how many more there are."""
        return {
            subject: first + (f" (And {len(more)} more.)" if more else "")
            for subject, (first, *more) in self.problems.items()
        }

    @property
    def suits(self) -> dict[str, list[str]]:
        """The subjects that each command can use."""
        return {
            command: [subject for subject, own in obstacles.items() if not own]
            for command, obstacles in self.obstacles.items()
        }

    def __repr__(self) -> str:
        total = len(self.subjects)
        commands = []
        for command, usable in self.suits.items():
            commands.append(
                f"{command}: {f'{len(usable)} of {total} subjects' if usable else 'no'}"
            )
            told_below = self.problems.keys()
            own = {s: why for s, why in self.obstacles[command].items() if s not in told_below}
            commands += [f"  {line}" for line in by_sentence(own)]
        alike = defaultdict(list)
        for name, counts in self.counts[self.counts.any(axis=1)].items():
            alike[_span(counts)].append(repr(name))
        n_problems = sum(map(len, self.problems.values()))
        sections = {
            f"Found a {self.kind} with {counted(total, 'subject')}": (
                self.subjects.to_string(index_names=False).splitlines()
            ),
            "Samples per subject": [f"{n} of {listing(names, 60)}" for n, names in alike.items()],
            "Notes": self.notes + by_sentence(self.subject_notes),
            "Commands": commands,
            "Cost": self.cost,
            f"Problems ({n_problems})": by_sentence(self.problems),
        }
        paragraphs = [
            "\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines
        ]
        verdict = ["No problem in the tables and headers. Voxels were not read."]
        return "\n\n".join(paragraphs if self.problems else paragraphs + verdict)


def describe(
    surveys: Mapping[str, Survey],
    samples: Mapping[str, pd.DataFrame],
    raw: bool,
) -> pd.DataFrame:
    """`Inventory.subjects`. Columns that are known for nobody are left out."""
    rows = {}
    for subject, found in surveys.items():
        header_space = found.images[0].space_name if found.images else None
        rows[subject] = {
            "runs": found.n_runs or "",
            "volumes": _span(len(design.steady) for design in found.designs),
            "TR (s)": _span(design.t_r for design in found.designs),
            "maps": "" if found.rows is None else len(found.rows),
            "samples": len(samples[subject]),
            "conditions": samples[subject]["condition"].nunique(),
            "space": "native" if raw else found.space_name or header_space or "unnamed",
            "grid": f"{found.images[0].size:,}" if found.images else "",
            "problems": len(found.problems),
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("subject")
    return table.loc[:, (table != "").any()]


def _span(values: Iterable[float]) -> str:
    distinct = np.unique(list(values))
    return " to ".join(f"{value:g}" for value in np.unique([*distinct[:1], *distinct[-1:]]))
