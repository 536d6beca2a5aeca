"""Pictures as text that a page can hold."""

import base64

import cv2
import numpy as np


def png_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def as_rgb(frame: np.ndarray) -> np.ndarray:
    return np.array(np.broadcast_to(np.atleast_3d(frame), (*frame.shape[:2], 3)))


def frame_uri(frame: np.ndarray) -> str:
    return png_uri(cv2.imencode(".png", as_rgb(frame)[..., ::-1])[1].tobytes())
