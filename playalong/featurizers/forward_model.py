"""An embedding from which the next frame's embedding can be predicted."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from playalong.featurizers.base import Task
from playalong.featurizers.heat_mapped import HeatMapFeaturizer, HeatMapTuning
from playalong.featurizers.training.footage import Span
from playalong.featurizers.training.losses import (
    TEMPERATURE,
    contrastive_loss,
    each_contrastive_loss,
)
from playalong.featurizers.training.validation import Scalars, VideoTask

_SHORTEST_VIDEO = 8


@dataclass(frozen=True)
class ForwardTuning(HeatMapTuning):
    default_steps: int = 1000
    """About a minute and a half."""
    pairs: int = 48
    """A batch, which is also the number of choices for the next frame."""
    hidden: int = 256
    """The predictor's width: as the usual embedding's."""
    temperature: float = TEMPERATURE
    """Soft enough that near places stay similar."""


class ForwardModelFeaturizer(HeatMapFeaturizer):
    """Trains an encoder together with a model that predicts the next frame's embedding.

    Scored by distance, a constant embedding would predict perfectly. Here the prediction must
    pick the true next frame out of a batch, which a constant embedding does no better than chance.
    With `focus`, it embeds only the thing that goes furthest.
    """

    method = "forward"
    tuning: ForwardTuning = ForwardTuning()

    def __init__(self, feature_vector_size: int = 256, *, focus: bool = True) -> None:
        super().__init__(feature_vector_size)
        self.focus = focus
        size, hidden = feature_vector_size, self.tuning.hidden
        self._change = nn.Sequential(nn.Linear(size, hidden), nn.ReLU(), nn.Linear(hidden, size))
        self.network["change"] = self._change

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "focus": self.focus}

    def _task(self, videos: list[Any], env: gym.Env | None, rng: np.random.Generator) -> Task:
        if not self.steps_trained:
            self._encoder.set_focus(self.focus)
        return VideoTask(self, videos, _SHORTEST_VIDEO, self._loss)

    def _loss(self, span: Span, rng: np.random.Generator) -> Scalars:
        if self._encoder.is_focused:
            return self._focused_loss(span, rng)
        now = self._moments(span, rng)
        current, following = self._embed_for_training(span, np.r_[now, now + 1], rng).chunk(2)
        predicted = functional.normalize(current + self._change(current))
        return {"loss": contrastive_loss(predicted, following, None, self.tuning.temperature)}

    def _focused_loss(self, span: Span, rng: np.random.Generator) -> Scalars:
        """The prediction loss, computed for each heat map alone."""
        span = span.window(self.tuning.heat_maps.focus.window, rng)
        now = self._moments(span, rng)
        stacks = span.batch(np.r_[now, now + 1], self.frame_format, 1)
        _, outputs, losses = self._encoder.each(stacks, *self._augmented(stacks, rng), len(now))
        current, following = outputs.chunk(2)
        length = current.norm(dim=2, keepdim=True)
        predicted = length * functional.normalize(current + self._change(current), dim=2)
        losses["next"] = each_contrastive_loss(predicted, following, None, self.tuning.temperature)
        return {"loss": torch.stack(list(losses.values())).sum(), **losses}

    def _moments(self, span: Span, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(len(span) - 1, min(self.tuning.pairs, len(span) - 1), replace=False)
