"""`playalong/CoinRun-v0`: Procgen's CoinRun, easy mode, through envpool."""

import os
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from playalong.core.errors import InputError
from playalong.games.adapter import Game
from playalong.games.controls import Controls

_TRAINING_LEVELS = 200  # as in Procgen's own easy benchmark
_LEVEL_SETS = {"train": (0, _TRAINING_LEVELS), "test": (_TRAINING_LEVELS, 2**30)}
_LAST_LEVEL = 2**31 - 2
_HABITS = {7: 0.55, 8: 0.3, 4: 0.05, 5: 0.05, 1: 0.05}  # right, and up; still; up; left
_TRIES, _HOLDS = 2000, 60


class CoinRunGame(gym.Env):
    """`level` is one level's number, "train" (0 to 199) or "test" (any later one)."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    idle_action, score_only_rises = 4, True

    def __init__(
        self, level: int | Literal["train", "test"] = "train", render_mode: str | None = None
    ) -> None:
        if isinstance(level, int) and 0 <= level <= _LAST_LEVEL:
            self._first, self._count = level, 1
        elif isinstance(level, str) and level in _LEVEL_SETS:
            self._first, self._count = _LEVEL_SETS[level]
        else:
            raise InputError(
                f"coinrun: level must be train, test or from 0 to {_LAST_LEVEL}, not {level!r}"
            )
        _import_envpool()
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(15)
        # By process: a fork inherits a pool without its thread, and can neither use nor free it.
        self._pools: dict[int, Any] = {}
        self._screen = np.zeros((64, 64, 3), np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or os.getpid() not in self._pools:  # a pool is seeded only when made
            self._pools[os.getpid()] = _import_envpool().make_gymnasium(
                "CoinrunEasy-v0",
                start_level=self._first,
                num_levels=self._count,
                seed=int(self.np_random.integers(2**31 - 1)),
                channel_first=False,
            )
        pictures, info = self._pools[os.getpid()].reset()
        self._screen, self._level = pictures[0], int(info["level_seed"][0])
        return self._screen, {"won": False, "level": self._level}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        pool = self._pools[os.getpid()]
        pictures, rewards, terminated, truncated, _ = pool.step(np.array([action], np.int32))
        if not (terminated[0] or truncated[0]):  # or else it already shows the next episode
            self._screen = pictures[0]
        info = {"won": bool(rewards[0] > 0), "level": self._level}
        return self._screen, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> Any:
        return self._screen.copy() if self.render_mode == "rgb_array" else None

    def keyboard_controls(self) -> Controls:
        sideways, upright = ("left", "", "right"), ("down", "", "up")
        chords = [frozenset({a, b} - {""}) for a in sideways for b in upright]
        return Controls(chords, "arrows move, up jumps")

    def winning_actions(self, seed: int) -> list[int]:
        return _run_and_jump(Game(self), seed)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pools": {}}  # with no snapshots, a copy starts from a reset

    def close(self) -> None:
        self._pools.pop(os.getpid(), None)


def _import_envpool() -> Any:
    try:
        import envpool
        import envpool.procgen
    except ImportError as error:
        raise InputError(
            "coinrun: needs an extra; in a clone of playalong, run pip install '.[coinrun]'. "
            f"On Debian and Ubuntu it also needs apt install libqt5gui5 ({error})"
        ) from error
    return envpool


def _run_and_jump(game: Game, seed: int) -> list[int]:
    """Play mostly rightwards at random until that wins, then drop each action that is spare."""

    def up_to_the_win(actions: list[int]) -> list[int] | None:
        for count, time_step in enumerate(game.replay(actions, seed)):
            if time_step.info["won"]:
                return actions[:count]
        return None

    rng = np.random.default_rng(seed)
    for _ in range(_TRIES):
        held = rng.choice(list(_HABITS), _HOLDS, p=list(_HABITS.values()))
        if best := up_to_the_win(np.repeat(held, rng.geometric(0.3, len(held))).tolist()):
            for at in reversed(range(len(best))):
                best = up_to_the_win(best[:at] + best[at + 1 :]) or best
            return best
    raise InputError("the solver found no win; try another seed, or play it with --keyboard")
