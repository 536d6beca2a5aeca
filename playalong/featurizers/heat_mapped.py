"""What the methods that train the small encoder on single frames share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from playalong.core.errors import require_positive
from playalong.core.frames import FrameFormat
from playalong.featurizers.base import Featurizer
from playalong.featurizers.training.augment import augment, centre_crop
from playalong.featurizers.training.encoders import (
    SmallEncoder,
    Stacks,
    mixed_precision,
    to_pictures,
)
from playalong.featurizers.training.footage import Span
from playalong.featurizers.training.settings import HeatMapSettings, Tuning

_INITIAL_SIZE, _CROP_SIZE = 84, 80


@dataclass(frozen=True)
class HeatMapTuning(Tuning):
    learning_rate: float = 2e-3
    """As TDC's, whose encoder this is."""
    heat_maps: HeatMapSettings = HeatMapSettings()


class HeatMapFeaturizer(Featurizer):
    tuning: HeatMapTuning = HeatMapTuning()
    frame_format = FrameFormat(_INITIAL_SIZE, _INITIAL_SIZE)
    network: nn.ModuleDict

    def __init__(self, feature_vector_size: int = 256) -> None:
        super().__init__()
        require_positive(feature_vector_size=feature_vector_size)
        self.feature_vector_size = feature_vector_size
        self._encoder = SmallEncoder(3, _CROP_SIZE, feature_vector_size, self.tuning.heat_maps)
        self.network = nn.ModuleDict({"encoder": self._encoder})

    def settings(self) -> dict[str, Any]:
        return {"feature_vector_size": self.feature_vector_size}

    def points(self, embeddings: np.ndarray) -> np.ndarray | None:
        return self._encoder.points(embeddings, (_INITIAL_SIZE - _CROP_SIZE) // 2)

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        return functional.normalize(self._encoder.infer(centre_crop(stacks, _CROP_SIZE)))

    def _take_weights(self, weights: dict[str, torch.Tensor]) -> None:
        self._encoder.set_focus("encoder.merits" in weights)
        super()._take_weights(weights)

    def _augmented(self, stacks: Stacks, rng: np.random.Generator) -> tuple[Stacks, np.ndarray]:
        return augment(stacks, _CROP_SIZE, rng, self.tuning.augmentation)

    def _embed_for_training(
        self, span: Span, indices: np.ndarray, rng: np.random.Generator
    ) -> torch.Tensor:
        stacks, shifts = self._augmented(span.batch(indices, self.frame_format, 1), rng)
        with mixed_precision(self.device):
            outputs = self._encoder(to_pictures(stacks, self.device), shifts)
        return functional.normalize(outputs.float())
