"""A distilled agent's folder."""

import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors.torch import load, save_file
from stable_baselines3 import PPO
from torch import nn

from playalong.agents.agent import Agent
from playalong.agents.distilled.dagger import DistilSettings
from playalong.agents.distilled.stacks import SPACE, Stacks
from playalong.agents.distilled.student import stock_model
from playalong.agents.interface import Interface
from playalong.agents.models import saved_tensors, take_tensors
from playalong.agents.run import AGENT_FILE
from playalong.core.storage import PathLike, atomic_folder, reading, write_description
from playalong.games.adapter import Game

KIND, STOCK_FILE, ONNX_FILE = "distilled", "policy.zip", "policy.onnx"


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

    @classmethod
    def load(cls, path: PathLike) -> "Distilled":
        with reading(path, KIND) as saved:
            return msgspec.convert(saved, cls, strict=False)

    def save(self, path: PathLike, model: PPO, force: bool) -> None:
        with atomic_folder(path, KIND, force) as folder:
            save_file(saved_tensors(model, with_optimizer=False), folder / AGENT_FILE)
            model.save(folder / STOCK_FILE)
            _write_onnx(model, folder / ONNX_FILE)
            write_description(folder, KIND, asdict(self))

    def agent(self, path: PathLike, actions: list[int], greedy: bool, game: Game | None) -> Agent:
        model = stock_model(self.interface.space(actions))
        with reading(path, KIND):
            take_tensors(model, load(Path(path, AGENT_FILE).read_bytes()))
        return Agent(model.policy, Stacks(), actions, greedy, game, self.interface)


class _Outputs(nn.Module):
    def __init__(self, model: PPO) -> None:
        super().__init__()
        self.layers = nn.Sequential(model.policy.features_extractor, model.policy.action_net)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.layers(pictures.float() / 255)


def _write_onnx(model: PPO, path: Path) -> None:
    names, example = ("pictures", "outputs"), torch.zeros(1, *SPACE.shape, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(  # the newer exporter needs another package
            _Outputs(model).eval(),
            (example,),
            path,
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes={name: {0: "batch"} for name in names},
            dynamo=False,
        )
