"""Finding a simulator's screen. It may hold one shape on a blank, placed at random by each reset,
so it has too few edges to be found by them."""

import cv2
import numpy as np

from playalong.core.frames import FrameFormat, prepare_frame
from playalong.datasets.registration.placement import Placement
from playalong.datasets.registration.settings import PlainSettings
from playalong.games.adapter import Game


def find_plain_screen(picture: np.ndarray, game: Game, tuned: PlainSettings) -> Placement | None:
    """The whole picture, or what a flat border encloses, if that looks like some start."""
    size = FrameFormat(tuned.side, tuned.side)
    starts = [prepare_frame(game.reset(0).picture, size)]
    if _correlation(prepare_frame(picture, size), starts[0]) < tuned.same:
        starts += [prepare_frame(game.reset(seed).picture, size) for seed in range(1, tuned.seeds)]
    inside = np.abs(picture.astype(int) - picture[0, 0]).max(axis=2) > tuned.border
    rows, columns = (np.flatnonzero(inside.mean(axis) > tuned.filled) for axis in (1, 0))
    boxes = [(0, 0, picture.shape[1], picture.shape[0])]
    if len(rows) and len(columns):
        boxes.append((columns[0], rows[0], np.ptp(columns) + 1, np.ptp(rows) + 1))
    best, least = None, tuned.alike
    for x, y, width, height in np.array(boxes).tolist():
        seen = prepare_frame(picture[y : y + height, x : x + width], size)
        errors = [cv2.absdiff(seen, start).mean() for start in starts]
        alike = max(_correlation(seen, start) for start in starts)
        if min(errors) < least and alike > tuned.related:
            best, least = Placement(x, y, width, height, alike), min(errors)
    return best


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    with np.errstate(invalid="ignore"):
        return float(np.nan_to_num(np.corrcoef(first.ravel(), second.ravel())[0, 1]))
