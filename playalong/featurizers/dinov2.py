"""A frozen, pretrained `facebook/dinov2-small` (the `dinov2` extra)."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from playalong.core.frames import FrameFormat
from playalong.featurizers.fixed import FixedFeaturizer
from playalong.featurizers.pretrained import fetch_weights, standardised, transformers_for

_SIDE = 98  # seven patches


class DinoV2Featurizer(FixedFeaturizer):
    """Embeds by DINOv2's class token. `fit` fetches the weights, and saving stores them."""

    method = "dinov2"
    frame_format = FrameFormat(_SIDE, _SIDE)
    feature_vector_size = 384

    def __init__(self) -> None:
        super().__init__()
        library = transformers_for(self.method, "dinov2")
        config = library.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
        self.network = library.Dinov2Model(config)

    def settings(self) -> dict[str, Any]:
        return {}

    def _set_weights(self) -> None:
        fetch_weights(self.network, "facebook/dinov2-small")

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        return functional.normalize(self.network(standardised(stacks, self.device)).pooler_output)
