"""From whatever a user gives as a featurizer to one, and opening saved ones."""

import copy
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import msgspec
from safetensors.torch import load
from torch import nn

from playalong.core.errors import InputError, wrong_kind
from playalong.core.plugins import label, names_code
from playalong.core.storage import PathLike, is_saved, reading
from playalong.featurizers import description
from playalong.featurizers.arguments import parameters_of, require_accepted, typed
from playalong.featurizers.base import Featurizer
from playalong.featurizers.function import FunctionFeaturizer
from playalong.featurizers.module import ModuleFeaturizer
from playalong.featurizers.registry import FEATURIZERS
from playalong.featurizers.training.protocol import WEIGHTS_FILE

FeaturizerSource = Featurizer | PathLike | nn.Module | Callable[..., Any]
_ACCEPTED = (
    "a method's name, module:name, a saved featurizer's folder, a Featurizer, a torch.nn.Module, "
    "or a function from frames to vectors"
)


def _is_method(code: Any) -> bool:
    return isinstance(code, type) and issubclass(code, Featurizer)


def is_a_name(source: Any) -> bool:
    """A saved featurizer's folder comes before a method that is called the same."""
    if not isinstance(source, str | os.PathLike) or is_saved(source, "featurizer"):
        return False
    return os.fspath(source) in FEATURIZERS or names_code(os.fspath(source))


def code_of(source: Any) -> Any:
    return FEATURIZERS.load(os.fspath(source)) if is_a_name(source) else source


def featurizer_class(source: FeaturizerSource | None) -> Any:
    """The class of a method, or of a featurizer that is made or saved. None for any other."""
    code = code_of(source)
    if isinstance(code, str | os.PathLike) and is_saved(code, "featurizer"):
        with reading(code, "featurizer") as saved:
            name = saved.get("installed_name", saved["method"])
        return FEATURIZERS.load(name) if name in FEATURIZERS else None
    return type(code) if isinstance(code, Featurizer) else code if _is_method(code) else None


def needs_fitting(source: FeaturizerSource | None) -> bool:
    """A method does. A featurizer, function or module is used as it is."""
    return source is None or _is_method(code_of(source))


def as_featurizer(
    source: FeaturizerSource, env: gym.Env | None = None, **settings: Any
) -> Featurizer:
    """`settings` are for the constructor, where one is called."""
    code = code_of(source)
    if isinstance(code, Featurizer | str | os.PathLike):
        if settings:
            raise InputError(f"{', '.join(settings)}: cannot be set on a featurizer that is made")
        return code if isinstance(code, Featurizer) else _saved(code)
    kind = _class_for(code)
    require_accepted(kind, settings, kind.method)
    if kind is code:
        _require_constructible(kind, settings)
        return kind.for_game(env, **settings)
    return _wrapped(code, kind.tuning, settings)


def _saved(path: PathLike) -> Featurizer:
    if not Path(path).exists():
        methods = ", ".join(FEATURIZERS.names)
        raise InputError(f"{path}: is not a saved featurizer, nor one of {methods}")
    return load_featurizer(path)


def _class_for(code: Any) -> type[Featurizer]:
    """A method's own class, or the one that wraps a module or a function."""
    if _is_method(code):
        return code
    if issubclass(code if isinstance(code, type) else type(code), nn.Module):
        return ModuleFeaturizer
    if not callable(code) or isinstance(code, type):
        raise wrong_kind("featurizer", _ACCEPTED, code)
    return FunctionFeaturizer


def _require_constructible(kind: type, settings: dict[str, Any]) -> None:
    if inspect.isabstract(kind):
        lacking = ", ".join(sorted(kind.__abstractmethods__))  # type: ignore[attr-defined]
        raise InputError(f"{kind.__name__}: must define {lacking}")
    own = inspect.signature(kind).parameters
    needed = [n for n, p in parameters_of(kind).items() if n in own and p.default is p.empty]
    if lacking := ", ".join(name for name in needed if name not in settings):
        raise InputError(f"{kind.__name__}: needs {lacking}, so make one and pass that instead")


def _wrapped(code: Any, tuning: Any, settings: dict[str, Any]) -> Featurizer:
    if _class_for(code) is FunctionFeaturizer:
        return FunctionFeaturizer.with_tuning(tuning, code, **settings)
    if isinstance(code, type):
        _require_constructible(code, {})
    module = code() if isinstance(code, type) else code
    wrapped = ModuleFeaturizer.with_tuning(tuning, module, **settings)
    wrapped.made_by = FEATURIZERS.name_of(code)
    return wrapped


def load_featurizer(
    path: PathLike, module: nn.Module | None = None, *, featurizer: FeaturizerSource | None = None
) -> Featurizer:
    """Open a featurizer that `save` or `playalong train` wrote. It loads onto the CPU.

    No code is saved. For your own function, module or class, pass it again as `featurizer`, which
    is left as it is. A `module` takes the saved weights itself.
    """
    if not isinstance(module, nn.Module | None):
        raise wrong_kind("module", "a torch.nn.Module (other code goes in as featurizer=)", module)
    own = module if module is not None or featurizer is None else _own_copy(featurizer)
    with reading(path, "featurizer") as saved:
        known = description.checked(saved)
        method = known["method"]
        if module is not None and method != "module":
            raise InputError(f"{path}: is a {method} featurizer, so takes no module")
        code = _installed_code(path, known) if own is None else own
        kind = type(code) if isinstance(code, Featurizer) else _class_for(code)
        if (kind.method, kind.__name__) != (method, saved.get("class", kind.__name__)):
            made_by = f" ({saved['class']})" if "class" in saved else ""
            raise InputError(f"{path}: is a {method} featurizer{made_by}, and {label(code)} is not")
        loaded = _remade(path, code, kind, known)
        # From bytes, since Windows cannot replace a file that is mapped.
        weights = (Path(path) / WEIGHTS_FILE).read_bytes()
        if "checksums" not in saved and own is None and not any(weights[-len(weights) // 4 :]):
            raise InputError(f"{path}: this featurizer is damaged (its weights end in zeros)")
        loaded._take_weights(load(weights))
        loaded.steps_trained, loaded.game_steps = known["steps_trained"], known["game_steps"]
    return loaded


def _own_copy(source: FeaturizerSource) -> Any:
    code = code_of(source)
    if isinstance(code, str | os.PathLike):
        return _saved(code)
    if isinstance(code, Featurizer | nn.Module):
        return copy.deepcopy(code)
    _class_for(code)  # here, so that a wrong argument is not blamed on the folder
    return code


def _installed_code(path: PathLike, known: description.Description) -> Any:
    name = known.get("installed_name", None if known["method"] == "module" else known["method"])
    if name is None:
        raise InputError(
            f"{path}: was made with your own code, which is not saved; pass it again as "
            "featurizer= (or module=), or as --featurizer module:name"
        )
    if name not in FEATURIZERS:
        raise InputError(f"{path}: its method, {name!r}, is unknown; is its plug-in installed?")
    return FEATURIZERS.load(name)


def _remade(
    path: PathLike, code: Any, kind: type[Featurizer], known: description.Description
) -> Featurizer:
    """With the saved settings and tuning. What the folder lacks takes its default."""
    settings = typed(kind, known["settings"])
    try:
        tuning = msgspec.convert(known.get("tuning", kind.tuning), type(kind.tuning), strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"its tuning is damaged ({error})") from error
    if isinstance(code, Featurizer):
        has = code.description()
        for part, wanted in (("settings", settings), ("tuning", known.get("tuning", {}))):
            names = [name for name in wanted if wanted[name] != has[part].get(name)]
            # How it was trained makes no difference to what these weights compute.
            if names := [name for name in names if name not in ("learning_rate", "default_steps")]:
                raise InputError(
                    f"{path}: was made with another {', '.join(names)} than {label(code)}"
                )
        return code
    if unknown := [name for name in settings if name not in parameters_of(kind)]:
        raise InputError(f"{kind.__name__} takes no {', '.join(unknown)}")
    if kind is not code:
        return _wrapped(code, tuning, settings)
    _require_constructible(kind, settings)
    return kind.with_tuning(tuning, **settings)
