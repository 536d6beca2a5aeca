"""Methods by name, and opening saved featurizers."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from playalong.errors import InputError
from playalong.storage import PathLike, reading

if TYPE_CHECKING:
    from playalong.featurizers.base import Featurizer

# A saved file names only a key of this table, never code to import.
METHODS = {
    "control": "control.ControlFeaturizer",
    "tdc": "tdc.TDCFeaturizer",
}


def method_class(method: str) -> "type[Featurizer]":
    if method not in METHODS:
        raise InputError(f"{method}: no such method; choose from {', '.join(METHODS)}")
    module, name = METHODS[method].split(".")
    return getattr(import_module(f"playalong.featurizers.{module}"), name)


def load_featurizer(path: PathLike) -> "Featurizer":
    """Open a featurizer that `save` or `playalong train` wrote. It loads onto the CPU."""
    from safetensors.torch import load_file

    from playalong.featurizers.base import WEIGHTS_FILE

    with reading(path, "featurizer") as description:
        if description["method"] not in METHODS:
            raise InputError(f"{path}: its method, {description['method']!r}, is unknown")
        featurizer = method_class(description["method"])(**description["settings"])
        featurizer.network.load_state_dict(load_file(Path(path) / WEIGHTS_FILE))
        featurizer.steps_trained = description["steps_trained"]
        featurizer.game_steps = description["game_steps"]
    return featurizer
