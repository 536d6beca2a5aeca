"""Steering a simulator through given states, by sampling-based model predictive control.

From a snapshot, changed copies of a short plan are played out, and the one that stays nearest the
targets is kept. The changes are random (predictive sampling; Howell et al., 2022) and, for
continuous actions, Gauss-Newton steps. The plan's first action is taken, and the rest is the next.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from playalong.core.settings import Settings
from playalong.games.action_spaces import bounds
from playalong.games.adapter import Game
from playalong.games.snapshots import Snapshot
from playalong.games.states import flat_state


@dataclass(frozen=True)
class SteeringSettings(Settings):
    horizon: int = 14
    """Actions in a plan."""
    samples: int = 16
    """Random changes to the plan that are tried before each action."""
    noise: tuple[float, float] = (0.05, 0.7)
    """The least and most by which one differs from the best, in halves of an action's range."""
    nudge: float = 0.15
    """The finite difference, in that unit. A large one smooths over contacts."""
    dampings: tuple[float, ...] = (0.003, 0.03, 0.3, 3)
    slip: float = 0.97
    """The run is taken to be a step early or late if that target is at most this share as far.
    A gait that must keep exact time stumbles. With 0 it keeps time."""
    ending_cost: float = 5
    """For each target that is missed because the env has ended. A spread's distance costs 1."""


class Targets(NamedTuple):
    states: np.ndarray
    """The observation to have after each step, from the reset on. NaN where there is none."""
    weights: np.ndarray
    """For each dimension, what a difference is multiplied by."""

    def distance(self, step: int, observation: Any) -> float:
        """NaN if this step has no target."""
        miss = (flat_state(observation) - self.states[step]) * self.weights
        return math.sqrt(miss @ miss)


class Move(NamedTuple):
    """One action, and the game just after it has been held."""

    action: Any
    steps: int
    """The number of the target that it has got to."""
    distances: list[float]
    is_over: bool
    snapshot: Snapshot
    plan: np.ndarray


class Steering:
    """`game` needs snapshots. Each action lasts `hold` steps, and `steps` counts all played."""

    def __init__(
        self, game: Game, targets: Targets, hold: int, settings: SteeringSettings, seed: int = 0
    ) -> None:
        self._game, self._targets, self._hold, self._settings = game, targets, hold, settings
        self._rng, self.steps = np.random.default_rng(seed), 0
        space = game.env.action_space
        self._bounds = bounds(space) if isinstance(space, gym.spaces.Box) else None
        self._has_target = ~np.isnan(targets.states[:, 0])

    def start(self, seed: int) -> Move:
        """The reset, as a move of no steps."""
        first = self._game.reset(seed, draw=False).observation
        rest = self._game.actions[0] if self._bounds is None else self._bounds.mean(axis=0)
        plan = np.array([rest] * self._settings.horizon)
        return Move(None, 0, [self._targets.distance(0, first)], False, self._game.snapshot(), plan)

    def moves(self, last: Move, effort: int = 1) -> Iterator[Move]:
        """Those that follow `last`, until the targets or the episode end."""
        while not last.is_over and last.steps < len(self._targets.states) - 1:
            best, least = last.plan, self._cost(last, last.plan, math.inf)
            for _ in range(effort):
                for plan in self._corrected(last, best):
                    if (cost := self._cost(last, plan, least)) < least:
                        best, least = plan, cost
                for _ in range(self._settings.samples):
                    plan = self._varied(best)
                    if (cost := self._cost(last, plan, least)) < least:
                        best, least = plan, cost
            yield (last := self.move(last, best))

    def move(self, last: Move, plan: np.ndarray) -> Move:
        """Take the plan's first action."""
        self._game.restore(last.snapshot)
        action = self._game.own_action(plan[0])
        distances, ends, seen = zip(*self._played(last.steps, [action]), strict=True)
        onward = np.concatenate([plan[1:], plan[-1:]])
        steps, snapshot = last.steps + len(distances), self._game.snapshot()
        near = range(steps - 1, min(steps + 2, len(self._has_target))) if len(distances) > 1 else ()
        for other in near:
            if self._targets.distance(other, seen[-1]) < self._settings.slip * distances[-1]:
                steps = other
        return Move(action, steps, list(distances), ends[-1], snapshot, onward)

    def _played(
        self, step: int, plan: Sequence[Any] | np.ndarray
    ) -> Iterator[tuple[float, bool, Any]]:
        """Each step's distance from its target, and whether the episode is then over."""
        for action in plan:
            action = self._game.own_action(action)
            for _ in range(min(self._hold, len(self._has_target) - 1 - step)):
                observation, _, terminated, truncated, _ = self._game.env.step(action)
                step, self.steps = step + 1, self.steps + 1
                is_set = self._has_target[step]
                distance = self._targets.distance(step, observation) if is_set else math.nan
                yield distance, bool(terminated or truncated), observation
                if terminated or truncated:
                    return

    def _cost(self, last: Move, plan: np.ndarray, limit: float) -> float:
        """It stops playing once it has passed `limit`, which saves about half the steps."""
        self._game.restore(last.snapshot)
        cost, end = 0.0, last.steps + len(plan) * self._hold
        for step, (distance, is_over, _) in enumerate(
            self._played(last.steps, plan), last.steps + 1
        ):
            cost += 0 if math.isnan(distance) else distance
            if is_over:
                cost += self._settings.ending_cost * self._has_target[step + 1 : end + 1].sum()
            if cost >= limit:
                break
        return cost

    def _misses(self, last: Move, plan: np.ndarray) -> np.ndarray:
        """The weighted differences from all the plan's targets, as one vector."""
        self._game.restore(last.snapshot)
        wanted = self._targets.states[last.steps + 1 :][: len(plan) * self._hold]
        seen = np.empty_like(wanted)
        for step, action in enumerate(plan.repeat(self._hold, axis=0)[: len(wanted)]):
            observation, _, terminated, truncated, _ = self._game.env.step(action)
            seen[step:], self.steps = flat_state(observation), self.steps + 1
            if terminated or truncated:
                break
        return np.nan_to_num((seen - wanted) * self._targets.weights).ravel()

    def _corrected(self, last: Move, plan: np.ndarray) -> list[np.ndarray]:
        """Levenberg-Marquardt steps on continuous actions, by finite differences."""
        if self._bounds is None:
            return []
        low, high = self._bounds
        misses, slopes = self._misses(last, plan), []
        nudge = self._settings.nudge * (high - low) / 2
        nudges = np.where(plan > (low + high) / 2, -nudge, nudge)  # away from the nearer bound
        for index in np.ndindex(plan.shape):
            nudged = plan.copy()
            nudged[index] += nudges[index]
            slopes.append(self._misses(last, nudged) - misses)
        slope = np.array(slopes)
        curvature, gradient = slope @ slope.T, slope @ misses
        unit = np.eye(plan.size) * (np.trace(curvature) / plan.size + 1e-12)
        steps = (np.linalg.solve(curvature + d * unit, -gradient) for d in self._settings.dampings)
        return [
            (plan + nudges * s.reshape(plan.shape)).clip(low, high).astype(plan.dtype)
            for s in steps
        ]

    def _varied(self, plan: np.ndarray) -> np.ndarray:
        """With a stretch of it changed."""
        rng, varied = self._rng, plan.copy()
        first = int(rng.integers(-len(plan) // 2, len(plan)))
        stretch = varied[max(0, first) : max(0, first) + int(rng.integers(1, len(plan) + 1))]
        if self._bounds is None:
            stretch[:] = rng.choice(self._game.actions)
            return varied
        low, high = self._bounds
        size = math.exp(rng.uniform(*np.log(self._settings.noise))) * (high - low) / 2
        noise = rng.standard_normal(low.shape) + 0.5 * rng.standard_normal(stretch.shape)
        stretch[:] = (stretch + size * noise).clip(low, high)
        return varied


def likely_seeds(game: Game, targets: Targets, seeds: Sequence[int], hold: int) -> list[int]:
    """`seeds`, by how near their resets, and a moment's coasting, are to the first targets."""
    known = np.flatnonzero(~np.isnan(targets.states[:, 0]))
    later = int(known[min(np.searchsorted(known, known[0] + hold), len(known) - 1)])

    def miss(seed: int) -> float:
        played = list(game.replay([game.actions[0]] * later, seed, None))
        return sum(
            targets.distance(at, played[min(at, len(played) - 1)].observation)
            for at in (int(known[0]), later)
        )

    return sorted(seeds, key=miss)
