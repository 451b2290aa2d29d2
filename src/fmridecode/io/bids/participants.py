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
        self._faults: list[str] = []
        for path in dict.fromkeys(folder / "participants.tsv" for folder in folders):
            if not path.is_file():
                continue
            try:
                table = read_table(path, ("participant_id",))
            except InputError as error:  # most questions need nothing from it
                self._faults.append(f"The participants' columns were left out: {error}")
                notes.append(self._faults[-1])
                continue
            for line in table.to_dict("records"):
                name = line.pop("participant_id").removeprefix("sub-")
                self._lines[name] = line | self._lines.get(name, {})
                self._blank |= dict.fromkeys(line, "")

    def refusal(self, message: str) -> InputError:
        """For a column that was not found, and may be in a file that could not be read."""
        return InputError(" ".join([message, *self._faults]))

    def of(self, subject: str) -> dict[str, str]:
        """Every column, empty where the subject has no line."""
        return self._blank | self._lines.get(subject.removeprefix("sub-"), {})
