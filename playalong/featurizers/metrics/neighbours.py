"""Nearest neighbours by Euclidean distance, in bounded memory."""

import numpy as np

_DISTANCES_AT_ONCE = 2**24


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From each row of `first` to each row of `second`."""
    # Frames share most of their content; left in, it would swamp float32's precision.
    centre = second.mean(0)
    first, second = first - centre, second - centre
    lengths = [np.einsum("ij,ij->i", rows, rows) for rows in (first, second)]
    return np.maximum(lengths[0][:, None] - 2 * first @ second.T + lengths[1], 0)


def nearest(queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """For each query, the index of the closest candidate."""
    rows = max(1, _DISTANCES_AT_ONCE // len(candidates))
    chunks = (queries[start : start + rows] for start in range(0, len(queries), rows))
    return np.concatenate([squared_distances(chunk, candidates).argmin(1) for chunk in chunks])
