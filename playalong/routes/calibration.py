"""Fitting a rule's similarities to the embedding that it is used on."""

from dataclasses import replace

import numpy as np

from playalong.routes.checkpoints import centred
from playalong.routes.rule import Rule

SIMILARITIES = ("moved_on", "threshold")
_MOST_FRAMES = 400


def calibrated(rule: Rule, embeddings: np.ndarray) -> dict[str, float]:
    """New values for those of its similarities that are at their defaults.

    The defaults suit an embedding in which unrelated frames have a cosine of 0. They are moved
    towards 1 by the median cosine between the video's frames.
    """
    sample = embeddings[:: 1 + len(embeddings) // _MOST_FRAMES]
    sample = centred(sample, embeddings.mean(axis=0) * bool(rule.centre))
    sample = sample[sample.any(axis=1)]
    if not len(sample):
        return {}
    # Each place counts once, however long the video stays there.
    alike = sample @ sample.T
    weights = 1 / (alike >= 1 - (1 - alike.mean()) * (1 - Rule.threshold) - 1e-6).sum(axis=1)
    middle = np.quantile(alike, 0.5, weights=np.outer(weights, weights), method="inverted_cdf")
    floor = float(np.clip(middle, 0, 0.999))
    usual = {name: getattr(Rule, name) for name in SIMILARITIES}
    return {
        name: round(floor + (1 - floor) * value, 5)
        for name, value in usual.items()
        if getattr(rule, name) == value and floor
    }


def uncalibrated(rule: Rule, changed: dict[str, float]) -> Rule:
    """With the defaults back, wherever `calibrated`'s values still stand."""
    names = [name for name in SIMILARITIES if getattr(rule, name) == changed.get(name)]
    return replace(rule, **{name: getattr(Rule, name) for name in names})
