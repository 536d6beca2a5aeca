"""Steering a simulator through given states, by model predictive control.

From a snapshot, changed copies of a short plan are played out, and the one that stays nearest the
targets is kept. The changes are random (predictive sampling; Howell et al., 2022) and, for
continuous actions, Gauss-Newton steps. The plan's first action is taken, and the rest is the next.

A continuous plan holds corrections to what a linear inverse dynamics model would do to reach the
coming target. That feedback keeps the joints near the video's, so a plan can look far ahead.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from playalong.core.settings import Settings
from playalong.games.action_spaces import bounds
from playalong.games.adapter import Game
from playalong.games.snapshots import Snapshot
from playalong.games.states import flat_state

_MODEL_ACTIONS, _MODEL_EPISODE = 600, 12  # random actions that the model is fitted on
_STRETCHING = 1.7  # the power by which a plan's stretches lengthen


@dataclass(frozen=True)
class SteeringSettings(Settings):
    horizon: int = 28
    """Actions in a plan."""
    stretches: int = 6
    """A Gauss-Newton step changes the plan in this many stretches. Later ones are longer."""
    samples: int = 8
    """Random changes to the plan that are tried before each action."""
    noise: tuple[float, float] = (0.05, 0.7)
    """The least and most by which one differs from the best, in halves of an action's range."""
    nudge: float = 0.15
    """The finite difference, in that unit. A large one smooths over contacts."""
    dampings: tuple[float, ...] = (0.003, 0.03, 0.3, 3)
    lead: int = 6
    """The inverse dynamics model aims at the target that is this many steps ahead."""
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
    positions: np.ndarray
    """Which dimensions the inverse dynamics model aims at."""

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
    state: np.ndarray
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
        if self._bounds is not None:
            self._gains, self._aims = self._inverse_dynamics(self._bounds)

    def _inverse_dynamics(self, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's action at step t, in state s, is `gains @ s + aims[t]`."""
        game, lead, positions = self._game, self._settings.lead, self._targets.positions
        inputs, actions, is_over = [], [], True
        for number in range(_MODEL_ACTIONS):
            if is_over or number % _MODEL_EPISODE == 0:
                state = np.array(flat_state(game.reset(number, draw=False).observation))
            actions.append(self._rng.uniform(*limits))
            time_step = game.hold(actions[-1], lead, draw=False)
            before, state = state, np.array(flat_state(time_step.observation))
            inputs.append([*before, *(state - before)[positions]])
            is_over, self.steps = time_step.over, self.steps + lead
        from sklearn.linear_model import Ridge  # a second's import, which only this needs
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler().fit(inputs)
        model = Ridge().fit(scaler.transform(inputs), np.reshape(actions, (len(actions), -1)))
        slopes = np.atleast_2d(model.coef_) / scaler.scale_
        gains, of_change = np.split(slopes.copy(), [len(positions)], axis=1)
        gains[:, positions] -= of_change
        known, later = np.flatnonzero(self._has_target), np.arange(len(self._has_target)) + lead
        wanted = [np.interp(later, known, part) for part in self._targets.states[known].T]
        aims = np.transpose(wanted)[:, positions] @ of_change.T
        return gains, aims + model.intercept_ - slopes @ scaler.mean_

    def start(self, seed: int) -> Move:
        """The reset, as a move of no steps."""
        first = np.array(flat_state(self._game.reset(seed, draw=False).observation))
        rest = self._game.actions[0] if self._bounds is None else np.zeros(self._bounds[0].size)
        plan, distance = np.array([rest] * self._settings.horizon), self._targets.distance(0, first)
        return Move(None, 0, [distance], False, first, self._game.snapshot(), plan)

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
            action = self._action(best[0], last.steps, last.state)
            yield (last := self.move(last._replace(plan=best), action))

    def move(self, last: Move, action: Any) -> Move:
        """Take this action, in place of the first of the last move's plan."""
        self._game.restore(last.snapshot)
        states, ends = zip(*self._held(self._game.own_action(action), last.steps), strict=True)
        distances = [self._targets.distance(*pair) for pair in enumerate(states, last.steps + 1)]
        steps, snapshot = last.steps + len(distances), self._game.snapshot()
        near = range(steps - 1, min(steps + 2, len(self._has_target))) if len(distances) > 1 else ()
        for other in near:
            if self._targets.distance(other, states[-1]) < self._settings.slip * distances[-1]:
                steps = other
        onward = np.concatenate([last.plan[1:], last.plan[-1:] * (self._bounds is None)])
        return Move(action, steps, distances, ends[-1], states[-1], snapshot, onward)

    def _action(self, planned: Any, step: int, state: np.ndarray) -> Any:
        if self._bounds is not None:
            planned = self._gains @ state + self._aims[step] + planned
            planned = planned.reshape(self._bounds.shape[1:]).clip(*self._bounds)
        return self._game.own_action(planned)

    def _held(self, action: Any, step: int) -> Iterator[tuple[np.ndarray, bool]]:
        """Each step's state, and whether the episode is then over."""
        for _ in range(min(self._hold, len(self._has_target) - 1 - step)):
            observation, _, terminated, truncated, _ = self._game.env.step(action)
            self.steps += 1
            yield np.array(flat_state(observation)), bool(terminated or truncated)
            if terminated or truncated:
                return

    def _played(self, last: Move, plan: np.ndarray) -> Iterator[tuple[int, np.ndarray, bool]]:
        """Each step's number and state, and whether the episode is then over."""
        self._game.restore(last.snapshot)
        step, state = last.steps, last.state
        for planned in plan:
            for state, is_over in self._held(self._action(planned, step, state), step):  # noqa: B020
                yield (step := step + 1), state, is_over
                if is_over:
                    return

    def _cost(self, last: Move, plan: np.ndarray, limit: float) -> float:
        """It stops playing once it has passed `limit`, which saves about half the steps."""
        cost, end = 0.0, last.steps + len(plan) * self._hold
        for step, state, is_over in self._played(last, plan):
            cost += self._targets.distance(step, state) if self._has_target[step] else 0
            if is_over:
                cost += self._settings.ending_cost * self._has_target[step + 1 : end + 1].sum()
            if cost >= limit:
                break
        return cost

    def _misses(self, last: Move, plan: np.ndarray) -> np.ndarray:
        """The weighted differences from all the plan's targets, as one vector."""
        wanted = self._targets.states[last.steps + 1 :][: len(plan) * self._hold]
        seen = [state for _, state, _ in self._played(last, plan)]
        seen += seen[-1:] * (len(wanted) - len(seen))
        return np.nan_to_num((seen - wanted) * self._targets.weights).ravel()

    def _corrected(self, last: Move, plan: np.ndarray) -> list[np.ndarray]:
        """Levenberg-Marquardt steps on continuous actions, by finite differences."""
        if self._bounds is None:
            return []
        settings, (low, high) = self._settings, self._bounds.reshape(2, -1)
        # Away from the nearer bound, at which a change would be lost.
        is_high = np.ravel(self._action(plan[0], last.steps, last.state)) > (low + high) / 2
        nudge = np.where(is_high, -settings.nudge, settings.nudge) * (high - low) / 2
        shares = np.linspace(0, 1, settings.stretches + 1) ** _STRETCHING
        edges, nudges = np.unique(np.ceil(len(plan) * shares).astype(int)), []
        for (first, end), part in product(pairwise(edges), range(len(nudge))):
            nudges.append(np.zeros_like(plan))
            nudges[-1][first:end, part] = nudge[part]
        misses = self._misses(last, plan)
        slope = np.array([self._misses(last, plan + each) - misses for each in nudges])
        curvature, gradient = slope @ slope.T, slope @ misses
        unit = np.eye(len(slope)) * (np.trace(curvature) / len(slope) + 1e-12)
        steps = (np.linalg.solve(curvature + d * unit, -gradient) for d in settings.dampings)
        return [(plan + np.tensordot(s, nudges, 1)).clip(low - high, high - low) for s in steps]

    def _varied(self, plan: np.ndarray) -> np.ndarray:
        """With a stretch of it changed."""
        rng, varied = self._rng, plan.copy()
        first = int(rng.integers(-len(plan) // 2, len(plan)))
        stretch = varied[max(0, first) : max(0, first) + int(rng.integers(1, len(plan) + 1))]
        if self._bounds is None:
            stretch[:] = rng.choice(self._game.actions)
            return varied
        low, high = self._bounds.reshape(2, -1)
        size = math.exp(rng.uniform(*np.log(self._settings.noise))) * (high - low) / 2
        stretch += size * (rng.standard_normal(len(low)) + 0.5 * rng.standard_normal(stretch.shape))
        return varied


def likeliest_seed(game: Game, targets: Targets, seeds: Sequence[int], hold: int) -> int:
    """The one whose reset, and a moment's coasting, are nearest to the first targets."""
    known = np.flatnonzero(~np.isnan(targets.states[:, 0]))
    later = int(known[min(np.searchsorted(known, known[0] + hold), len(known) - 1)])

    def miss(seed: int) -> float:
        played = list(game.replay([game.actions[0]] * later, seed, None))
        return sum(
            targets.distance(at, played[min(at, len(played) - 1)].observation)
            for at in (int(known[0]), later)
        )

    return min(seeds, key=miss)
