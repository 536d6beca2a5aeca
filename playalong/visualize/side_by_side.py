"""Two pictures as one video frame."""

import cv2
import numpy as np

_HEIGHT, _CAPTION = 420, 28


def side_by_side(left: np.ndarray, right: np.ndarray, labels: tuple[str, str]) -> np.ndarray:
    """Both at one height, each under its label."""
    panels = []
    for picture, label in zip((left, right), labels, strict=True):
        width = 2 * round(picture.shape[1] * _HEIGHT / picture.shape[0] / 2)
        scaled = cv2.resize(picture, (width, _HEIGHT), interpolation=cv2.INTER_AREA)
        panel = np.full((_HEIGHT + _CAPTION, width + 8, 3), 40, np.uint8)
        panel[_CAPTION:, 4:-4] = scaled.reshape(_HEIGHT, width, -1)
        cv2.putText(panel, label, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255))
        panels.append(panel)
    return np.hstack(panels)
