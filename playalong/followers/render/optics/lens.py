"""Bringing a clip's frames and the game's screens to one form, in which they can be compared.

That form, a look, is one uint8 image: the luma, and below it the two chroma planes at half size.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from playalong.datasets.registration.placement import Placement
from playalong.followers.render.optics.palette import Palette, colour_pairs


@dataclass
class Lens:
    placement: Placement
    size: tuple[int, int]
    """Width and height of the luma: the game's, or the clip's where that is coarser."""
    grey: bool
    exact: bool
    """Whether the clip has the game's very pixels."""
    chroma_weight: float
    shrinking: int = cv2.INTER_AREA
    blur: int = 1
    first_noise: float = 0.0
    """The largest difference in the frame that it was fitted to."""
    palette: Palette | None = None
    kernel: np.ndarray | None = None
    """For the clip's luma in place of `blur`, where scaling has already blurred it."""
    hidden: np.ndarray | None = None
    """255 wherever the clip crops the look, has a border bleeding into it, or always shows
    something that the game does not."""

    def cut_out(self, frame: np.ndarray) -> np.ndarray:
        """The screen in a frame of the clip, in the clip's colours."""
        box, (width, height) = self.placement, self.size
        across, down = box.width / width, box.height / height
        if (box.x, box.y, across, down) == (0, 0, 1, 1) and frame.shape[1::-1] == self.size:
            return frame
        if max(across, down) >= 3:  # warping does not average
            frame = cv2.blur(frame, (int(across / 3) * 2 + 1, int(down / 3) * 2 + 1))
        matrix = np.array(
            [[across, 0, box.x + across / 2 - 0.5], [0, down, box.y + down / 2 - 0.5]]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            frame, matrix, self.size, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )

    def shrunk(self, screen: np.ndarray) -> np.ndarray:
        if screen.shape[1::-1] == self.size:
            return screen
        return cv2.resize(screen, self.size, interpolation=self.shrinking)

    def of_clip(self, cut_out: np.ndarray) -> np.ndarray:
        return self._look(self.palette(cut_out) if self.palette else cut_out, self.kernel)

    def of_game(self, screen: np.ndarray) -> np.ndarray:
        if self.grey:
            screen = cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY)
        return self._look(self.shrunk(screen), None)

    def difference(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        difference = cv2.absdiff(one, other)
        return difference if self.hidden is None else cv2.subtract(difference, self.hidden)

    def learn(self, cut_out: np.ndarray, screen: np.ndarray) -> None:
        """Refine the palette from a frame and the screen that it is known to show."""
        if self.palette:
            hidden = np.zeros(self.size[::-1]) if self.hidden is None else self.hidden
            self.palette.learn(*colour_pairs(cut_out, screen, hidden[: self.size[1]] == 0))

    def _look(self, picture: np.ndarray, kernel: np.ndarray | None) -> np.ndarray:
        luma = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        if kernel is not None:
            luma = cv2.filter2D(luma, -1, kernel)
        elif self.blur > 1:
            luma = cv2.blur(luma, (self.blur, self.blur))
        if self.grey:
            return luma
        width, height = self.size[0] // 2, self.size[1] // 2
        half = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        _, red, blue = cv2.split(cv2.cvtColor(half, cv2.COLOR_RGB2YCrCb))
        chroma: np.ndarray = np.zeros((height, self.size[0]), np.uint8)
        chroma[:, :width], chroma[:, width : 2 * width] = red, blue
        if not self.exact:
            blurred = cv2.blur(chroma, (self.blur, self.blur))
            chroma = cv2.convertScaleAbs(blurred, alpha=self.chroma_weight)
        return np.concatenate([luma, chroma])


def mismatch(difference: np.ndarray, tolerance: float) -> float:
    """The length of what exceeds the tolerance, in tolerances. Faint, wide noise counts nothing."""
    excess = cv2.subtract(difference, (tolerance,))  # type: ignore[call-overload]
    return math.sqrt(cv2.norm(excess, cv2.NORM_L2SQR)) / tolerance
