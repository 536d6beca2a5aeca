"""A command's flags as data, from which both `--help` and the manual's reference are written."""

import dataclasses
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType, NoneType
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

import tyro
from docstring_parser import parse_from_object

_VALUES = {int: "N", float: "X", Path: "PATH"}
_WIDTH, _MARGIN = 100, 28


class Flag(NamedTuple):
    name: str
    usage: str
    """Such as `--steps N`, or `VIDEO...` for a positional argument."""
    text: str
    """What it does, and its default."""
    is_positional: bool
    is_required: bool


def _parts(kind: Any) -> Iterator[Any]:
    """A type, and all the types and annotations inside it."""
    yield kind
    for inner in () if get_origin(kind) is Literal else get_args(kind):
        yield from _parts(inner)


def _value(kind: Any, name: str, plain: dict[type, str]) -> str:
    """What stands for a value: its metavar, its choices, its `plain` type, or else its name."""
    parts = [part for part in _parts(kind) if part is not NoneType]
    if named := [part.metavar for part in parts if getattr(part, "metavar", None)]:
        return named[0]
    choices = [get_args(part) for part in parts if get_origin(part) is Literal]
    typed = [word for part, word in plain.items() if part in parts]
    one = "|".join(choices[0]) if choices else (*typed, name.upper())[0]
    if any(get_origin(part) in (list, tuple) for part in parts):
        return f"{one}..."
    return one


def _flag(field: dataclasses.Field, kind: Any, text: str) -> Flag:
    default, dashed = field.default, field.name.replace("_", "-")
    is_required = default is field.default_factory is dataclasses.MISSING
    if get_origin(kind) is Annotated and tyro.conf.Positional in kind.__metadata__:
        return Flag(field.name, _value(kind, field.name, {}), text, True, True)
    if kind is bool:
        return Flag(field.name, f"--{'no-' * bool(default)}{dashed}", text, False, False)
    # A default of None depends on other things, so the flag's own text has to give it.
    if default not in (None, (), dataclasses.MISSING) and "by default" not in text.lower():
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
        text = f"{text} The default is {shown}.".lstrip()
    return Flag(
        field.name, f"--{dashed} {_value(kind, field.name, _VALUES)}", text, False, is_required
    )


def _flags(options: type) -> Iterator[Flag]:
    kinds = get_type_hints(options, include_extras=True)
    texts = {
        entry.arg_name: " ".join((entry.description or "").split())
        for base in reversed(options.__mro__[:-1])
        for entry in parse_from_object(base).params
    }
    for field in dataclasses.fields(options):
        nested = [part for part in _parts(kinds[field.name]) if isinstance(part, type)]
        if dataclasses.is_dataclass(nested[0] if nested else None):
            yield from _flags(nested[0])
        else:
            yield _flag(field, kinds[field.name], texts.get(field.name, ""))


def grouped_flags(command: ModuleType) -> dict[str, list[Flag]]:
    """By heading. The command's `GROUPS` names the flags under each, and any others come last."""
    left = {flag.name: flag for flag in _flags(command.Options)}
    groups = {"Arguments": [left.pop(f.name) for f in list(left.values()) if f.is_positional]}
    for title, names in getattr(command, "GROUPS", {}).items():
        groups[title] = [left.pop(name) for name in names.split()]
    groups["Other options" if len(groups) > 1 else "Options"] = list(left.values())
    return {title: flags for title, flags in groups.items() if flags}


def usage_of(name: str, groups: dict[str, list[Flag]]) -> str:
    needed = [flag.usage for flags in groups.values() for flag in flags if flag.is_required]
    return " ".join(["playalong", name, *needed, "[OPTIONS]"])


def help_text(name: str, summary: str, command: ModuleType) -> str:
    groups = grouped_flags(command)
    lines = [f"usage: {usage_of(name, groups)}", "", f"{summary}.", "", f"  {command.EXAMPLE}"]
    for title, flags in groups.items():
        lines += ["", f"{title}:"]
        for flag in flags:
            start = f"  {flag.usage}  ".ljust(_MARGIN)
            if len(start) > _MARGIN:
                lines.append(start.rstrip())
                start = " " * _MARGIN
            indents: Any = {"initial_indent": start, "subsequent_indent": " " * _MARGIN}
            lines += textwrap.wrap(flag.text, _WIDTH, break_on_hyphens=False, **indents)
    return "\n".join([*lines, ""])
