"""What the default agent sees: its surroundings, and where the route goes next."""

from dataclasses import dataclass

import cv2
import gymnasium as gym
import numpy as np

from playalong.datasets.preprocess import FrameFormat, prepare_frames
from playalong.featurizers.control import ControlFeaturizer
from playalong.routes.route import Route

_NEAR = 32  # side of the window around the avatar, in prepared pixels
_TARGETS = 3
_FADE = 0.25


@dataclass(frozen=True)
class Glimpse:
    """One step as the agent sees it, with the little that it remembers."""

    grey: np.ndarray
    afterimage: np.ndarray  # a fading average of earlier frames, against which movers stand out
    position: np.ndarray
    velocity: np.ndarray
    action: int


class View:
    """Builds observations from pixels alone.

    With the control featurizer the picture is a window that follows the avatar, so that what is
    learned in one room serves in the next. Otherwise it is the whole screen, at half size.
    """

    def __init__(self, route: Route, actions: int) -> None:
        size = route.featurizer.frame_format
        self.follows_avatar = isinstance(route.featurizer, ControlFeaturizer)
        self._sides = np.array([size.width, size.height], np.float32)
        self._size = (_NEAR, _NEAR) if self.follows_avatar else (size.width // 2, size.height // 2)
        self._actions = actions
        course = route.course
        ahead = np.minimum(np.arange(len(course) + 1)[:, None] + range(_TARGETS), len(course) - 1)
        self._targets = course.positions[ahead]
        self._flags = np.hstack([np.isin(ahead, list(course.gates)), course.respawns[ahead]])
        # Subtracted from each picture. For a whole screen, that leaves mostly what moves.
        self.usual_picture = np.full(self._size[::-1], 50, np.uint8)
        if not self.follows_avatar and route.frames is not None:
            opening = route.frames[course.frame_numbers[: min(course.first_room, 30)]]
            small = prepare_frames(opening, FrameFormat(*self._size, grey=True))
            self.usual_picture = np.median(small[..., 0], axis=0).astype(np.uint8)
        self.space = gym.spaces.Dict(
            picture=gym.spaces.Box(0, 255, (2, *self._size[::-1]), np.uint8),
            position=gym.spaces.Box(0, 1, (2,), np.float32),
            hints=gym.spaces.Box(-2, 2, (2 + 4 * _TARGETS + actions,), np.float32),
            checkpoint=gym.spaces.Box(0, len(course), (1,), np.float32),
        )

    def glimpse(
        self, grey: np.ndarray, position: np.ndarray, action: int, before: Glimpse | None
    ) -> Glimpse:
        if np.isnan(position[0]):
            position = self._sides / 2 if before is None else before.position
        if before is None:
            return Glimpse(grey, grey, position, np.zeros(2), action)
        afterimage = cv2.addWeighted(before.afterimage, 1 - _FADE, before.grey, _FADE, 0)
        return Glimpse(grey, afterimage, position, position - before.position, action)

    def observe(self, now: list[Glimpse], cursors: list[int]) -> dict[str, np.ndarray]:
        positions = np.array([glimpse.position for glimpse in now], np.float32)
        velocities = np.array([glimpse.velocity for glimpse in now]) / 2
        offsets = np.nan_to_num(self._targets[cursors] - positions[:, None]) / 8
        actions = np.eye(self._actions)[[glimpse.action for glimpse in now]]
        hints = np.hstack(
            [velocities, offsets.reshape(len(now), -1), self._flags[cursors], actions]
        )
        pictures = [
            [self._picture(grey, glimpse.position) for grey in (glimpse.grey, glimpse.afterimage)]
            for glimpse in now
        ]
        return {
            "picture": np.array(pictures),
            "position": np.clip(positions / self._sides, 0, 1),
            "hints": np.clip(hints, -2, 2).astype(np.float32),
            "checkpoint": np.array(cursors, np.float32)[:, None],
        }

    def _picture(self, grey: np.ndarray, centre: np.ndarray) -> np.ndarray:
        if self.follows_avatar:
            return cv2.getRectSubPix(grey, self._size, (round(centre[0]), round(centre[1])))
        return cv2.resize(grey, self._size, interpolation=cv2.INTER_AREA)
