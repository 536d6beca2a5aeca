"""The inverse dynamics model: from a few observations around an action, which action it was."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import torch
from safetensors.torch import load, save_file

from playalong.agents.bco.windows import AROUND
from playalong.agents.distilled.student import Network, network_for
from playalong.agents.interface import Interface
from playalong.core.storage import PathLike, atomic_folder, reading, write_description
from playalong.featurizers.base import Featurizer
from playalong.featurizers.loading import load_featurizer
from playalong.featurizers.training.encoders import mixed_precision

KIND = "inverse"
_WEIGHTS_FILE, _READER_FOLDER, _CHUNK = "weights.safetensors", "featurizer", 256


@dataclass
class _Description:
    game: dict[str, Any] | None
    actions: list[int]
    interface: Interface
    steps: int = 0


@dataclass
class InverseModel:
    game: dict[str, Any] | None
    actions: list[int]
    interface: Interface
    reader: Featurizer | None = None
    """What reads a video as states, if the model takes those."""
    steps: int = 0
    """Number of steps of the agent's own play that the model has been trained on."""
    network: Network = field(init=False)

    def __post_init__(self) -> None:
        self.network = network_for(self.interface, self.actions, sees_future=True)

    @torch.no_grad()
    def targets(self, windows: torch.Tensor) -> torch.Tensor:
        """For each window, each action's chance or the mean continuous action."""
        device = next(self.network.parameters()).device
        with mixed_precision(device):
            outputs = self.network.eval()(windows.to(device))
        return outputs if self.network.is_continuous else outputs.softmax(1)

    def targets_in(self, observations: np.ndarray) -> np.ndarray:
        """`targets` for each step of a video that has one observation a step."""
        hold, parts = self.interface.hold, []
        for start in range(0, len(observations) - 1, _CHUNK):
            rows = np.arange(start, min(start + _CHUNK, len(observations) - 1))
            # An action lasts `hold` steps, so the one that is centred on a step labels it.
            times = (rows[:, None] + hold * AROUND - hold // 2).clip(0, len(observations) - 1)
            windows = torch.from_numpy(np.asarray(observations[times])).movedim(1, -1)
            parts.append(self.targets(windows.contiguous()).cpu().numpy())
        return np.concatenate(parts)

    def label(self, observations: np.ndarray) -> list[Any]:
        """The game's likeliest action at each step."""
        targets = self.targets_in(observations)
        choices = targets if self.network.is_continuous else targets.argmax(1)
        return [self.interface.action(choice, self.actions) for choice in choices]

    def save(self, path: PathLike) -> None:
        with atomic_folder(path, KIND) as folder:
            weights = self.network.state_dict().items()
            save_file({n: each.cpu().contiguous() for n, each in weights}, folder / _WEIGHTS_FILE)
            if self.reader is not None:
                self.reader.save(folder / _READER_FOLDER)
            described = _Description(self.game, self.actions, self.interface, self.steps)
            write_description(folder, KIND, asdict(described))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with reading(path, KIND) as saved:
            made = cls(**vars(msgspec.convert(saved, _Description, strict=False)))
            made.network.load_state_dict(load(Path(path, _WEIGHTS_FILE).read_bytes()))
            if made.interface.state is not None:
                made.reader = load_featurizer(Path(path, _READER_FOLDER))
        return made
