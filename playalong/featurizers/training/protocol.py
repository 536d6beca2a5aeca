"""What the training loop needs of a featurizer, and of its task."""

from typing import Any, ClassVar, Protocol

import numpy as np
import torch

from playalong.core.frames import FrameFormat
from playalong.core.storage import PathLike
from playalong.featurizers.training.settings import Tuning

WEIGHTS_FILE = "weights.safetensors"
OPTIMIZER_FILE = "optimizer.safetensors"
Scalars = dict[str, torch.Tensor]


class Task(Protocol):
    """A method's training data and loss. It may also have `validate`, as `VideoTask` does."""

    def __call__(self, rng: np.random.Generator, share_done: float) -> Scalars:
        """Draw a batch with `rng`; return its "loss" and any other scalars to log."""


class Trainable(Protocol):
    method: ClassVar[str]
    frame_format: FrameFormat
    frame_stack: int
    steps_trained: int
    validation: dict[str, float]

    @property
    def tuning(self) -> Tuning: ...

    @property
    def network(self) -> torch.nn.Module: ...

    @property
    def device(self) -> torch.device: ...

    def description(self) -> dict[str, Any]: ...

    def embed(self, stacks: np.ndarray) -> np.ndarray: ...

    def _untrained_part(self) -> torch.nn.Module: ...

    def _take_weights(self, weights: dict[str, torch.Tensor]) -> None: ...

    def _write(
        self,
        path: PathLike,
        force: bool,
        unfinished: dict[str, Any] | None = None,
        optimizer_state: dict[str, torch.Tensor] | None = None,
    ) -> None: ...
