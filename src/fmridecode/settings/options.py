"""Declaring an option, and checking the values that a caller or a config file gives it."""

import math
import os
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from fmridecode.errors import InputError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Option:
    """What an option's type does not say. `also` is one number allowed outside the range.

    An option with a `read` function checks its own value, and is `typed` so on the command line.
    """

    help: str
    least: float = -math.inf
    most: float = math.inf
    also: float | None = None
    may_be_file: bool = False
    read: Callable[[Any, Path], Any] | None = None
    typed: Any = None
    affects_result: bool = True
    in_section_only: bool = False  # in a config file, where another command has one of its name


def option(default: Any, help: str, **rules: Any) -> Any:
    """A field of a settings class; `rules` are those of `Option`."""
    return field(default=default, metadata={"option": Option(help, **rules)})


def typed_kind(declared: Field[Any]) -> Any:
    """An option's type on the command line."""
    return declared.metadata["option"].typed or declared.type


def without_none(kind: Any) -> Any:
    """`X` for the type `X | None`; any other type as it is."""
    return get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind


def check_options(cls: type, options: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """`options` in the types that `cls` declares, with paths made absolute from `base`."""
    known = {declared.name: declared for declared in fields(cls)}
    checked = {}
    for name, value in options.items():
        if name not in known:
            raise InputError(f"There is no option {name!r}. {suggest(name, known)}")
        kind = known[name].type
        rules = known[name].metadata["option"]
        default = known[name].default
        empty = default == () and isinstance(value, list | tuple) and not value
        if empty or (value is None and default in (None, ())):
            checked[name] = default
            continue
        try:
            checked[name] = _convert(value, without_none(kind), rules, base)
        except InputError as error:
            raise InputError(f"Option {name.replace('_', '-')}: {error}") from None
    return checked


def read_config(file: Any, cls: type, commands: Mapping[str, type]) -> dict[str, Any]:
    """The checked options for `cls` in a TOML file: the top level, then its command's section."""
    path = as_path(file, Path())
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML saved as UTF-8: {error}.") from None
    try:
        return check_options(cls, _applicable(document, cls, commands), path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _applicable(
    document: dict[str, Any], cls: type, commands: Mapping[str, type]
) -> dict[str, Any]:
    sections = [
        f"[{k}]" for k, v in document.items() if commands.get(k) is cls and isinstance(v, dict)
    ]
    every_option = {f.name for other in commands.values() for f in fields(other)}
    shared, own = {}, {}
    for name, value in document.items():
        if not isinstance(value, dict) or name in every_option:
            shared[name] = value
        elif name not in commands:
            raise InputError(f"There is no section [{name}]. {suggest(name, commands)}")
        elif commands[name] is cls:
            if len(sections) > 1:
                raise InputError(f"{' and '.join(sections)} share their options. Keep one section.")
            own = value
    # One file can serve several commands, so the top level may hold options of the others.
    foreign = every_option - {
        f.name for f in fields(cls) if not f.metadata["option"].in_section_only
    }
    return {k: v for k, v in _underscored(shared).items() if k not in foreign} | _underscored(own)


def _underscored(table: dict[str, Any]) -> dict[str, Any]:
    options = {}
    for spelling, value in table.items():
        name = spelling.replace("-", "_")
        if name in options:
            raise InputError(f"{spelling} is set twice, with hyphens and underscores. Keep one.")
        options[name] = value
    return options


def _convert(value: Any, kind: Any, rules: Option, base: Path) -> Any:
    if rules.read is not None:
        return rules.read(value, base)
    if get_origin(kind) is tuple:
        several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        items = [
            _convert(v, get_args(kind)[0], rules, base) for v in (value if several else [value])
        ]
        if not items:
            raise InputError("give at least one value, or leave the option out.")
        return tuple(dict.fromkeys(items))
    if get_origin(kind) is Literal:
        if not isinstance(value, str) or value not in get_args(kind):
            raise InputError(f"{value!r} is not a choice. {suggest(str(value), get_args(kind))}")
        return str(value)
    if kind is bool:
        if not isinstance(value, bool):
            raise InputError(f"expected true or false, not {value!r}.")
        return value
    if kind in (int, float):
        return _number(value, kind, rules)
    if kind is Path:
        return as_path(value, base)
    if rules.may_be_file and (isinstance(value, os.PathLike) or Path(as_text(value)).suffix):
        return str(as_path(value, base))
    return as_text(value)


def _number(value: Any, kind: type, rules: Option) -> float:
    if isinstance(value, bool) or not isinstance(value, Integral if kind is int else Real):
        raise InputError(f"expected {'a whole' if kind is int else 'a'} number, not {value!r}.")
    number = kind(value)
    if not abs(number) < math.inf:
        raise InputError(f"expected a finite number, not {number}.")
    if number != rules.also and not rules.least <= number <= rules.most:
        limit = f"at least {rules.least}" if number < rules.least else f"at most {rules.most}"
        other = "" if rules.also is None else f", or {rules.also}"
        raise InputError(f"{number} is out of range. It must be {limit}{other}. {rules.help}")
    return number


def as_text(value: Any) -> str:
    # Subjects and conditions are often numbered, and then get written without quotes.
    if isinstance(value, bool) or not isinstance(value, str | Integral) or value == "":
        raise InputError(f"expected text, not {value!r}.")
    return str(value)


def as_path(value: Any, base: Path) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise InputError(f"expected a path, not {value!r}.")
    # Links are not followed: in DataLad datasets they lead to files under other names.
    path = base / os.path.expanduser(value)  # noqa: PTH111  (Path's raises for an unknown user)
    return path.parent.resolve() / path.name


def suggest(word: str, known: Collection[str]) -> str:
    close = get_close_matches(word.lower(), known, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}Choose from: {', '.join(known)}."
