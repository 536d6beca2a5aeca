"""What the default agent sees: its surroundings, and where the route goes next."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import gymnasium as gym
import numpy as np

from playalong.agents.cues import Cues, Memory
from playalong.agents.interface import Interface
from playalong.agents.tuning import ObservationSettings, View
from playalong.agents.whole_frames import FrameObserver
from playalong.core.errors import InputError
from playalong.games.states import flat_state
from playalong.rewards.base import Reward
from playalong.routes.progress import NOTHING, Detection, Progress
from playalong.routes.route import Route

# A pixel's history is one byte: the steps since it last changed, plus _DARKENED if it went darker.
_DARKENED, _OLDEST = 128, 127
_AGES, _SIGNS = np.arange(256) % _DARKENED, np.where(np.arange(256) < _DARKENED, 1, -1)
_OLDER = (np.arange(256) + (_AGES < _OLDEST)).astype(np.uint8)
_BRIGHTNESS = np.sqrt(255 * np.arange(256)).astype(np.uint8)  # so that dim things show


class Observer:
    """Builds observations from pixels alone.

    One picture is the scene. The others are of how lately each pixel changed, which shows a dim
    laser as clearly as a bright enemy, and times it. They follow the avatar, or the point that
    the embedding stands for, so that what is learned in one room serves in the next. With
    neither, they are the whole screen.
    """

    def __init__(
        self,
        route: Route,
        actions: gym.Space,
        settings: ObservationSettings = ObservationSettings(),
        cues: Cues = Cues(),
    ) -> None:
        self.cues = cues
        size, course, targets = route.featurizer.frame_format, route.course, settings.targets
        self._settings, self._leap = settings, route.settings.matching.leap
        points = route.featurizer.points(course.embeddings + course.mean)
        self._points = None if points is None else route.featurizer.points
        self._mean = course.mean
        self._follows_avatar = route.avatar is not None or points is not None
        self._sides = np.array([size.width, size.height], np.float32)
        self._is_continuous = isinstance(actions, gym.spaces.Box)
        self._one_hot = np.eye(gym.spaces.flatdim(actions))
        self._folded = 0 if self._follows_avatar else min(settings.embedding, len(course.mean))
        side, (recent, lasting) = settings.side, settings.fades
        views: Sequence[View] = View(side), View(side, recent), View(2 * side, lasting)
        if route.avatar is not None and settings.avatar_views:
            side, views = settings.avatar_side, settings.avatar_views
        self._views = [(view, _levels_of(view)) for view in views]
        self._shape, self._widest = (len(views), side, side), max(view.span for view in views)
        ahead = np.minimum(np.arange(len(course) + 1)[:, None] + range(targets), len(course) - 1)
        self._targets = (course.positions if points is None else points)[ahead]
        self._flags = np.hstack([np.isin(ahead, list(course.gates)), course.respawns[ahead]])
        hints = 3 + 4 * targets + len(self._one_hot) + bool(cues.video_steps)
        self.space = gym.spaces.Dict(
            picture=gym.spaces.Box(0, 255, self._shape, np.uint8),
            position=gym.spaces.Box(0, 1, (2,), np.float32),
            hints=gym.spaces.Box(-2, 2, (hints,), np.float32),
            checkpoint=gym.spaces.Box(0, len(course), (1,), np.float32),
        )
        if self._folded:
            self.space["embedding"] = gym.spaces.Box(-np.inf, np.inf, (self._folded,), np.float32)

    def placed(self, seen: Sequence[Detection]) -> Sequence[Detection]:
        """With the points that their embeddings stand for, which is far quicker in one batch."""
        if self._points is None or not seen:
            return seen
        points: Any = self._points(np.array([each.embedding for each in seen]) + self._mean)
        return [each._replace(x=x, y=y) for each, (x, y) in zip(seen, points.tolist(), strict=True)]

    def remember(
        self, seen: Detection, action: Any = 0, before: Memory | None = None, state: Any = None
    ) -> Memory:
        """`action` is the policy's last choice. An episode's first frame has none before it."""
        _, grey, x, y, _ = self.placed([seen])[0] if math.isnan(seen.x) else seen
        grey, vector = grey.copy(), _fold(seen.embedding, self._folded) if self._folded else None
        if math.isnan(x):
            x, y = (self._sides / 2).tolist() if before is None else before.position
        if before is None or math.dist((x, y), before.position) > self._leap:
            return Memory(grey, np.full_like(grey, _OLDEST), (x, y), (0, 0), action, vector)
        history = cv2.LUT(before.history, _OLDER)
        history[cv2.subtract(grey, before.grey) > self._settings.changed] = 0
        history[cv2.subtract(before.grey, grey) > self._settings.changed] = _DARKENED
        velocity = x - before.position[0], y - before.position[1]
        return Memory(grey, history, (x, y), velocity, action, vector)

    def observe(self, now: Sequence[Memory], progress: Sequence[Progress]) -> dict[str, np.ndarray]:
        shown, settings = int(self.cues.hints), self._settings
        cursors = [shown * each.cursor for each in progress]
        waits = [[shown * each.steps_since_checkpoint] for each in progress]
        positions = np.array([memory.position for memory in now], np.float32)
        offsets = np.nan_to_num(self._targets[cursors] - positions[:, None])
        hints = [
            np.array([memory.velocity for memory in now]) / settings.speed_pixels,
            np.array(waits) / settings.long_wait,
            offsets.reshape(len(now), -1) * (shown / settings.target_pixels),
            self._flags[cursors] * shown,
            np.array([np.resize(memory.action, len(self._one_hot)) for memory in now])
            if self._is_continuous
            else self._one_hot[[memory.action for memory in now]],
            *self.cues.times(progress),
        ]
        pictures = np.empty((len(now), *self._shape), np.uint8)
        for memory, place in zip(now, pictures, strict=True):
            self._draw(memory, place)
        seen = {
            "picture": pictures,
            "position": np.clip(positions / self._sides, 0, 1),
            "hints": np.clip(np.hstack(hints), -2, 2).astype(np.float32),
            "checkpoint": np.array(cursors, np.float32)[:, None],
        }
        if self._folded:
            seen["embedding"] = settings.embedding_gain * np.array(
                [m.vector for m in now], np.float32
            )
        return seen

    def _draw(self, memory: Memory, into: np.ndarray) -> None:
        history, follows = memory.history, self._follows_avatar
        if follows:
            history = _around(history, memory.position, self._widest, _OLDEST)
        for (view, table), place in zip(self._views, into, strict=True):
            picture, rim = history, follows * (self._widest - view.span) // 2
            if view.fade is None:
                picture = memory.grey
                picture = _around(picture, memory.position, view.span, 0) if follows else picture
            elif rim:
                picture = history[rim:-rim, rim:-rim]
            if picture.shape == place.shape:
                cv2.LUT(picture, table, place)
            else:
                cv2.resize(cv2.LUT(picture, table), place.shape, place, 0, 0, cv2.INTER_AREA)


class StateObserver:
    """The game's own state vector, standardised, and any `cues`."""

    _LIMIT = 10  # deviations

    def __init__(
        self, route: Route, statistics: Any, settings: ObservationSettings, cues: Cues
    ) -> None:
        self._mean, self._deviation = np.array(statistics)
        self.cues, self._units = cues, [len(route), settings.long_wait] if cues.hints else []
        shape = (len(self._mean) + len(self._units) + bool(cues.video_steps),)
        self.space = gym.spaces.Dict(state=gym.spaces.Box(-self._LIMIT, self._LIMIT, shape))

    def placed(self, seen: Sequence[Detection]) -> Sequence[Detection]:
        return seen

    def remember(
        self, seen: Detection, action: Any = 0, before: Memory | None = None, state: Any = None
    ) -> Memory:
        state = flat_state(state)
        if state.shape != self._mean.shape:
            raise InputError(
                f"this agent takes a state vector of {len(self._mean)} numbers, and was given "
                f"an observation shaped {np.shape(state)}"
            )
        return Memory(NOTHING.grey, NOTHING.grey, (0, 0), (0, 0), action, np.array(state))

    def observe(self, now: Sequence[Memory], progress: Sequence[Progress]) -> dict[str, np.ndarray]:
        return self.of_states(np.array([memory.vector for memory in now]), progress)

    def of_states(self, states: np.ndarray, progress: Sequence[Progress]) -> dict[str, np.ndarray]:
        states = (states - self._mean) / self._deviation
        if self._units:
            places = np.array([(each.cursor, each.steps_since_checkpoint) for each in progress])
            states = np.hstack([states, places / self._units])
        states = np.hstack([states, *self.cues.times(progress)])
        return {"state": states.clip(-self._LIMIT, self._LIMIT).astype(np.float32)}


AnyObserver = Observer | StateObserver | FrameObserver


def make_observer(
    reward: Reward, actions: gym.Space, interface: Interface, settings: ObservationSettings
) -> AnyObserver:
    cues = Cues.for_reward(reward, settings)
    if interface.state is not None:
        return StateObserver(reward.route, interface.state, settings, cues)
    if settings.whole_frames:
        return FrameObserver(reward.route, settings.whole_frames, cues)
    return Observer(reward.route, actions, settings, cues)


def _levels_of(view: View) -> np.ndarray:
    """A table from grey levels, or from histories, to what is shown."""
    if view.fade is None:
        return _BRIGHTNESS
    return np.round(128 + 127 * (_SIGNS if view.signed else 1) * view.fade**_AGES).astype(np.uint8)


def _fold(vector: np.ndarray, length: int) -> np.ndarray:
    return np.bincount(np.arange(len(vector)) % length, vector)


def _around(picture: np.ndarray, centre: tuple[float, float], side: int, fill: int) -> np.ndarray:
    left, top = round(centre[0]) - side // 2, round(centre[1]) - side // 2
    seen = picture[max(top, 0) : top + side, max(left, 0) : left + side]
    if seen.shape == (side, side):
        return seen
    window = np.full((side, side), fill, np.uint8)
    y, x = max(-top, 0), max(-left, 0)
    window[y : y + seen.shape[0], x : x + seen.shape[1]] = seen
    return window
