"""Saving interrupted training, and going on from it with the same inputs only."""

import hashlib
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from safetensors.torch import load

from playalong.core.errors import InputError
from playalong.core.storage import PathLike, is_saved, reading
from playalong.datasets.mapping import release_pages
from playalong.featurizers import description
from playalong.featurizers.training.protocol import OPTIMIZER_FILE, WEIGHTS_FILE, Trainable
from playalong.games.maker import describe_game

_MOST_HASHED_FRAMES = 4096  # of a video, evenly spaced, so that a large dataset starts quickly
_MUST_MATCH = {
    ("method", "class", "settings", "tuning", "seed"): "another method, settings or seed",
    ("game",): "another game",
    ("videos",): "other videos",
}


def is_unfinished(path: PathLike) -> bool:
    """Whether `path` holds a featurizer whose training was interrupted."""
    if not is_saved(path, "featurizer"):
        return False
    with reading(path, "featurizer") as saved:
        return description.checked(saved)["unfinished"] is not None


def describe_inputs(videos: list[Any], env: gym.Env | None) -> dict[str, Any]:
    """By content: a moved file is the same video, and another of the same name is not."""
    digest = hashlib.sha256()
    for video in videos:
        digest.update(str(len(video)).encode())
        for index in range(0, len(video), 1 + len(video) // _MOST_HASHED_FRAMES):
            digest.update(np.ascontiguousarray(video[index]).data)
        release_pages(video)
    game = None
    if env is not None:
        game = [describe_game(env) or type(env.unwrapped).__name__, str(env.action_space)]
    return description.as_saved({"videos": digest.hexdigest()[:16], "game": game})


def require_same(featurizer: Trainable, path: PathLike, seed: int, inputs: dict[str, Any]) -> None:
    """What an older folder did not record is taken to be the same."""
    now = {**featurizer.description(), **inputs, "seed": seed}
    with reading(path, "featurizer") as saved:
        began = {**saved, **saved["unfinished"], **saved["unfinished"].get("inputs", {})}
        for names, what in _MUST_MATCH.items():
            if not all(_agrees(began.get(name, now.get(name)), now.get(name)) for name in names):
                raise InputError(
                    f"{path}: holds unfinished training with {what}; "
                    "repeat what it began with to resume it, or choose another folder"
                )


def _agrees(began: Any, now: Any) -> bool:
    if isinstance(began, dict) and isinstance(now, dict):
        return all(_agrees(value, now.get(name)) for name, value in began.items())
    return began == now


def resume_weights(featurizer: Trainable, path: PathLike) -> None:
    with reading(path, "featurizer") as saved:
        # From bytes, since Windows cannot replace a file that is mapped.
        featurizer._take_weights(load((Path(path) / WEIGHTS_FILE).read_bytes()))
        featurizer.steps_trained = saved["steps_trained"]


def resume_optimizer(optimizer: torch.optim.Optimizer, path: PathLike) -> int:
    """Return the step to go on from."""
    with reading(path, "featurizer") as saved:
        restore_optimizer(optimizer, load((Path(path) / OPTIMIZER_FILE).read_bytes()))
        return int(saved["unfinished"]["step"])


def flatten_optimizer(optimizer: torch.optim.Optimizer) -> dict[str, torch.Tensor]:
    """An optimizer's state in the flat form that safetensors stores."""
    return {
        f"{index}.{name}": tensor.detach().cpu().contiguous()
        for index, tensors in optimizer.state_dict()["state"].items()
        for name, tensor in tensors.items()
    }


def restore_optimizer(optimizer: torch.optim.Optimizer, flat: dict[str, torch.Tensor]) -> None:
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in flat.items():
        index, name = key.split(".")
        if tensor.ndim:  # fused optimizers assume the parameter's own memory layout
            tensor = torch.empty_like(parameters[int(index)]).copy_(tensor)
        state.setdefault(int(index), {})[name] = tensor
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
