"""`--env-arg`: keywords for `gym.make`."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

import tyro

from playalong.core.errors import InputError

EnvArgs = Annotated[list[str], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="KEY=VALUE")]
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def parsed_env_args(flags: Sequence[str]) -> dict[str, Any]:
    """A value that reads as JSON, or as True, False or None, is that. Any other is text."""
    arguments = {}
    for flag in flags:
        key, is_split, text = (part.strip() for part in flag.partition("="))
        if not (is_split and key.isidentifier()):
            raise InputError(f"--env-arg takes KEY=VALUE, such as camera_name=track, not {flag!r}")
        try:
            arguments[key] = json.loads(text)
        except ValueError:
            arguments[key] = _PYTHON_WORDS.get(text, text)
    return arguments


def keywords_of(options: Any) -> dict[str, Any]:
    """A command's flags, as its workflow's keyword arguments."""
    given = {name: value for name, value in vars(options).items() if name != "json"}
    given["env_args"] = parsed_env_args(given.pop("env_arg"))
    return given
