"""How much a right picture may differ from the clip's."""

from collections import deque

import cv2
import numpy as np

from playalong.followers.render.optics.lens import Lens
from playalong.followers.render.settings import RenderSettings

_FIRST_WEIGHT = 8  # pictures that the first guess counts for
_AROUND = np.ones((13, 13), np.uint8)  # about a sprite


class Noise:
    """Follows the largest difference in recent pictures."""

    def __init__(self, lens: Lens, settings: RenderSettings) -> None:
        self._exact = lens.exact
        self._settings = settings
        first = min(max(lens.first_noise, settings.first_tolerance), settings.most_tolerance)
        self._peaks = deque([first] * _FIRST_WEIGHT, settings.noise_pictures)
        self.tolerance = settings.exact_tolerance if lens.exact else first

    def add(self, difference: np.ndarray) -> None:
        if self._exact:
            return
        settings, peak = self._settings, cv2.minMaxLoc(difference)[1]
        if peak > (limit := settings.outlier * self.tolerance):
            # An error must not come to pass for noise. Real noise shows elsewhere too.
            errors = cv2.dilate(
                cv2.threshold(difference, limit, 255, cv2.THRESH_BINARY)[1], _AROUND
            )
            peak = max(self.tolerance, cv2.minMaxLoc(cv2.subtract(difference, errors))[1])
        self._peaks.append(peak)
        usual = sorted(self._peaks)[int(settings.noise_quantile * (len(self._peaks) - 1))]
        self.tolerance = min(max(usual, settings.least_tolerance), settings.most_tolerance)
