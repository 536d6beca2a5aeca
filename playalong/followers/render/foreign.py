"""What another emulator draws differently from the game, or a desktop draws on top of it.

That stays as it is all through the clip, or lies in the game's black border. A sprite that differs
does neither. A score that never changes does, so the verdict must still see marks that were added.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from playalong.demos.judging.samples import Samples
from playalong.followers.render.footage import Picture
from playalong.followers.render.opening import OpeningLooks
from playalong.followers.render.optics.lens import Lens
from playalong.followers.render.optics.registration import hidden_look
from playalong.followers.render.settings import RenderSettings

_SAMPLES = 50
_AROUND = np.ones((7, 13), np.uint8)
_SHIFTS = (-2, -1, 1, 2)  # pixels by which emulators differ in where they put a sprite


@dataclass(frozen=True)
class Foreign:
    hidden: np.ndarray
    """For `Lens.hidden`."""
    excused: np.ndarray
    """A mask of the luma that the verdict passes over: all but the marks that the clip adds."""
    adds_marks: bool
    """New marks in the colour of their row's own, such as the score of a game under way."""


def find_foreign(
    lens: Lens,
    pictures: Iterable[Picture],
    opening: OpeningLooks,
    drawn: np.ndarray,
    settings: RenderSettings,
) -> Foreign:
    """`drawn` is the area inside the game's black border."""
    samples, tolerance, rows = Samples(_SAMPLES), settings.opening_tolerance, slice(lens.size[1])
    for picture in pictures:
        samples.add(picture.frame, picture.look)
    looks = samples.kept()[1]
    usual = np.median(looks, axis=0).astype(np.uint8)
    is_new = opening.never_show(looks[0], tolerance)
    steadiness = (np.abs(looks.astype(np.int16) - usual) <= tolerance).mean(axis=0)
    steady = opening.never_show(usual, tolerance) & is_new & (steadiness >= settings.steady_share)

    border = cv2.resize(1 - drawn.astype(np.uint8), lens.size) > 0
    in_border = is_new[rows] & border
    # Another room may fill more of the border, so all of its row or column goes.
    lines = in_border.any(axis=0) & border.all(axis=0)
    lines = lines | (in_border.any(axis=1) & border.all(axis=1))[:, None]
    outside = hidden_look(lens, ~lines) | (0 if lens.hidden is None else lens.hidden)

    ink = np.abs(usual[rows] - np.median(usual[rows], axis=1, keepdims=True))
    unlike = [opening.never_show(np.roll(usual, shift, 1), tolerance)[rows] for shift in _SHIFTS]
    inside, excused, adds_marks = steady[rows] & (outside[rows] == 0), np.zeros_like(lines), False
    for patch in _patches(inside):
        peak = np.unravel_index((ink * (inside & patch)).argmax(), ink.shape)
        off_colour = min(abs(int(usual[peak]) - level) for level in opening.extremes(int(peak[0])))
        across = patch & (inside & patch).any(axis=1, keepdims=True)
        is_moved = not all(each[across].any() for each in unlike)
        if ink[peak] > tolerance and off_colour <= 2 * tolerance and not is_moved:
            adds_marks = True
        else:
            excused |= patch
    hidden = outside | hidden_look(lens, ~(steady[rows] | excused)) | 255 * steady.astype(np.uint8)
    return Foreign(hidden, (outside[rows] > 0) | excused, adds_marks)


def _patches(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """A mask for each cluster of the pixels, with its surroundings."""
    count, labels = cv2.connectedComponents(cv2.dilate(pixels.astype(np.uint8), _AROUND))
    return (labels == label for label in range(1, count))
