"""The base of every frozen dataclass of settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeVar, get_type_hints

import msgspec
import numpy as np

from playalong.core.errors import InputError, wrong_kind

_types_of: Any = cache(get_type_hints)
_Tuned = TypeVar("_Tuned")


@dataclass(frozen=True)
class Settings:
    """Checks each field against its type, so `Kind(**saved_json)` is all that loading takes.

    A field that a saved thing lacks takes its default. So a default may change only with a
    migration that gives older formats the value that they were made with.
    """

    def __post_init__(self) -> None:
        types: dict[str, Any] = _types_of(type(self))
        for field in fields(self):
            value = getattr(self, field.name)
            plain = value.item() if isinstance(value, np.generic) else value
            try:
                checked = msgspec.convert(plain, types[field.name], strict=False)
            except msgspec.ValidationError as error:
                raise InputError(f"{field.name} cannot be {value!r} ({error})") from error
            object.__setattr__(self, field.name, checked)


def changed(settings: _Tuned, changes: Mapping[str, Any], group: str) -> _Tuned:
    """A copy of a dataclass of settings, as `--set` changes it.

    Args:
        changes: New values by dotted path, such as `{"cloning.trouble": "0.3"}`. Text is converted
            to the field's type, and a tuple is written as a JSON list.
        group: What the user types before those paths, for messages.

    Raises InputError for a path that names no setting, or a value of the wrong type.
    """
    tuned: Any = settings
    for path, value in changes.items():
        name, _, rest = path.partition(".")
        names = [field.name for field in fields(tuned)] if is_dataclass(tuned) else []
        if name not in names:
            offered = ", ".join(names) or "no settings"
            raise InputError(f"--set: there is no {group}.{name}; {group} has {offered}")
        if rest or is_dataclass(getattr(tuned, name)):
            value = changed(getattr(tuned, name), {rest: value}, f"{group}.{name}")
        else:
            try:
                is_json = isinstance(value, str) and value.startswith("[")
                plain = msgspec.json.decode(value) if is_json else value
                value = msgspec.convert(plain, _types_of(type(tuned))[name], strict=False)
            except msgspec.DecodeError as error:
                raise InputError(f"--set: {group}.{name} cannot be {value!r} ({error})") from error
        tuned = replace(tuned, **{name: value})
    return tuned


@dataclass(frozen=True)
class Changes:
    """All of a command's `--set` flags. A path's first word names a group of settings."""

    values: dict[str, Any]

    def of(self, group: str) -> dict[str, Any]:
        """The changes in one group, without its name."""
        parts = ((*path.partition("."), value) for path, value in self.values.items())
        return {rest: value for first, _, rest, value in parts if first == group}

    def to(self, group: str, settings: _Tuned) -> _Tuned:
        return changed(settings, self.of(group), group)


NO_CHANGES = Changes({})
ChangesSource = Mapping[str, Any] | Sequence[str]


def parsed_changes(given: ChangesSource) -> Changes:
    """From a dict of values by path, or a list of PATH=VALUE."""
    if isinstance(given, Mapping):
        return Changes(dict(given))
    if not isinstance(given, list | tuple) or not all(isinstance(each, str) for each in given):
        raise wrong_kind("set", "a dict from paths to values, or a list of PATH=VALUE", given)
    if bad := [change for change in given if "=" not in change]:
        raise InputError(f"--set takes PATH=VALUE, such as agent.play.moves=0, not {bad[0]!r}")
    pairs = (change.split("=", 1) for change in given)
    return Changes({path.strip(): value.strip() for path, value in pairs})
