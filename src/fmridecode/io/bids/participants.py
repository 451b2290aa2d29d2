"""The lines of participants.tsv."""

from collections.abc import Iterable
from pathlib import Path

from fmridecode.errors import InputError
from fmridecode.io.tables import read_table


class Participants:
    """Of several folders' files, the first that has a column gives it."""

    def __init__(self, folders: Iterable[Path], notes: list[str]) -> None:
        self._lines: dict[str, dict[str, str]] = {}
        self._blank: dict[str, str] = {}
        for path in dict.fromkeys(folder / "participants.tsv" for folder in folders):
            if not path.is_file():
                continue
            try:
                table = read_table(path, ("participant_id",))
            except InputError as error:  # most questions need nothing from it
                notes.append(f"The participants' columns were left out: {error}")
                continue
            for line in table.to_dict("records"):
                name = line.pop("participant_id").removeprefix("sub-")
                self._lines[name] = line | self._lines.get(name, {})
                self._blank |= dict.fromkeys(line, "")

    def of(self, subject: str) -> dict[str, str]:
        """Every column, empty where the subject has no line."""
        return self._blank | self._lines.get(subject.removeprefix("sub-"), {})
