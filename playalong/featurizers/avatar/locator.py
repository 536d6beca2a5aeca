"""Finding the avatar quickly: in a small window where it last was, and only then anywhere."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playalong.featurizers.avatar.protocol import LIKELY_SCORE, SURE_SCORE, Hint
from playalong.featurizers.avatar.settings import LocatorSettings
from playalong.featurizers.avatar.task import STRIDE
from playalong.featurizers.compiled import CompiledConvolutions

_NOWHERE = (math.nan, math.nan, math.nan)
PIXEL_SCALE = 1 / 64
_RIM = 2  # cells at a window's edge, which see too little to be believed
_MOST_REMEMBERED = 50_000  # about 15 MB


# The cells between part of a frame and the frame's left, top, right and bottom.
_Margins = tuple[int, int, int, int]
_Patch = tuple[np.ndarray, float, _Margins]  # with its pixels and their scale


class _Peak(NamedTuple):
    x: float
    y: float
    score: float
    cut_off: bool  # a better one may lie just outside the patch


_NO_PEAK = _Peak(math.nan, math.nan, -math.inf, False)


def pixel_scales(frames: np.ndarray) -> np.ndarray:
    """Grey frames are negated, so that a white enemy in a colour frame is not a grey avatar."""
    if frames.shape[3] == 1:
        return np.full(len(frames), -PIXEL_SCALE, np.float32)
    coloured = (frames[:, ::2, ::2, 0] != frames[:, ::2, ::2, -1]).any(axis=(1, 2))
    return np.where(coloured, np.float32(PIXEL_SCALE), np.float32(-PIXEL_SCALE))


class Locator:
    """A window spans `reach` cells each way, and a rim.

    Games show the very same pixels again and again, so recent answers are remembered.
    """

    def __init__(
        self, detector: CompiledConvolutions, reach: int, tuned: LocatorSettings = LocatorSettings()
    ) -> None:
        self._nearness_bonus, self._worth_chasing = (
            tuned.nearness_bonus,
            LIKELY_SCORE - tuned.rim_discount,
        )
        self.detector, self._side = detector, 2 * (reach + _RIM) + 1
        self._known: dict[int, _Peak] = {}

    def locate(self, frames: np.ndarray, near: Sequence[Hint | None]) -> np.ndarray:
        """The avatar's x, y and score in each frame, or NaN."""
        scales = pixel_scales(frames).tolist()
        guesses = {row: hint[:2] for row, hint in enumerate(near) if hint}
        found = [_NO_PEAK] * len(frames)
        enough = [hint.enough if hint else math.inf for hint in near]
        for _ in range(2):
            windows = [self._window(frames[row], scales[row], *xy) for row, xy in guesses.items()]
            rows, guesses = guesses, {}
            for row, peak in zip(rows, self._peaks(windows), strict=True):
                if not peak.cut_off:
                    found[row] = peak
                elif peak.score > self._worth_chasing:
                    guesses[row] = peak[:2]
                    if enough[row] >= LIKELY_SCORE:  # so far off, it may be something else
                        enough[row] = max(enough[row], SURE_SCORE)
        unsure = [row for row, peak in enumerate(found) if peak.score < enough[row]]
        wholes = [(frames[row], scales[row], (0, 0, 0, 0)) for row in unsure]
        for row, peak in zip(unsure, self._peaks(wholes), strict=True):
            # When the avatar is gone, something else is always the most like it.
            if not near[row] or peak.score > max(found[row].score, 0) + self._nearness_bonus:
                found[row] = peak
        return np.array([peak[:3] if peak.score > 0 else _NOWHERE for peak in found]).reshape(-1, 3)

    def _window(self, frame: np.ndarray, scale: float, x: float, y: float) -> _Patch:
        height, width, _ = frame.shape
        side = self._side
        spare_x, spare_y = max(0, width // STRIDE - side), max(0, height // STRIDE - side)
        left = min(max(int(x) // STRIDE - side // 2, 0), spare_x)
        top = min(max(int(y) // STRIDE - side // 2, 0), spare_y)
        right, bottom = spare_x - left, spare_y - top
        pixels = frame[
            top * STRIDE : height - bottom * STRIDE, left * STRIDE : width - right * STRIDE
        ]
        return pixels, scale, (left, top, right, bottom)

    def _peaks(self, patches: list[_Patch]) -> list[_Peak]:
        """The patches must be of one size."""
        if not patches:
            return []
        if len(self._known) > _MOST_REMEMBERED:
            self._known = {}
        known = self._known
        keys = [hash((pixels.tobytes(), scale, margins)) for pixels, scale, margins in patches]
        if new := {
            key: patch for key, patch in zip(keys, patches, strict=True) if key not in known
        }:
            pixels, scales, margins = zip(*new.values(), strict=True)
            maps = self.detector(np.array(pixels), np.array(scales, np.float32))
            known.update(zip(new, map(_best_peak, maps, margins), strict=True))
        return [known[key] for key in keys]


def _best_peak(scores: np.ndarray, margins: _Margins) -> _Peak:
    # Where a patch meets the frame's edge, it sees all that there is and needs no rim.
    left, top, right, bottom = margins
    x0, x1 = _RIM * (left > 0), scores.shape[1] - _RIM * (right > 0)
    y0, y1 = _RIM * (top > 0), scores.shape[0] - _RIM * (bottom > 0)
    down, across = divmod(int(scores[y0:y1, x0:x1].argmax()), x1 - x0)
    across, down = across + x0, down + y0
    cut_off = (
        (left > 0 and across == x0)
        or (top > 0 and down == y0)
        or (right > 0 and across == x1 - 1)
        or (bottom > 0 and down == y1 - 1)
    )
    x, y, score = _refine(scores, across, down)
    return _Peak((left + x) * STRIDE, (top + y) * STRIDE, score, cut_off)


def _refine(scores: np.ndarray, across: int, down: int) -> tuple[float, float, float]:
    """A peak's centre in cells and total score. As `find_peaks`, whose arrays are slow for one."""
    left, top = max(across - 1, 0), max(down - 1, 0)
    best, total, x, y = scores.item(down, across), 0.0, 0.0, 0.0
    for row, line in enumerate(scores[top : down + 2, left : across + 2].tolist(), top):
        for column, score in enumerate(line, left):
            weight = math.exp(score - best)
            total, x, y = total + weight, x + weight * column, y + weight * row
    return x / total + 0.5, y / total + 0.5, best + math.log(total)
