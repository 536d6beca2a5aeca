"""XIRL's embedding: TCC on a ResNet-18 (Zakka et al. 2021, arXiv 2106.03911)."""

from itertools import permutations

import torch

from playalong.featurizers.fine_tuned import FineTunedFeaturizer
from playalong.featurizers.tcc import cycle_back

_TEMPERATURE = 0.1  # on the mean squared difference, as in the authors' code


class XirlFeaturizer(FineTunedFeaturizer):
    """A frame's soft neighbour in each other video must lead back to the frame's own time.

    It is the embedding that the `goal` reward was published with. Give it many videos of one task.
    """

    method = "xirl"
    feature_vector_size = 32

    def _loss(self, embeddings: torch.Tensor, times: torch.Tensor) -> torch.Tensor:
        temperature = _TEMPERATURE * self.feature_vector_size
        errors = [
            cycle_back(embeddings[home], embeddings[away], temperature) @ times[home] - times[home]
            for home, away in permutations(range(len(times)), 2)
        ]
        return torch.stack(errors).square().mean()
