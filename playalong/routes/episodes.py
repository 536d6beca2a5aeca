"""Splitting the states that were read from a video into its episodes."""

from itertools import pairwise

import numpy as np

from playalong.featurizers.state.featurizer import StateFeaturizer

# Distances are root mean squares, in the video's spreads.
_JUMP = 2.5  # times the 95th percentile of the moves
_AT_START, _AWAY = 0.25, 1.0
_SHORTEST = 0.3  # of the longest episode. Less is a part of one, or a misreading.


def episodes_in(states: np.ndarray, reader: StateFeaturizer) -> list[np.ndarray]:
    """Each episode's trusted rows. A reset is a jump, or a sudden return to the first state."""
    steps = np.flatnonzero(~np.isnan(states[:, 0]))
    trusted, shown, span = states[steps], reader.shown, 2 * reader.gap
    if len(trusted) <= 4 * span:
        return [trusted]
    seen = trusted[:, : reader.observation_size][:, shown]
    unit = np.maximum(seen.std(axis=0), 3 * reader.statistic("error")[shown] + 1e-9)
    seen = seen / unit / np.sqrt(max(1, shown.sum()))
    # A reading blurs a reset over a pair of frames, and distrusted frames hide real motion.
    moves = (
        np.linalg.norm(seen[span:] - seen[:-span], axis=1) * span / (steps[span:] - steps[:-span])
    )
    away = np.linalg.norm(seen - seen[0], axis=1)
    is_cut = moves > max(_AWAY, _JUMP * np.quantile(moves, 0.95))
    is_cut |= (away[:-span] > _AWAY) & (away[span:] < _AT_START) & (moves > _AWAY / 2)
    edges = [-span, *np.flatnonzero(is_cut), len(trusted)]
    parts = [trusted[before + span : after + 1] for before, after in pairwise(edges)]
    return [part for part in parts if len(part) >= _SHORTEST * max(map(len, parts))]
