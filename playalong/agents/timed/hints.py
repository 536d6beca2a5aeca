"""What the policy is shown: the demonstration's next positions and actions, from where it is."""

from collections.abc import Sequence

import gymnasium as gym
import numpy as np

from playalong.agents.timed.settings import HintSettings
from playalong.timing.clock import Clock, Timing

_LAG_COST = 0.02  # avatar sizes a step: enough to prefer the clock's own frame during a wait


class Hints:
    """The actions are those from the agent's own place on the path, which may lag the clock.

    A jump then begins at the demonstration's spot, and a wait there makes up the lost time.
    """

    def __init__(self, clock: Clock, actions: Sequence[int], settings: HintSettings) -> None:
        timetable, self._size = clock.timetable, clock.sight.size
        reference, skip = timetable.reference, timetable.skip
        self._skip, self._unit = skip, settings.fine_unit * self._size
        self._lags = np.arange(settings.lags[0] * skip, settings.lags[1] * skip + 1)
        self._shown = np.ceil(np.array(settings.shown_times) * skip).astype(int)
        self._edges = np.ceil(np.array(settings.action_times) * skip).astype(int)
        # Padded with standing still, so that no time near either end needs a check.
        self._pad = pad = 2 * int(np.abs([*self._lags, *self._shown, *self._edges, skip]).max())
        self._path = np.pad(reference.path, ((pad, pad), (0, 0)), "edge").astype(np.float32)
        # An agent that comes late to the game's finishing line must go on, and cross it.
        after = reference.actions[-1] if reference.ends_game else timetable.idle
        pressed = np.pad(reference.actions, (pad, pad + 1), constant_values=(timetable.idle, after))
        self._one_hot = np.eye(len(actions), dtype=np.float32)
        self._choices = {action: choice for choice, action in enumerate(actions)}
        self._idle = self._one_hot[actions.index(timetable.idle)]
        self._counts = np.cumsum(
            np.insert(pressed[:, None] == actions, 0, 0, axis=0), 0, np.float32
        )
        self._screen = reference.positions.max() + 1
        self.space = gym.spaces.Dict(
            hints=gym.spaces.Box(-np.inf, np.inf, (2 * len(self._shown) + 12 + len(actions),)),
            actions=gym.spaces.Box(0, 1, (len(self._edges), len(actions))),
            time=gym.spaces.Box(-1, len(reference) / skip, (1,)),
            forced=gym.spaces.Box(-1, len(actions), (1,)),
        )

    def observe(
        self, episodes: Sequence[Timing], forced: Sequence[int | None]
    ) -> dict[str, np.ndarray]:
        """`forced` has, for each episode, any choice that the policy must make."""
        count, path, pad = len(episodes), self._path, self._pad
        pairs = [(e.place, e.velocity, e.earlier_velocity, e.origin) for e in episodes]
        numbers = [(e.frame + pad, e.is_waiting, e.steps_unseen, e.lost_multiple) for e in episodes]
        place, velocity, earlier_velocity, origin = np.array(pairs, np.float32).swapaxes(0, 1)
        frames, waits, unseen, lost = np.array(numbers).T
        runs = 1 - waits[:, None]  # a clock that waits shows one frame at all times

        near = frames[:, None] + self._lags * runs
        now, before = path[near] - place[:, None], path[near - self._skip * runs] - place[:, None]
        costs = np.abs(now) + np.abs(before + velocity[:, None]) / 2
        best = (costs.sum(axis=2) + _LAG_COST * self._size / self._skip * abs(self._lags)).argmin(1)
        own = near[np.arange(count), best]

        counts = self._counts[
            np.column_stack([own[:, None] + self._edges, frames, frames + self._skip])
        ]
        spans = np.delete(np.diff(counts, axis=1), len(self._edges) - 1, axis=1)
        spans /= np.maximum(spans.sum(axis=2, keepdims=True), 1)
        spans[waits > 0] = self._idle

        offsets = path[frames[:, None] + self._shown * runs] - place[:, None]
        lengths = [offsets.reshape(count, -1), path[own] - place, velocity, earlier_velocity]
        hints = [
            np.arcsinh(np.hstack(lengths) / self._unit),
            (place - origin) / self._screen,
            np.column_stack([(own - frames) / self._skip, waits, unseen > 0, lost > 0]),
            self._one_hot[[self._choices[e.action] for e in episodes]],
        ]
        time = np.where(waits, -1, np.maximum(own - pad, 0) / self._skip)
        return {
            "hints": np.hstack(hints, dtype=np.float32),
            "actions": spans,
            "time": time[:, None].astype(np.float32),
            "forced": np.array([[-1 if each is None else each] for each in forced], np.float32),
        }
