"""Write reference.md from the commands' settings and the public names' docstrings."""

import inspect
from dataclasses import fields
from pathlib import Path
from typing import Literal, get_args, get_origin

import fmridecode
from fmridecode.settings.commands import COMMANDS
from fmridecode.settings.options import typed_kind

INTRODUCTION = """# Reference

Each command is a function of the same name, which takes the options with underscores and returns a
`Result`. `--config FILE.toml` reads options from the file's top level and the command's section.
Bad input raises `InputError`; the command prints it and exits with a status other than 0.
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
        arguments = [p.upper() for p in inspect.signature(function).parameters if p != "options"]
        lines.append(f"| `{name} {' '.join(arguments)}` | {_summary(function)} |")
        for field in fields(settings):
            users.setdefault((field.name.replace("_", "-"), _meaning(field)), []).append(name)
    lines += ["\n## Options\n", "| Option | Commands | Meaning |", "|---|---|---|"]
    for (option, meaning), names in sorted(users.items()):
        commands = "all" if len(names) == len(COMMANDS) else ", ".join(names)
        lines.append(f"| `--{option}` | {commands} | {meaning} |")
    lines += ["\n## Library\n", "`help(name)` gives parameters and attributes.\n"]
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


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
