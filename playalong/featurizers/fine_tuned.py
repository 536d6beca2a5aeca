"""What the methods that fine-tune an ImageNet ResNet-18 share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from playalong.core.frames import FrameFormat
from playalong.featurizers.base import Featurizer, Task
from playalong.featurizers.pretrained import fetch_weights, standardised, transformers_for
from playalong.featurizers.training.augment import augment, centre_crop
from playalong.featurizers.training.encoders import Stacks, mixed_precision
from playalong.featurizers.training.footage import Span, split
from playalong.featurizers.training.settings import Tuning, ValidationSettings
from playalong.featurizers.training.validation import Scalars, VideoTask

_INITIAL_SIZE, _CROP_SIZE, _SHORTEST_VIDEO = 120, 112, 8
_WIDTHS = [64, 128, 256, 512]


@dataclass(frozen=True)
class FineTuning(Tuning):
    default_steps: int = 400
    """About four minutes of one core. XIRL takes ten times as many."""
    learning_rate: float = 2e-4
    """More than the papers', for those few steps."""
    videos: int = 4
    """Videos in a batch, and `frames` from each, as in XIRL's code."""
    frames: int = 15
    validation: ValidationSettings = ValidationSettings(share=0, least_rank=0)
    """A video's end shows the goal, so it is not held out. A task's progress may well be a line."""


class FineTunedFeaturizer(Featurizer):
    """`microsoft/resnet-18`, pooled, and one linear layer. Its embeddings are not normalised."""

    tuning: FineTuning = FineTuning()
    frame_format = FrameFormat(_INITIAL_SIZE, _INITIAL_SIZE)

    def __init__(self) -> None:
        super().__init__()
        library = transformers_for(self.method, "resnet")
        config = library.ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=_WIDTHS)
        self._backbone = library.ResNetModel(config)
        self._head = nn.Linear(_WIDTHS[-1], self.feature_vector_size)
        self.network = nn.ModuleDict({"backbone": self._backbone, "head": self._head})
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def settings(self) -> dict[str, Any]:
        return {}

    @abstractmethod
    def _loss(self, embeddings: torch.Tensor, times: torch.Tensor) -> torch.Tensor:
        """From (videos, frames, size), and each frame's time as a fraction of its video."""

    def _untrained_part(self) -> nn.Module:
        return self._head

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        return self._encode(centre_crop(stacks, _CROP_SIZE))

    def _encode(self, stacks: Stacks) -> torch.Tensor:
        with mixed_precision(self.device):
            maps = self._backbone(standardised(stacks, self.device)).last_hidden_state
        return self._head(maps.float().mean((2, 3)))

    def _task(self, videos: list[Any], env: gym.Env | None, rng: np.random.Generator) -> Task:
        tuned = self.tuning
        spans, _ = split(videos, _SHORTEST_VIDEO, self.method, tuned.validation.share)
        if not self.steps_trained:
            fetch_weights(self._backbone, "microsoft/resnet-18")

        def loss(_: Span, rng: np.random.Generator) -> Scalars:
            # With too few videos, one is drawn again, in other colours.
            chosen = [spans[at] for at in np.resize(rng.permutation(len(spans)), tuned.videos)]
            drawn = [(span, rng.integers(len(span), size=tuned.frames)) for span in chosen]
            stacks = np.vstack([span.stacks(at, self.frame_format, 1) for span, at in drawn])
            embeddings = self._encode(augment(stacks, _CROP_SIZE, rng, tuned.augmentation)[0])
            times = embeddings.new_tensor(np.array([at / (len(span) - 1) for span, at in drawn]))
            return {"loss": self._loss(embeddings.unflatten(0, times.shape), times)}

        return VideoTask(self, videos, _SHORTEST_VIDEO, loss)
