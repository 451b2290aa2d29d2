"""A command's options as keywords of its function, so that `help` and notebooks show them."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from functools import wraps
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from fmridecode.log import quietly
from fmridecode.settings.commands import Call, Settings
from fmridecode.settings.options import PathLike, check_options, without_none

Function = TypeVar("Function", bound=Callable[..., Any])

QUALIFIED_NAME = re.compile(r"((?:\w+\.)+)([A-Za-z]\w*)")
_RAISES = """
Raises
------
InputError
    For an input or an option that cannot be used. The message says what to do.
"""


def takes(cls: type[Settings]) -> Callable[[Function], Function]:
    """Spell out a function's ``**options`` as the fields of `cls`, and let it be `quiet`."""
    # The options that are a command's own come first, and those of every command last.
    declared = [*sorted(fields(cls), key=lambda field: _depth(cls, field.name)), *fields(Call)]

    def decorate(function: Function) -> Function:
        @wraps(function)
        def command(*arguments: Any, quiet: bool = False, **options: Any) -> Any:
            with quietly(check_options(Call, {"quiet": quiet}, Path())["quiet"]):
                return function(*arguments, **options)

        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        parameters = [*own, *map(_keyword, declared)]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        described = "\n".join(map(_described, declared))
        command.__doc__ = (
            f"{inspect.getdoc(function)}\n\n"
            f"Other Parameters\n----------------\n{described}\n{_RAISES}"
        )
        return cast(Function, command)

    return decorate


def spelt(kind: Any) -> str:
    """A type as source code, with the module before each name."""
    origin = get_origin(kind)
    parts = get_args(kind)
    if origin in (Union, UnionType):
        return " | ".join(map(spelt, parts))
    if origin is Literal:
        return f"typing.Literal[{', '.join(map(repr, parts))}]"
    if origin is not None:
        return f"{spelt(origin)}[{', '.join(map(spelt, parts))}]"
    name = f"{kind.__module__}.{kind.__name__}"
    return name.removeprefix("builtins.").replace("NoneType", "None")


def _depth(cls: type, name: str) -> int:
    return next(i for i, base in enumerate(cls.__mro__) if name in inspect.get_annotations(base))


def _keyword(field: Field[Any]) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(field.name, kind, default=field.default, annotation=_accepted(field))


def _accepted(field: Field[Any]) -> Any:
    """What a caller may give, which is more than the type that it is stored in."""
    kind = without_none(field.type)
    if read := field.metadata["option"].read:
        kind = get_type_hints(read)["given"]
    elif kind is Path:
        kind = PathLike
    elif get_origin(kind) is tuple:
        item = get_args(kind)[0]
        if item is str:
            item = (PathLike if field.metadata["option"].may_be_file else str) | int
        kind = item | Iterable[item]  # type: ignore[valid-type]
    return kind | None if field.default in (None, ()) else kind


def _described(field: Field[Any]) -> str:
    kind = QUALIFIED_NAME.sub(r"\2", spelt(_accepted(field)))
    default = "optional" if field.default in (None, ()) else f"default {field.default!r}"
    text = textwrap.fill(field.metadata["option"].help, 88)
    return f"{field.name} : {kind}, {default}\n{textwrap.indent(text, '    ')}"
