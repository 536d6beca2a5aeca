"""The embedding of ORCA and TemporalOT: the last feature maps of a frozen ResNet-50."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from playalong.core.frames import FrameFormat
from playalong.featurizers.fixed import FixedFeaturizer
from playalong.featurizers.pretrained import fetch_weights, standardised, transformers_for
from playalong.featurizers.training.encoders import mixed_precision

_FEATURES = 2048 * 7 * 7


class ResNet50Featurizer(FixedFeaturizer):
    """`fit` fetches `microsoft/resnet-50`, and saving stores it.

    The maps have 100,352 numbers, so a long video's would not fit in memory. Each is added, with a
    random sign, to one of 4,096. That count sketch changes a cosine distance by about 2%.
    """

    method = "resnet50"
    frame_format = FrameFormat(224, 224)
    feature_vector_size = 4096
    wants_centring = False

    def __init__(self) -> None:
        super().__init__()
        library = transformers_for(self.method, "resnet")
        self._backbone = library.ResNetModel(library.ResNetConfig())
        self.network = nn.ModuleDict({"backbone": self._backbone})
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        rng = np.random.default_rng(0)
        buckets, signs = rng.permutation(_FEATURES), rng.choice([-1, 1], _FEATURES)
        self.network.register_buffer("buckets", torch.tensor(buckets % self.feature_vector_size))
        self.network.register_buffer("signs", torch.tensor(signs).float())

    def settings(self) -> dict[str, Any]:
        return {}

    def _set_weights(self) -> None:
        fetch_weights(self._backbone, "microsoft/resnet-50")

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        with mixed_precision(self.device):
            maps = self._backbone(standardised(stacks, self.device)).last_hidden_state
        signed = maps.flatten(1).float() * self.network.get_buffer("signs")
        sketch = signed.new_zeros(len(signed), self.feature_vector_size)
        return functional.normalize(sketch.index_add(1, self.network.get_buffer("buckets"), signed))
