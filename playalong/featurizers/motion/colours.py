"""The few flat colours that a simulator draws in, and how much of each a pixel holds."""

from itertools import combinations_with_replacement

import numpy as np

_SHIFT = 3  # bits dropped from each channel, so that a table has 32 levels a side
_LEVELS = 256 >> _SHIFT
TABLE_SIZE = _LEVELS**3


def colour_numbers(frames: np.ndarray) -> np.ndarray:
    """Each pixel's place in a table."""
    coarse = (frames >> _SHIFT).astype(np.uint16)
    return (coarse[..., 0] * _LEVELS + coarse[..., 1]) * _LEVELS + coarse[..., 2]


def _table_colours() -> np.ndarray:
    levels = np.linspace(0, 255, _LEVELS, dtype=np.float32)
    return np.stack(np.meshgrid(levels, levels, levels, indexing="ij"), -1).reshape(-1, 3)


def _blends(colours: np.ndarray, palette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each colour as the nearest blend of two of the palette's: their shares, and the error."""
    shares = np.zeros((len(colours), len(palette)), np.float32)
    errors = np.full(len(colours), np.inf)
    for one, other in combinations_with_replacement(range(len(palette)), 2):
        way, offsets = palette[other] - palette[one], colours - palette[one]
        along = np.clip(offsets @ way / max(way @ way, 1), 0, 1)
        error = np.linalg.norm(offsets - along[:, None] * way, axis=1)
        better = error < errors
        errors[better], shares[better] = error[better], 0
        shares[better, other] = along[better]
        shares[better, one] = 1 - along[better]
    return shares, errors


def find_palette(frames: np.ndarray, most: int, tolerance: float) -> np.ndarray:
    """The commonest colours of flat patches, commonest first. None is a blend of earlier ones."""
    numbers = colour_numbers(frames)
    corner = numbers[:, :-1, :-1]
    is_flat = (corner == numbers[:, 1:, :-1]) & (corner == numbers[:, :-1, 1:])
    counts = np.bincount(corner[is_flat], minlength=TABLE_SIZE)
    common = np.argsort(-counts)[: max(1, np.count_nonzero(2 * counts >= len(frames)))]
    colours = _table_colours()[common]
    palette = colours[:1]
    while len(palette) < most and (unexplained := _blends(colours, palette)[1] > tolerance).any():
        palette = np.vstack([palette, colours[unexplained.argmax()]])
    return palette


def share_table(palette: np.ndarray, tolerance: float) -> np.ndarray:
    """(palette, TABLE_SIZE). Edges are blends, which places a thing more finely than a pixel."""
    shares, errors = _blends(_table_colours(), palette)
    return (shares * (errors <= tolerance)[:, None]).T
