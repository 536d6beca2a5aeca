"""TimeRewarder's model of the signed time between two frames (Liu et al. 2025, arXiv 2509.26627).

The time is a fraction of the video, from -1 to 1. It is classified into bins, with a two-hot
target, and short gaps count for more than long ones.
"""

import torch

from playalong.featurizers.fine_tuned import FineTunedFeaturizer

BINS = 20  # as in the paper
_USUAL_GAP = 0.25  # of a video: a pair that is this far apart has 1/e of the weight


def two_hot_losses(logits: torch.Tensor, gaps: torch.Tensor) -> torch.Tensor:
    """The cross-entropy of each gap, which is shared between the two bins on either side of it."""
    bins = torch.linspace(-1, 1, logits.shape[-1], device=logits.device)
    targets = (1 - (gaps[..., None] - bins).abs() / (bins[1] - bins[0])).clamp(min=0)
    return -(targets * logits.log_softmax(-1)).sum(-1)


def expected_gaps(logits: torch.Tensor) -> torch.Tensor:
    return logits.softmax(-1) @ torch.linspace(-1, 1, logits.shape[-1], device=logits.device)


class TimeRewarderFeaturizer(FineTunedFeaturizer):
    """The embedding that the `progress` reward was published with, on a smaller backbone.

    The paper fine-tunes CLIP's ViT-B, which a CPU cannot. One linear layer then takes both frames'
    features. A frame's embedding here is its two terms of that layer: as the first, and as the
    second of a pair.
    """

    method = "timerewarder"
    feature_vector_size = 2 * BINS

    @staticmethod
    def gap_logits(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return first[..., :BINS] + second[..., BINS:]

    def _loss(self, embeddings: torch.Tensor, times: torch.Tensor) -> torch.Tensor:
        gaps = times[:, None] - times[:, :, None]  # of every ordered pair within a video
        losses = two_hot_losses(self.gap_logits(embeddings[:, :, None], embeddings[:, None]), gaps)
        weights = (-gaps.abs() / _USUAL_GAP).exp() * (1 - torch.eye(times.shape[1]).to(gaps))
        return (weights * losses).sum() / weights.sum()
