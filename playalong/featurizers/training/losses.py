"""Losses that several methods share."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

# The paper's classes of distance in time, as (nearest, furthest) in frames.
GAP_CLASSES = np.array([(0, 0), (1, 1), (2, 2), (3, 4), (5, 20), (21, 200)])
SHORTEST_VIDEO = int(GAP_CLASSES[-1, 0]) + 1
TEMPERATURE = 0.15  # a default, which a method's tuning holds


class GapClassifier(nn.Sequential):
    """Tells the class of two moments' distance in time from their embeddings' product."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__(nn.Linear(size, hidden), nn.ReLU(), nn.Linear(hidden, len(GAP_CLASSES)))
        self.hidden = hidden

    def loss_and_accuracy(
        self, first: torch.Tensor, second: torch.Tensor, classes: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        # The product of two unit vectors has tiny elements; unscaled, learning starts slowly.
        logits = self(first * second * first.shape[1]).float()
        truth = torch.as_tensor(classes, device=logits.device)
        return functional.cross_entropy(logits, truth), (logits.argmax(1) == truth).float().mean()


def contrastive_loss(
    first: torch.Tensor,
    second: torch.Tensor,
    ignored: np.ndarray | None = None,
    temperature: float = TEMPERATURE,
) -> torch.Tensor:
    """InfoNCE on unit vectors: each row must pick its own partner, among pairs not `ignored`."""
    logits = (first @ second.T).float() / temperature
    if ignored is not None:
        mask = torch.as_tensor(ignored & ~np.eye(len(first), dtype=bool), device=logits.device)
        logits = logits.masked_fill(mask, -torch.inf)
    partners = torch.arange(len(first), device=logits.device)
    both_ways = (functional.cross_entropy(way, partners) for way in (logits, logits.T))
    return torch.stack(list(both_ways)).mean()


def each_contrastive_loss(
    first: torch.Tensor, second: torch.Tensor, ignored: np.ndarray | None, temperature: float
) -> torch.Tensor:
    """Its mean over heat maps, on (batch, maps, size)."""
    pairs = zip(first.unbind(1), second.unbind(1), strict=True)
    return torch.stack([contrastive_loss(*pair, ignored, temperature) for pair in pairs]).mean()


def sample_and_divergence(time_steps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """From rows of means then log-variances: a sample, and each element's KL from N(0, 1)."""
    mean, log_variance = time_steps.float().chunk(2, dim=1)
    log_variance = log_variance.clamp(-12, 6)
    sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
    return sample, (mean**2 + log_variance.exp() - 1 - log_variance) / 2
