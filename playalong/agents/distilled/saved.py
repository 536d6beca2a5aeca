"""The folder of a plain agent, which needs no route: from `distil`, or from cloning videos."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
import msgspec
import numpy as np
import torch
from safetensors.torch import load, save_file
from stable_baselines3 import PPO
from torch import nn

from playalong.agents.agent import Agent
from playalong.agents.distilled.dagger import DistilSettings, Teaching
from playalong.agents.distilled.stacks import stacks_for
from playalong.agents.distilled.student import stock_model
from playalong.agents.interface import Interface
from playalong.agents.models import saved_tensors, take_tensors
from playalong.agents.run import AGENT_FILE
from playalong.core.randomness import keeping_global_generators
from playalong.core.storage import PathLike, atomic_folder, reading, write_description
from playalong.games.adapter import Game

KIND, STOCK_FILE, ONNX_FILE = "distilled", "policy.zip", "policy.onnx"
PATIENCES_A_SCORE = 5  # with no route only points show progress, and they are rarer
_STUDENT_FILE = "student.safetensors"


@dataclass
class Distilled:
    """The contents of `distilled.json`."""

    game: dict[str, Any] | None
    actions: list[int]
    interface: Interface
    settings: DistilSettings
    seed: int = 0
    steps: int = 0
    minutes: float = 0.0
    teacher: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    """If it clones videos, each round's losses and scores."""
    request: dict[str, Any] | None = None
    """While it is unfinished, what the command that resumes it must repeat."""

    @classmethod
    def load(cls, path: PathLike) -> "Distilled":
        with reading(path, KIND) as saved:
            return msgspec.convert(saved, cls, strict=False)

    def save(
        self,
        path: PathLike,
        teaching: Teaching,
        force: bool,
        add_to: Callable[[Path], None] = lambda _: None,
    ) -> None:
        """An unfinished one can be played as it stands, and also holds what resumes it.

        `add_to` writes any other files in the folder.
        """
        with atomic_folder(path, KIND, force) as folder, keeping_global_generators():
            model = teaching.student.folded(self.settings.sharpness)
            if self.request is not None:
                save_file(teaching.tensors(), folder / _STUDENT_FILE)
            save_file(saved_tensors(model, with_optimizer=False), folder / AGENT_FILE)
            model.save(folder / STOCK_FILE)
            _write_onnx(model, folder / ONNX_FILE)
            add_to(folder)
            write_description(folder, KIND, asdict(self))

    def resume(self, path: PathLike, teaching: Teaching) -> None:
        with reading(path, KIND):
            teaching.resume(load(Path(path, _STUDENT_FILE).read_bytes()), self.steps)

    def agent(self, path: PathLike, actions: list[int], greedy: bool, game: Game | None) -> Agent:
        state = self.interface.state
        model = stock_model(self.interface.space(actions), len(state[0]) if state else 0)
        with reading(path, KIND):
            take_tensors(model, load(Path(path, AGENT_FILE).read_bytes()))
        return Agent(
            model.policy, stacks_for(self.interface), actions, greedy, game, self.interface
        )


class _Outputs(nn.Module):
    def __init__(self, model: PPO) -> None:
        super().__init__()
        policy = model.policy
        parts = policy.features_extractor, policy.mlp_extractor.policy_net, policy.action_net
        self.layers = nn.Sequential(*parts)
        self._space = model.action_space

    def forward(self, seen: torch.Tensor) -> torch.Tensor:
        outputs = self.layers(seen if seen.is_floating_point() else seen.float() / 255)
        space = self._space
        if not isinstance(space, gym.spaces.Box):
            return outputs
        low, high = torch.tensor(space.low), torch.tensor(space.high)
        return outputs.maximum(low).minimum(high)  # as `predict` clips them


def _write_onnx(model: PPO, path: Path) -> None:
    seen = model.observation_space
    example = torch.from_numpy(np.zeros((1, *(seen.shape or ())), seen.dtype))
    names = "states" if example.is_floating_point() else "pictures", "outputs"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(  # the newer exporter needs another package
            _Outputs(model).eval(),
            (example,),
            path,
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes={name: {0: "batch"} for name in names},
            dynamo=False,
        )
