"""The reward of the `state` recipe: be near the video's states, and get to where they lead.

    reward = (1 - g) * max_j w_j exp(-k d(s, s_j)) + g * p(s)

`s` is the env's observation, and `s_j` are the states that were read from the videos. `d` is a
root mean square over the dimensions that the picture shows, in the videos' own spreads. `w_j`
rises along a video, so standing at its start earns little, and a gait goes on past its end.
`p` goes from 0 to 1 as some dimensions go from random play's values to the videos'. They are the
objects that the videos move or, with none, whatever tells the videos from random play, such as a
forward speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from playalong.core.errors import InputError
from playalong.core.settings import Settings
from playalong.rewards.base import Reward
from playalong.routes.layouts import Layouts, moved_objects
from playalong.routes.progress import Progress
from playalong.routes.route import Route


@dataclass(frozen=True)
class StatesSettings(Settings):
    sharpness: float = 1.5
    """k in the formula."""
    first_weight: float = 0.1
    """w at a video's start. It is 1 at the end."""
    goal_share: float = 0.5
    """g in the formula, where the videos move an object or differ clearly from random play."""
    clear_effect: float = 2
    """A difference of this many spreads gives half that share."""
    overshoot: float = 0.5
    """p tends to 1 plus this. A regression reads extremes short, so going further must count."""
    least_spread: float = 0.15
    """A dimension's unit is at least this share of its spread in all the simulator's drawings."""
    spacing: float = 0.12
    """The distance between the states that are kept, so that standing still takes no time."""
    last_share: float = 0.1
    """The share of a video that shows its goal. In a gait, all of it does."""
    gait_length: float = 15
    """A video is of a gait if its path is this long."""
    gait_steps: int = 500
    """A gait is practised for at least this many steps, however short the clip."""
    scale: float = 0.05
    """It keeps returns small, which a value function learns sooner."""
    absorbing_steps: float = 100
    """If the env ends a task that has a goal, its last reward is earned this many times more."""
    ending_memory: float = 0.9
    """Where random play ends episodes, that reward is a running mean with this decay."""


class StatesReward(Reward):
    """Nearness to the states that were read from the videos. Keywords change its `settings`."""

    settings: StatesSettings = StatesSettings()
    pays_for_checkpoints = False
    needs_hints = False
    follows_branches = False

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route)
        self.settings = tuned = replace(self.settings, **settings)
        reader, videos = route.reader, route.state_videos()
        if reader is None or not videos:
            raise InputError(
                f"{route.name}: the states reward needs a route that the state featurizer has read"
            )
        self._layouts, self._shown = Layouts(reader, videos), reader.shown
        self._is_object = is_object = moved_objects(reader, videos)[self._shown]
        videos = [video[:, self._shown] for video in self._layouts.videos]
        error = reader.statistic("error")[self._shown]
        least = np.hypot(error, tuned.least_spread * reader.spread[self._shown])
        # Objects count for as much as all the rest, so that an arm cannot earn much by miming.
        shares = 1 / np.where(is_object, is_object.sum(), (~is_object).sum())
        self._unit = np.hypot(np.vstack(videos).std(axis=0), least) / np.sqrt(shares / shares.sum())

        kept = [_spaced(video / self._unit, tuned.spacing) for video in videos]
        paths = [video[at] / self._unit for video, at in zip(videos, kept, strict=True)]
        self._states = np.vstack(paths)
        self._weights = np.concatenate([np.linspace(tuned.first_weight, 1, len(p)) for p in paths])
        lengths = [np.linalg.norm(np.diff(path, axis=0), axis=1).sum() for path in paths]
        self.steps_needed = max(int(at[int(0.9 * (len(at) - 1))]) for at in kept)
        """How long the slowest video takes over nine tenths of its path."""

        self._aimless = reader.statistic("play_mean")[self._shown]
        noise = reader.statistic("play_spread")[self._shown] ** 2 + least**2

        def effects_in(last_share: float) -> tuple[np.ndarray, np.ndarray]:
            """How far the videos' last part is from random play, and that squared, in spreads."""
            ends = np.vstack([video[int((1 - last_share) * len(video)) :] for video in videos])
            gap = np.median(ends, axis=0) - self._aimless
            return np.where(gap == 0, 1e-9, gap), gap**2 / (noise + ends.var(axis=0))

        # A gait has no goal at its end. It is unlike random play throughout, or just outlasts it.
        self._can_fall = can_fall = reader.statistic("play_ends") > 0.5
        is_steady = can_fall or effects_in(1)[1].max(initial=0) > tuned.clear_effect**2
        is_gait = is_steady and np.median(lengths) > tuned.gait_length
        self._gap, effects = effects_in(1 if is_gait else tuned.last_share)
        clarity = effects.max(initial=0)
        self._goal_share = tuned.goal_share * clarity / (clarity + tuned.clear_effect**2)
        if is_object.any():
            effects, self._goal_share = effects * is_object, tuned.goal_share
        self._importance = effects**2 / max((effects**2).sum(), 1e-9)
        if is_gait:
            self.steps_needed = max(self.steps_needed, tuned.gait_steps)
        self._is_absorbed = not (is_gait and can_fall)

    def advance(self, progress: Progress) -> None:
        """`pay` does it, for a whole batch."""

    def pay(self, episodes: Sequence[Progress]) -> list[float]:
        tuned = self.settings
        states = np.array([progress.state for progress in episodes])
        if self._layouts.vary:
            states = states - self._layouts.offset(np.array([p.first_state for p in episodes]))
        states = states[:, self._shown]
        shares = (states - self._aimless) / self._gap
        beyond = (shares - 1).clip(min=0)
        # An object that is moved beyond where it was read to end is no further from the video.
        states = states - beyond * self._gap * self._is_object
        distances = cdist(states / self._unit, self._states)
        nearness = (self._weights * np.exp(-tuned.sharpness * distances)).max(axis=1)
        goal = (shares.clip(0, 1) + beyond / (1 + beyond / tuned.overshoot)) @ self._importance
        values = (1 - self._goal_share) * nearness + self._goal_share * goal
        weights = self._weights[distances.argmin(axis=1)]
        along = (weights - tuned.first_weight) / (1 - tuned.first_weight)
        cursors = np.round(along * len(self.route)).astype(int).tolist()
        # An ending that random play often meets must be like the video's, or a crash would pass for
        # a landing. One that it seldom meets takes skill, whichever pose it comes in.
        endings = nearness if self._can_fall else np.maximum(values, weights)
        for progress, ending, cursor in zip(episodes, endings.tolist(), cursors, strict=True):
            # A crash stops a body as a landing does, but it was not near the video just before.
            before = progress.memory.get("ending_pay", 0.0)
            memory = tuned.ending_memory * self._can_fall
            progress.memory["ending_pay"] = memory * before + (1 - memory) * tuned.scale * ending
            if cursor != progress.cursor:
                progress.move_to(cursor)
        return (tuned.scale * values).tolist()

    def pay_at_end(self, progress: Progress) -> float:
        """Otherwise an agent would put off reaching a flag, since that stops its rewards."""
        is_absorbed = self._is_absorbed and not progress.truncated
        return is_absorbed * self.settings.absorbing_steps * progress.memory.get("ending_pay", 0.0)


def _spaced(video: np.ndarray, spacing: float) -> np.ndarray:
    """The numbers of states that are `spacing` apart. The last is among them."""
    kept = [len(video) - 1]
    for number in reversed(range(len(video))):
        if np.linalg.norm(video[number] - video[kept[-1]]) > spacing:
            kept.append(number)
    return np.array(kept[::-1])
