"""Cycle-consistency: does a trip by nearest neighbours come back to the frame it left?

The arguments map each frame of one video to its nearest frame in another.
"""

import numpy as np


def _returned(ends: np.ndarray, tolerance: int) -> np.ndarray:
    return np.abs(ends - np.arange(len(ends))) <= tolerance


def two_way(there: np.ndarray, back: np.ndarray, tolerance: int = 0) -> float:
    """The share of frames that come back to within `tolerance` frames."""
    return float(_returned(back[there], tolerance).mean())


def three_way(
    maps: dict[tuple[int, int], np.ndarray], videos: tuple[int, int, int], tolerance: int = 0
) -> float:
    """The share of the first video's frames that come back through the others, both ways round."""
    home, one, other = videos
    ways = [maps[b, home][maps[a, b][maps[home, a]]] for a, b in ((one, other), (other, one))]
    return float((_returned(ways[0], tolerance) & _returned(ways[1], tolerance)).mean())
