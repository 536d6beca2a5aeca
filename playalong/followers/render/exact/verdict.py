"""Judging a run by its own pictures, in a plain replay that owes nothing to the search."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from playalong.demos.judging.verdict import FRAME_BY_FRAME, Parting, Verdict
from playalong.followers.render.footage import Picture
from playalong.followers.render.optics.camera import pooled
from playalong.followers.render.optics.lens import Lens, mismatch
from playalong.followers.render.optics.noise import Noise
from playalong.followers.render.settings import RenderSettings
from playalong.games.emulator import Emulator


def replay(emulator: Emulator, parts: Iterable[bytes], pooling: str) -> Iterator[np.ndarray]:
    """The camera's view after each part."""
    emulator.reset()
    earlier = screen = emulator.screen()
    for part in parts:
        for left, action in zip(range(len(part), 0, -1), part, strict=True):
            emulator.step(action)
            if left <= (1 if pooling == "none" else 2):
                earlier, screen = screen, emulator.screen()
        yield pooled(pooling, earlier, screen)


class _Comparison:
    """Lets a codec's worst moments pass, but no difference that stays, such as a wrong score."""

    def __init__(self, lens: Lens, settings: RenderSettings) -> None:
        self._lens, self._settings = lens, settings
        self._noise = Noise(lens, settings)
        self._ages: np.ndarray | int = 0

    def fault(self, screen: np.ndarray, picture: Picture) -> str | None:
        lens, settings, tolerance = self._lens, self._settings, self._noise.tolerance
        difference = lens.difference(lens.of_game(screen), picture.look)
        self._noise.add(difference)
        if (miss := mismatch(difference, tolerance)) <= settings.lasting_mismatch:
            self._ages = 0
            return None
        self._ages = np.where(difference > tolerance, self._ages + 1, 0)
        if miss <= settings.shown_mismatch:
            difference = difference * (self._ages >= settings.lasting_pictures)
            if mismatch(difference, tolerance) <= settings.lasting_mismatch:
                return None
        (width, height), (x, y) = lens.size, cv2.minMaxLoc(difference)[3]
        if y >= height:  # in a chroma plane
            x, y = 2 * (x % (width // 2)), 2 * (y - height)
        return f"the pictures differ, most at {x / width:.0%} across and {y / height:.0%} down"


def judge(
    emulator: Emulator,
    parts: Iterable[bytes],
    pictures: Iterable[Picture],
    pooling: str,
    lens: Lens,
    settings: RenderSettings,
) -> tuple[Verdict, int]:
    """`parts` are the frames played before each picture. Also counts those up to its last match."""
    comparison, screens = _Comparison(lens, settings), replay(emulator, parts, pooling)
    total = shown = kept = 0
    first_fault = last_fault = None  # the last is where they part for good
    screen = emulator.screen()
    for total, picture in enumerate(pictures, 1):
        fault: str | None = "the run ends"
        if (following := next(screens, None)) is not None:
            earlier, screen = screen, following
            fault = comparison.fault(screen, picture)
            if fault and total == 1 and pooling != "none":
                fault = comparison.fault(emulator.screen(), picture)  # a reset's is not pooled
            elif fault and total > 1 and not last_fault and emulator.game_over():
                # A wrapper whose step is cut short by the game's end shows its last picture again.
                fault = fault if comparison.fault(earlier, picture) else None
        if fault and not last_fault:
            fault = "the game is over" if emulator.game_over() else fault
            place = f"frame {picture.frame:,} ({picture.seconds:.1f} s), where {fault}"
            last_fault = place, Parting(picture.frame, picture.cut_out, screen)
            first_fault = first_fault or last_fault
        elif not fault:
            shown, kept, last_fault = shown + 1, total, None
            if total % settings.palette_pictures == 0:
                lens.learn(picture.cut_out, screen)
    reason = f"Frame by frame, the replay shows {shown:,} of the clip's {total:,} pictures"
    if last_fault:
        reason, parting = f"{reason}. They part at {last_fault[0]}.", last_fault[1]
    elif first_fault and shown < settings.reproduced_share * total:
        reason, parting = f"{reason}. They end alike, but part at {first_fault[0]}.", first_fault[1]
    else:
        reason, parting = f"{reason}, to its end.", None
    return Verdict(FRAME_BY_FRAME, shown / total, parting is None, reason, parting), kept
