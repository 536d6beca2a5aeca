"""A video and a game as one video."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from playalong.routes.route import Route

_HEIGHT, _CAPTION = 280, 22
_TAIL = 15  # frames shown past the last checkpoint


def side_by_side(left: np.ndarray, right: np.ndarray, labels: tuple[str, str]) -> np.ndarray:
    """Both at one height, each under its label."""
    panels = []
    for picture, label in zip((left, right), labels, strict=True):
        width = 2 * round(picture.shape[1] * _HEIGHT / picture.shape[0] / 2)
        scaled = cv2.resize(picture, (width, _HEIGHT), interpolation=cv2.INTER_AREA)
        panel = np.full((_HEIGHT + _CAPTION, width + 8, 3), 40, np.uint8)
        panel[_CAPTION:, 4:-4] = scaled.reshape(_HEIGHT, width, -1)
        cv2.putText(panel, label, (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
        panels.append(panel)
    return np.hstack(panels)


def in_step(
    route: Route,
    source: Iterable[np.ndarray],
    time_steps: Iterable[tuple[np.ndarray, float, int]],
    player: str,
) -> Iterator[np.ndarray]:
    """Each screen, score and cursor, beside the video played up to the checkpoint being sought."""
    marks = [0, *route.course.frame_numbers.tolist(), int(route.course.frame_numbers[-1]) + _TAIL]
    marks = [route.source_frame(mark) for mark in marks]

    def timed() -> Iterator[tuple[np.ndarray, float, int]]:
        at = 0.0
        for screen, score, cursor in time_steps:
            behind, ahead = marks[cursor], marks[cursor + 1]
            at = max(at, min(max(at + (ahead - behind) / 3, behind), ahead))
            yield screen, score, round(at)

    return beside(enumerate(source), timed(), player)


def own_frames(route: Route) -> Iterator[tuple[int, np.ndarray]]:
    """A route's small copy of its video, by the video's frame numbers."""
    blank = [np.zeros(route.featurizer.frame_format.shape, np.uint8)]
    for number, frame in enumerate(blank if route.frames is None else route.frames):
        yield route.source_frame(number), frame


def beside(
    video: Iterable[tuple[int, np.ndarray]],
    time_steps: Iterable[tuple[np.ndarray, float, int]],
    player: str,
) -> Iterator[np.ndarray]:
    """Each screen and score, beside the video's frame of that number."""
    frames = iter(video)
    shown, frame = next(frames)
    for screen, score, wanted in time_steps:
        while shown < wanted:
            shown, frame = next(frames, (wanted, frame))
        yield side_by_side(frame, screen, ("video", f"{player}: score {score:,.0f}"))
