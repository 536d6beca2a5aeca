"""Searching with snapshots for actions that follow a route. The game's score plays no part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from playalong.datasets.preprocess import prepare_frame, prepare_frames
from playalong.datasets.screens import action_count, clone_state, restore_state, screen
from playalong.routes.progress import Progress
from playalong.routes.route import Route
from playalong.routes.tracker import look, pay

_TRY_STEPS = 20
_DOOMED_STEPS = 8  # before a death, when it is usually too late
_CELL_PIXELS = 4
_WAIT_STEPS, _MOST_WAITS = 10, 6
_PLACES_PER_CHECKPOINT = 60
_CHECKPOINTS_KEPT = 60


@dataclass(frozen=True)
class _Trail:
    """Actions since reset, as a chain, so that places share their common past."""

    earlier: "_Trail | None"
    actions: Sequence[int]

    def all_actions(self) -> list[int]:
        parts, link = [self.actions], self.earlier
        while link is not None:
            parts.append(link.actions)
            link = link.earlier
        return [int(action) for part in reversed(parts) for action in part]


@dataclass
class Place:
    """A state that the search has reached."""

    state: Any
    progress: Progress
    stack: np.ndarray
    position: np.ndarray
    trail: _Trail
    steps: int
    tries: float = 0.0

    @property
    def rank(self) -> tuple[int, int, int]:
        return self.progress.cursor, self.progress.lives or 0, -self.steps


class Search:
    """Restores a promising place, plays at random from it, and keeps what is new.

    `env` must replay the same way from `reset(seed=seed)`. `actions` is a run to begin from.
    """

    def __init__(self, route: Route, env: gym.Env, seed: int, actions: Sequence[int] = ()) -> None:
        self.route, self.env = route, env
        self.steps = 0
        self._rng = np.random.default_rng([seed, len(actions)])
        self._places: dict[int, dict[tuple[int, ...], Place]] = {}
        self._tries_since_progress = 0
        # How each action tends to move the avatar, to lean random play towards the route.
        self._moves = np.zeros((action_count(env), 2))
        self._move_counts = np.ones(action_count(env))
        observation, info = env.reset(seed=seed)
        featurizer = route.featurizer
        first = [screen(env, observation)] * featurizer.frame_stack
        stack = prepare_frames(first, featurizer.frame_format)
        position = look(route, stack[None]).positions[0]
        progress = Progress(lives=info.get("lives"))
        self.best = place = Place(clone_state(env), progress, stack, position, _Trail(None, ()), 0)
        self._keep(place)
        while place.steps < len(actions):
            ahead = self._play(place, actions[place.steps : place.steps + 64])
            if not ahead:
                break
            for place in ahead:
                self._keep(place)

    @property
    def finished(self) -> bool:
        return self.best.progress.cursor >= len(self.route)

    @property
    def actions(self) -> list[int]:
        """The run that got furthest."""
        return self.best.trail.all_actions()

    def frontier_states(self, count: int) -> list[Any]:
        """Snapshots from the last stretch reached."""
        return [self._choose(spread=8).state for _ in range(count)]

    def run(self, should_stop: Callable[[], bool], patience: int) -> None:
        """Search until told to stop, the route ends, or `patience` steps bring no checkpoint."""
        progressed_at = self.steps
        while not (self.finished or should_stop() or self.steps - progressed_at > patience):
            before = self.best.progress.cursor
            self._try_once()
            self._tries_since_progress += 1
            if self.best.progress.cursor > before:
                self._tries_since_progress, progressed_at = 0, self.steps
                self._forget_distant_places()

    def _choose(self, spread: float) -> Place:
        """A little-tried place, about `spread` checkpoints behind the furthest."""
        levels = sorted(self._places, reverse=True)
        level = levels[min(self._rng.geometric(1 / spread) - 1, len(levels) - 1)]
        places = list(self._places[level].values())
        lives = np.array([place.progress.lives or 0 for place in places])
        weights = 3.0 ** (lives - lives.max()) / (1 + np.array([p.tries for p in places])) ** 2
        return places[self._rng.choice(len(places), p=weights / weights.sum())]

    def _try_once(self) -> None:
        # The longer the frontier holds, the likelier it is a dead end, so look further back.
        start = self._choose(spread=min(8, 1.5 + self._tries_since_progress / 25))
        places = self._play(start, self._random_actions(start))
        start.tries += 1
        if not places or places[-1].progress.died_off_route:
            places = places[:-_DOOMED_STEPS]
            start.tries += 0 if places else 2
        for place in places:
            self._keep(place)

    def _random_actions(self, start: Place) -> list[int]:
        actions: list[int] = []
        targets, position = self.route.course.positions, start.position
        moves = self._moves / self._move_counts[:, None]
        moves /= np.linalg.norm(moves, axis=1, keepdims=True) + 0.2
        while len(actions) < _TRY_STEPS:
            ahead = start.progress.cursor + len(actions) // 3
            target = targets[min(ahead + int(self._rng.integers(2)), len(targets) - 1)]
            heading = np.nan_to_num((target - position) / (np.linalg.norm(target - position) + 1))
            weights = np.exp(self._rng.choice([0, 3]) * moves @ heading)
            action = int(self._rng.choice(len(weights), p=weights / weights.sum()))
            actions += [action] * self._rng.geometric(0.25)
            position = targets[min(start.progress.cursor + len(actions) // 3 - 1, len(targets) - 1)]
            position = position if len(actions) >= 3 else start.position
        return actions[:_TRY_STEPS]

    def _play(self, start: Place, actions: Sequence[int]) -> list[Place]:
        """The place after each action, up to the first lost life. A game over leaves none."""
        restore_state(self.env, start.state)
        frames, states, lives = [], [], []
        size = self.route.featurizer.frame_format
        for action in actions:
            observation, _, over, _, info = self.env.step(action)
            frames.append(prepare_frame(screen(self.env, observation), size).copy())
            states.append(clone_state(self.env))
            lives.append(info.get("lives"))
            if over or (lives[-1] or 0) < (start.progress.lives or 0):
                break
        self.steps += len(frames)
        history = np.concatenate([start.stack, frames])
        stacks = history[np.arange(1, len(frames) + 1)[:, None] + np.arange(len(start.stack))]
        sights = look(self.route, stacks)
        self._note_moves(actions, np.diff(sights.positions, axis=0, prepend=[start.position]))
        places, progress = [], start.progress
        for row, state in enumerate(states):
            progress = progress.copy()
            pay(self.route, progress, sights, row, lives[row])
            trail = _Trail(start.trail, actions[: row + 1])
            position, steps = sights.positions[row], start.steps + row + 1
            places.append(Place(state, progress, stacks[row], position, trail, steps))
        if over and progress.cursor < len(self.route):
            return places[:-_DOOMED_STEPS]
        return places

    def _note_moves(self, actions: Sequence[int], moves: np.ndarray) -> None:
        for action, move in zip(actions, moves, strict=False):
            if np.abs(move).max() < 3 * _CELL_PIXELS:  # false for NaN, too
                self._moves[action] += move
                self._move_counts[action] += 1

    def _keep(self, place: Place) -> None:
        progress = place.progress
        cell = np.nan_to_num(place.position // _CELL_PIXELS, nan=-1).astype(int)
        waited = min(progress.steps_since_checkpoint // _WAIT_STEPS, _MOST_WAITS)
        key = (*cell.tolist(), waited, progress.lives or 0)
        level = self._places.setdefault(progress.cursor, {})
        known = level.get(key)
        # Now and then a slower arrival takes over, since hazards run on a clock.
        if known and place.steps >= known.steps and self._rng.random() > 0.05 * known.tries:
            return
        place.stack, place.tries = place.stack.copy(), known.tries / 2 if known else 0.0
        level[key] = place
        if len(level) > _PLACES_PER_CHECKPOINT:
            del level[max(level, key=lambda other: level[other].tries + 2 * other[2])]
        if place.rank > self.best.rank:
            self.best = place

    def _forget_distant_places(self) -> None:
        for level in sorted(self._places)[:-_CHECKPOINTS_KEPT]:
            del self._places[level]
