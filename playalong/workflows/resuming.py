"""Knowing that an interrupted command has been given the same inputs again."""

import hashlib
import inspect
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.checksums import fingerprint, is_checked
from playalong.core.errors import InputError
from playalong.core.plugins import label
from playalong.core.storage import PathLike, files_in, is_saved
from playalong.datasets.video.images import ImageSequence
from playalong.demos.demonstration import Demonstration
from playalong.featurizers.loading import code_of
from playalong.routes.route import Route

_SAVED_KINDS = ("route", "featurizer", "run")


def identity(thing: Any) -> Any:
    """A video, a saved thing or a network by its content, a function or class by its source."""
    thing = code_of(thing) if isinstance(thing, str) else thing
    if thing is None:
        return None
    if isinstance(thing, ImageSequence) and not Path(thing).exists():  # one of several there
        return [fingerprint(*thing.files), getattr(thing, "key", None)]
    if isinstance(thing, str | os.PathLike):
        path = Path(thing)
        if not any(is_saved(path, kind) for kind in _SAVED_KINDS):
            return fingerprint(path)
        ours = (name for name in files_in(path) if is_checked(name) or name.endswith(".json"))
        return fingerprint(*(path / name for name in ours))
    if isinstance(thing, Demonstration):
        return [_digest({"actions": np.array(thing.actions)}), thing.seed, identity(thing.route)]
    if isinstance(thing, Route):
        parts = (thing.featurizer, *thing.branches)
        return [repr(thing.rule), _digest(thing.course.arrays()), *map(identity, parts)]
    if getattr(thing, "__module__", "").startswith("playalong.") and hasattr(thing, "__name__"):
        return label(thing)  # a later release has other code for the same thing
    if isinstance(thing, partial):
        return [identity(thing.func), repr((thing.args, thing.keywords))]
    if hasattr(thing, "__code__"):
        return [label(thing), _source_digest(thing)]
    if isinstance(thing, type):
        return [label(thing), *map(identity, filter(inspect.isfunction, vars(thing).values()))]
    network = getattr(thing, "network", thing)
    if not hasattr(network, "state_dict"):
        return identity(type(thing))
    weights = {name: part.float().cpu().numpy() for name, part in network.state_dict().items()}
    return [label(thing), _digest(weights)]


def _source_digest(function: Any) -> str | None:
    """None for a function that was typed at a prompt, which is then known by its name alone."""
    try:
        return hashlib.sha256(inspect.getsource(function).encode()).hexdigest()[:16]
    except OSError:
        return None


def _digest(arrays: dict[str, Any]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()[:16]


def differences(began: dict[str, Any], asked: dict[str, Any]) -> list[str]:
    """An input goes by its entry in `contents` if the saved request has one, and else by name."""
    known = began.get("contents", {})
    before = {**began, **known}
    now = {**asked, **{name: value for name, value in asked["contents"].items() if name in known}}
    names = dict.fromkeys([*now, *before])
    return [name for name in names if name != "contents" and now.get(name) != before.get(name)]


def require_same(out: PathLike, kind: str, began: dict[str, Any], asked: dict[str, Any]) -> None:
    if different := differences(began, asked):
        raise InputError(
            f"{out}: holds an unfinished {kind} with another {', '.join(different)}; repeat its "
            "options to resume it, choose another folder, or pass --force"
        )
