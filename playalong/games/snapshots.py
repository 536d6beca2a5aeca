"""Snapshots of a game with its wrappers: its own, copies, or a seed and actions."""

import copy
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from playalong.games.mujoco import (
    Simulation,
    belongs_to_mujoco,
    is_mujoco_data,
    restore_simulation,
    save_simulation,
)

_VALUES = (bool, int, float, str, np.generic, type(None))
_BUFFERS = (np.ndarray, deque)
_CACHES = {"_action_space", "_observation_space", "_metadata", "_cached_spec"}  # of gym.Wrapper


class Snapshot(NamedTuple):
    state: Any  # from the game's own `clone_state`
    wrappers: list[dict[str, Any]]
    chance: Any


def layers_of(env: gym.Env) -> list[gym.Env]:
    """From the outermost wrapper to the game."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper) else [env]


def plain_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """A wrapper's state is its values and buffers: a time limit's count, a held action, a stack
    of frames. Its lists and other objects are logs and settings, which stay as they are."""
    return {
        name: copy.copy(value) if isinstance(value, _BUFFERS) else value
        for name, value in attributes.items()
        if _is_plain(value) and name not in _CACHES
    }


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return isinstance(value, _VALUES + _BUFFERS)


class Snapshots:
    def __init__(self, layers: list[Any], game: gym.Env) -> None:
        def has_own(layer: Any) -> bool:
            return hasattr(layer, "clone_state") and hasattr(layer, "restore_state")

        self._source: Any = next(filter(has_own, layers), None)
        # The checker only remembers which checks it has made, which is no part of the game.
        self._wrappers = [
            layer
            for layer in layers[:-1]
            if not (has_own(layer) or isinstance(layer, gym.wrappers.PassiveEnvChecker))
        ]
        self._game = game

    @property
    def are_offered(self) -> bool:
        return self._source is not None

    def take(self) -> Snapshot:
        generator = getattr(self._game.np_random, "bit_generator", None)
        wrappers = [plain_state(vars(wrapper)) for wrapper in self._wrappers]
        return Snapshot(self._source.clone_state(), wrappers, generator and generator.state)

    def restore(self, snapshot: Snapshot, same_chance: bool) -> None:
        self._source.restore_state(snapshot.state)
        for wrapper, attributes in zip(self._wrappers, snapshot.wrappers, strict=True):
            vars(wrapper).update(plain_state(attributes))
        if same_chance and snapshot.chance is not None:
            self._game.np_random.bit_generator.state = snapshot.chance


class CopiedSnapshots(gym.Wrapper):
    """Snapshots as copies of the game's attributes.

    They miss any state outside Python, except MuJoCo's.
    """

    def clone_state(self) -> dict[str, Any]:
        own = vars(self.unwrapped).items()
        simulations = {name: save_simulation(value) for name, value in own if is_mujoco_data(value)}
        return self._copied({n: v for n, v in own if _may_be_state(n, v)}) | simulations

    def restore_state(self, state: dict[str, Any]) -> None:
        own = vars(self.unwrapped)
        for name, value in state.items():
            if isinstance(value, Simulation):
                restore_simulation(own[name], value)
        own |= self._copied({n: v for n, v in state.items() if _may_be_state(n, own.get(n))})

    def _copied(self, attributes: dict[str, Any]) -> dict[str, Any]:
        # A copy that refers to the game, or to its simulator, must refer to the real one.
        shared = [self.unwrapped, *filter(belongs_to_mujoco, vars(self.unwrapped).values())]
        copies, memo = {}, {id(part): part for part in shared}
        for name, value in attributes.items():
            with suppress(Exception):  # whatever a window, a file or a physics engine raises
                copies[name] = copy.deepcopy(value, memo)
        return copies


def _may_be_state(name: str, value: Any) -> bool:
    """`Snapshots` restores the random numbers, and only when asked to."""
    is_fixed = isinstance(value, gym.Space) or name in ("spec", "metadata", "_np_random")
    is_a_window = type(value).__module__.startswith("pygame")
    return not (is_fixed or is_a_window or belongs_to_mujoco(value))


class ReplayedSnapshots(gym.Wrapper):
    """Snapshots as a seed and actions. Restoring one plays them again, so keep them short."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.replayed_steps = 0
        self._seed, self._actions = 0, list[Any]()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._seed, self._actions = self._seed + 1 if seed is None else seed, []
        return self.env.reset(seed=self._seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._actions.append(action)
        return self.env.step(action)

    def clone_state(self) -> tuple[int, tuple[Any, ...]]:
        return self._seed, tuple(self._actions)

    def restore_state(self, state: tuple[int, tuple[Any, ...]]) -> None:
        self.reset(seed=state[0])
        for action in state[1]:
            self.step(action)
        self.replayed_steps += len(state[1])


LENT_SNAPSHOTS = (CopiedSnapshots, ReplayedSnapshots)
