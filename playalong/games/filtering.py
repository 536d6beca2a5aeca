"""Passing a video's positions through the simulator's physics, with an ensemble Kalman filter.

Many copies of the simulator take random actions between two pictures. Each is then moved towards
the positions that the next picture shows, and its speeds and actions change with them, as they vary
together in the ensemble (Evensen, 1994). That gives speeds that no picture shows, and says how
likely the video is at this pace. Where the state cannot be set, the nearer copies are duplicated
from snapshots instead, as in a particle filter.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from scipy.special import softmax

from playalong.core.settings import Settings
from playalong.games.action_spaces import bounds
from playalong.games.adapter import Game
from playalong.games.states import flat_state


@dataclass(frozen=True)
class FilterSettings(Settings):
    copies: int = 64
    persistence: float = 0.85
    """The share of an action that is kept for a step. For n steps it is raised to the root of n."""
    action_noise: float = 0.45
    """What is added to it, in halves of the action's range."""
    tail: float = 4
    """The degrees of freedom of a Student's t likelihood, so that one misreading counts little."""
    replays: bool = True
    """Play each stretch again from corrected starts, which halves the error in a gait's speed."""


class Readings(NamedTuple):
    observations: np.ndarray
    """What was read in each picture, shaped (pictures, observation size)."""
    errors: np.ndarray
    """Each dimension's typical error. Those that are not to be used have infinity."""


class Estimate(NamedTuple):
    state: np.ndarray | None
    """The settable state vector, if there is one."""
    surprise: float
    """The negative log-likelihood of the picture's reading, given the earlier ones."""
    misfit: float
    """Its mean squared distance from the copies, in their spreads. About 1 if they explain it."""


class Filter:
    """`game` needs a settable state or snapshots. `steps` counts those that it has played."""

    def __init__(self, game: Game, settings: FilterSettings = FilterSettings()) -> None:
        self._game, self._settings, self.steps = game, settings, 0
        self._save: Any = game.get_state_vector if game.can_set_state else game.snapshot
        self._load: Any = game.set_state_vector if game.can_set_state else game.restore
        space = game.env.action_space
        self._bounds = bounds(space) if isinstance(space, gym.spaces.Box) else None
        self._resets = [
            (flat_state(game.reset(seed, draw=False).observation).copy(), self._save())
            for seed in range(settings.copies)
        ]

    def estimates(self, readings: Readings, pace: float) -> Iterator[Estimate]:
        """One for each picture, if the video begins at a reset and has `pace` steps a picture."""
        rng, settings, used = np.random.default_rng(0), self._settings, readings.errors < np.inf
        size = len(self._game.actions) if self._bounds is None else self._bounds[0].size
        urges = np.zeros((settings.copies, size))
        seen, copies = (list(part) for part in zip(*self._resets, strict=True))

        def misses_from(reading: np.ndarray) -> np.ndarray:
            """In reading errors, so that the reading's own noise has a variance of 1."""
            return (reading - np.array(seen))[:, used] / readings.errors[used]

        for number, reading in enumerate(readings.observations):
            if number:
                noise = settings.action_noise * rng.standard_normal(urges.shape)
                urges = settings.persistence ** np.sqrt(pace) * urges + noise
                steps, before = round(number * pace) - round((number - 1) * pace), copies
                seen, copies, kept = self._played(before, urges, steps, rng)
                before, urges = [before[at] for at in kept], urges[kept]
            surprise, misfit = self._judged(misses := misses_from(reading))
            if number and settings.replays and self._game.can_set_state:
                # Half of the evidence corrects the start and the action, and half the result.
                before, urges = self._corrected(before, urges, misses / np.sqrt(2), rng)
                seen, copies, kept = self._played(before, urges, steps, rng)
                urges, misses = urges[kept], misses_from(reading) / np.sqrt(2)
            copies, urges = self._corrected(copies, urges, misses, rng)
            state = np.mean(copies, axis=0) if self._game.can_set_state else None
            yield Estimate(state, surprise, misfit)

    def _judged(self, misses: np.ndarray) -> tuple[float, float]:
        miss, covariance = misses.mean(axis=0), np.cov(misses.T) + np.eye(misses.shape[1])
        distance = miss @ np.linalg.solve(covariance, miss)
        surprise = self._penalty(distance, len(miss)) + np.linalg.slogdet(covariance)[1] / 2
        return surprise, distance / len(miss)

    def _corrected(
        self, copies: list[Any], urges: np.ndarray, misses: np.ndarray, rng: np.random.Generator
    ) -> tuple[list[Any], np.ndarray]:
        count, dimensions = misses.shape
        if not self._game.can_set_state:
            chances = softmax(-self._penalty(np.square(misses).sum(axis=1), dimensions))
            kept = rng.choice(np.arange(count), count, p=chances)
            return [copies[at] for at in kept], urges[kept]
        both = np.hstack([copies, urges])
        together = (misses - misses.mean(axis=0)).T @ (both - both.mean(axis=0)) / (count - 1)
        gain = np.linalg.solve(np.cov(misses.T) + np.eye(dimensions), together)
        both -= (misses + rng.standard_normal(misses.shape)) @ gain
        return list(both[:, : -urges.shape[1]]), both[:, -urges.shape[1] :]

    def _penalty(self, squared_distance: Any, dimensions: int) -> Any:
        tail = self._settings.tail
        return (tail + dimensions) / 2 * np.log1p(squared_distance / tail)

    def _played(
        self, copies: list[Any], urges: np.ndarray, steps: int, rng: np.random.Generator
    ) -> tuple[list[np.ndarray], list[Any], np.ndarray]:
        """Observations and states after these steps, and the number of the copy that gave each."""
        game, seen, after, survivors = self._game, [], [], []
        for number, (state, urge) in enumerate(zip(copies, urges, strict=True)):
            self._load(state)
            time_step = game.hold(self._action(urge), steps, draw=False)
            seen.append(flat_state(time_step.observation).copy())
            after.append(self._save())
            if not time_step.over:
                survivors.append(number)
            elif game.can_set_state:
                game.reset(0, draw=False)
        self.steps += steps * len(copies)
        kept = np.arange(len(copies))
        if len(survivors) > len(copies) / 2:  # the video goes on, so its episode has not ended
            kept = np.concatenate([survivors, rng.choice(survivors, len(copies) - len(survivors))])
        return [seen[at] for at in kept], [after[at] for at in kept], kept

    def _action(self, urge: np.ndarray) -> Any:
        """An urge is a continuous action scaled to lie from -1 to 1, or a score for each action."""
        if self._bounds is None:
            return self._game.actions[urge.argmax()]
        low, high = self._bounds
        return low + (high - low) * (urge.reshape(low.shape).clip(-1, 1) + 1) / 2
