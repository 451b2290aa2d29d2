"""Write reference.md and the stub for editors, from the settings and the public docstrings."""

import inspect
import textwrap
from collections import defaultdict
from dataclasses import fields
from pathlib import Path
from typing import Literal, get_args, get_origin

import fmridecode
from fmridecode.settings.commands import COMMANDS, Call
from fmridecode.settings.options import typed_kind
from fmridecode.settings.signatures import QUALIFIED_NAME, spelt

ROOT = Path(__file__).parents[1]

INTRODUCTION = """# Reference

Each command is a function of the same name, which takes the options with underscores and returns a
`Result`. `--config FILE.toml` reads options from the file's top level and the command's section.
Bad input raises `InputError`; the command prints it and exits with a status other than 0.
"""
LIBRARY = """`help(name)` gives parameters and attributes. Editors complete every option, and type
checkers find one that is misspelt or has the wrong type.

Progress, such as what was reused, goes to the logger `fmridecode` at the level `INFO`, so
`logging.basicConfig(level="INFO")` shows it. Bars are drawn on a terminal. `quiet=True` turns
both off for one call, and `logging.getLogger("fmridecode").setLevel("WARNING")` for all. What was
dropped or assumed is always in the result's `notes`.
"""
STUB_HEAD = """# Written by docs/make_reference.py. Edit the settings and the commands instead.
# ruff: noqa
# fmt: off
"""


def _summary(thing):
    return " ".join(inspect.getdoc(thing).split("\n\n")[0].split())


def _choices(kind):
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [choice for part in get_args(kind) for choice in _choices(part)]


def _meaning(field):
    text, default = field.metadata["option"].help, field.default
    if choices := _choices(typed_kind(field)):
        text += f" Choices: {', '.join(f'`{choice}`' for choice in choices)}."
    if default not in (None, ()) and field.type is not bool:
        text += f" Default: `{' '.join(default) if isinstance(default, tuple) else default}`."
    return text


def reference():
    lines = [INTRODUCTION, "## Commands\n", "| Command | Does |", "|---|---|"]
    users = {}
    for name, settings in COMMANDS.items():
        function = getattr(fmridecode, name)
        parameters = inspect.signature(function).parameters.values()
        arguments = [p.name.upper() for p in parameters if p.kind != p.KEYWORD_ONLY]
        lines.append(f"| `{name} {' '.join(arguments)}` | {_summary(function)} |")
        for field in (*fields(settings), *fields(Call)):
            users.setdefault((field.name.replace("_", "-"), _meaning(field)), []).append(name)
    lines += ["\n## Options\n", "| Option | Commands | Meaning |", "|---|---|---|"]
    for (option, meaning), names in sorted(users.items()):
        commands = "all" if len(names) == len(COMMANDS) else ", ".join(names)
        lines.append(f"| `--{option}` | {commands} | {meaning} |")
    lines += ["\n## Library\n", LIBRARY]
    lines += ["| Name | Is |", "|---|---|"]
    for name in (name for name in fmridecode.__all__ if name not in COMMANDS):
        thing = getattr(fmridecode, name)
        if name not in ("InputError", "Result"):
            bare = [
                p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values()
            ]
            name += str(inspect.Signature(bare))
        summary = _summary(thing).replace("|", "\\|")
        lines.append(f"| `{name}` | {summary} |")
    return "\n".join(lines) + "\n"


def stub():
    """The commands with their options spelt out. Other names are imported from their modules."""
    imports, definitions = defaultdict(set), []

    def imported(match):
        # Where a data frame is defined varies with the version of pandas.
        module = "pandas" if match[1].startswith("pandas.") else match[1][:-1]
        imports[module].add(match[2])
        return match[2]

    def annotation(kind):
        return QUALIFIED_NAME.sub(imported, spelt(kind))

    for name in fmridecode.__all__:
        thing = getattr(fmridecode, name)
        if name not in COMMANDS:
            imports[thing.__module__].add(f"{name} as {name}")
            continue
        signature, lines = inspect.signature(thing), []
        for p in signature.parameters.values():
            if p.kind == p.KEYWORD_ONLY and "*," not in lines:
                lines.append("*,")
            default = "" if p.default is p.empty else f" = {p.default!r}"
            lines.append(f"{p.name}: {annotation(p.annotation)}{default},")
        parameters = textwrap.indent("\n".join(lines), "    ")
        docstring = textwrap.indent(f'"""{inspect.getdoc(thing)}\n"""', "    ")
        returned = annotation(signature.return_annotation)
        definitions.append(f"def {name}(\n{parameters}\n) -> {returned}:\n{docstring}\n")
    lines = [
        f"from {module} import {', '.join(sorted(n for n in names if f'{n} as {n}' not in names))}"
        for module, names in sorted(imports.items())
    ]
    head = f'{STUB_HEAD}"""{fmridecode.__doc__}"""\n'
    return "\n".join([head, *lines, "", "__version__: str\n", *definitions])


WRITERS = {ROOT / "docs/reference.md": reference, ROOT / "src/fmridecode/__init__.pyi": stub}

if __name__ == "__main__":
    for path, text in WRITERS.items():
        path.write_text(text(), encoding="utf-8")
