"""The command line: parses arguments and calls the library function of the same name."""

import gc
import sys
from collections.abc import Sequence
from dataclasses import fields
from inspect import Parameter as Slot
from inspect import Signature
from pathlib import Path
from typing import Annotated, Any, get_origin

from cyclopts import App, Parameter

import fmridecode
from fmridecode.errors import InputError
from fmridecode.log import on_console
from fmridecode.pipeline.failures import OUT_OF_MEMORY
from fmridecode.settings.commands import COMMANDS, Call
from fmridecode.settings.options import typed_kind, without_none

INPUT = "A BIDS folder, raw or preprocessed; a table of maps; SPM.mat; or FEAT folders."
MODEL = "A saved model: decoder.npz or template.npz."
OUT = "The folder for the report, tables and maps."

# Plain text, because parsing markup would double the time that help takes.
app = App(
    name="fmridecode",
    help=fmridecode.__doc__,
    version=fmridecode.__version__,
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


def _add_command(name: str, summary: str, /, **paths: str) -> None:
    """Offer `fmridecode.<name>(*paths, **options)`, with the options of its settings class."""

    # Only options that were typed arrive here, so defaults cannot hide a config file's values.
    def command(*arguments: Path, **options: Any) -> Any:
        with on_console():
            result = _imported(name)(*arguments, **options)
        if not options.get("quiet"):
            # A label that the terminal cannot show must not fail a finished analysis.
            sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
            print(result)
        return result

    slots = []
    for path, text in paths.items():
        kind: Any = str if path == "name" else Path
        annotation = Annotated[kind, Parameter(help=text)]
        slots.append(Slot(path, Slot.POSITIONAL_ONLY, annotation=annotation))
    for field in (*fields(COMMANDS[name]), *fields(Call)):
        text = field.metadata["option"].help
        slots.append(_flag(field.name, typed_kind(field), field.default, text))
    command.__signature__ = Signature(slots)  # type: ignore[attr-defined]
    command.__annotations__ = {slot.name: slot.annotation for slot in slots}
    app.command(command, name=name, help=summary)


def _imported(name: str) -> Any:
    """The library function. Modules never become garbage, so the collector is kept off them."""
    gc.disable()
    try:
        return getattr(fmridecode, name)
    finally:
        gc.freeze()
        gc.enable()


def _flag(name: str, kind: Any, default: Any, text: str) -> Slot:
    several = get_origin(without_none(kind)) is tuple
    parameter = Parameter(
        help=f"{text} Default: {' '.join(default)}." if several and default else text,
        consume_multiple=several,
        negative_iterable=(),
        json_list=False,
        show_default=default is not None and kind is not bool and not several,
    )
    return Slot(name, Slot.KEYWORD_ONLY, default=default, annotation=Annotated[kind, parameter])


_add_command("demo", "Simulate a small study and decode it, offline.", out=OUT)
_add_command("check", "What was found, what is wrong, and what a run will cost.", input=INPUT)
_add_command(
    "preprocess",
    "Bring raw scans into MNI space, as a BIDS derivative.",
    input="A raw BIDS dataset.",
    out="The folder for the derivative and its quality page.",
)
_add_command("within", "Decode each subject, leaving one run out.", input=INPUT, out=OUT)
_add_command("across", "Align subjects and decode, leaving one subject out.", input=INPUT, out=OUT)
_add_command("people", "Predict a label or a number per person.", input=INPUT, out=OUT)
_add_command("searchlight", "Map where conditions can be told apart.", input=INPUT, out=OUT)
_add_command("template", "Build and save a functional template.", input=INPUT, out=OUT)
_add_command("apply", "Use a saved model on new data.", model=MODEL, input=INPUT, out=OUT)
_add_command(
    "study",
    "Repeat one of the ensemble paper's comparisons, nested.",
    name="optimisers, fusion, information or atlases.",
    input=INPUT,
    out=OUT,
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. The exit status is not zero if it, or any subject, failed."""
    try:
        result = app(arguments)
        if result is None:
            return
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or error}")
    except MemoryError:
        sys.exit(f"Error: {OUT_OF_MEMORY}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
    if result.failures:
        lines = (f"Error: subject {name} failed: {why}" for name, why in result.failures.items())
        sys.exit("\n".join(lines))
