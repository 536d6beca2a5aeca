"""An Atari game with no-op starts, frame skip, max-pooling, sticky actions and snapshots."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
from ale_py import roms

from playalong.core.errors import InputError, require_count
from playalong.games.atari_emulator import AtariEmulator
from playalong.games.controls import Controls
from playalong.games.sticky import StickyActions

FRAMES_PER_SECOND = 60
SAMPLE_RATE = 512 * FRAMES_PER_SECOND
_KEYS = {"UP": "up", "DOWN": "down", "LEFT": "left", "RIGHT": "right", "FIRE": "space"}
_SURELY_RELEASED = 32  # frames of no-op, after which no earlier action is still held
# For judging only. These never take points away, so cutting a game short cannot flatter it.
_SCORE_ONLY_RISES = frozenset(
    """alien amidar assault asterix asteroids atlantis beam_rider berzerk breakout centipede
    crazy_climber demon_attack freeway frostbite gopher gravitar hero kangaroo krull
    montezuma_revenge ms_pacman phoenix qbert riverraid seaquest space_invaders tutankham
    venture zaxxon""".split()  # noqa: SIM905
)


@cache
def _actions_and_shape(rom: str, every_action: bool) -> tuple[list[ale_py.Action], tuple[int, ...]]:
    """Loading a game is slow, and its first reset must load it anyway, so ask only once."""
    ale = ale_py.ALEInterface()
    ale.loadROM(rom)
    actions = ale.getLegalActionSet() if every_action else ale.getMinimalActionSet()
    return actions, ale.getScreenRGB().shape


class AtariGame(StickyActions, gym.Env):
    """Observations are the full colour screen; rewards are the game's own, unclipped.

    The arguments mean what they do for ALE's own env. So a `frameskip` of (low, high) is drawn
    at each step, from low to high - 1. `make_exact` fixes it at the mean.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    idle_action = 0
    pools_frames = True

    def __init__(
        self,
        game: str = "montezuma_revenge",
        frameskip: int | tuple[int, int] | list[int] = 4,
        repeat_action_probability: float = 0.25,
        noop_max: int = 30,
        render_mode: str | None = None,
        sound: bool = False,
        mode: int | None = None,
        difficulty: int | None = None,
        full_action_space: bool = False,
        max_num_frames_per_episode: int = 108_000,
    ) -> None:
        self._skips: range | None = None
        if isinstance(frameskip, list | tuple):
            self._skips = range(*frameskip)
            require_count(frameskip=min(self._skips, default=0))
            frameskip = round(sum(self._skips) / len(self._skips))
        require_count(frameskip=frameskip, max_num_frames_per_episode=max_num_frames_per_episode)
        if game not in roms.get_all_rom_ids():
            raise InputError(f"{game}: ALE has no such game")
        StickyActions.__init__(self, repeat_action_probability)
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": FRAMES_PER_SECOND / frameskip}
        self.frameskip, self.score_only_rises = frameskip, game in _SCORE_ONLY_RISES
        self._game, self._mode, self._difficulty = game, mode, difficulty
        self._is_full = full_action_space
        self._noop_max = noop_max
        self._most_frames = max_num_frames_per_episode
        self._heard: list[np.ndarray] | None = [] if sound else None
        self._start_emulator()
        self._actions, shape = _actions_and_shape(self._rom, full_action_space)
        self._screen = np.zeros(shape, np.uint8)
        self.action_space = gym.spaces.Discrete(len(self._actions))
        self.observation_space = gym.spaces.Box(0, 255, self._screen.shape, np.uint8)
        if mode is not None or difficulty is not None:
            self._load()  # so that a wrong one is refused now
        self._has_begun = False

    def _start_emulator(self) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._rom = str(roms.get_rom_path(self._game))
        self.ale = ale_py.ALEInterface()
        self._power_on: ale_py.ALEState | None = None
        self.ale.setInt("max_num_frames_per_episode", self._most_frames)
        self.ale.setBool("sound_obs", self._heard is not None)
        self.ale.setFloat("repeat_action_probability", self._stickiness)

    def _load(self) -> None:
        """As at power-on. Loading takes a quarter of a second, so a snapshot serves after that."""
        self._has_begun = True
        if self._power_on is not None:
            self.ale.restoreState(self._power_on)
            return
        # ALE reads these only when it loads a game. Its snapshots lack the held action, so `step`
        # makes actions stick instead, and the setting is put back to say how often they do.
        self.ale.setInt("random_seed", 0)
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.loadROM(self._rom)
        self.ale.setFloat("repeat_action_probability", self._stickiness)
        for name, value, offered, choose in (
            ("mode", self._mode, self.ale.getAvailableModes, self.ale.setMode),
            (
                "difficulty",
                self._difficulty,
                self.ale.getAvailableDifficulties,
                self.ale.setDifficulty,
            ),
        ):
            if value is not None and value not in offered():
                raise InputError(f"{self._game}: {name} must be one of {offered()}, not {value}")
            if value is not None:
                choose(value)
        self._power_on = self.ale.cloneState(include_rng=True)

    @property
    def protocol(self) -> str | None:
        """The name of its randomness, as `--protocol` has it. None if it has none."""
        return "sticky" if self._stickiness else "noop" if self._noop_max else None

    @property
    def has_no_op_starts(self) -> bool:
        return self._noop_max > 0

    def turn_off_sticky_actions(self) -> None:
        super().turn_off_sticky_actions()
        self.ale.setFloat("repeat_action_probability", 0.0)

    def make_exact(self) -> None:
        self.turn_off_sticky_actions()
        self._noop_max = 0
        if self._skips is not None and self.spec is not None:
            self.spec.kwargs["frameskip"] = self.frameskip
        self._skips = None
        if self.spec is not None:
            self.spec.kwargs["noop_max"] = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or not self._has_begun:
            self._load()
            self.np_random.integers(2**31 - 1)  # so that each seed keeps its no-ops
        self.ale.reset_game()
        self._held = self.idle_action
        for _ in range(self.np_random.integers(1, self._noop_max + 1) if self._noop_max else 0):
            self.ale.act(ale_py.Action.NOOP)
        self._screen = self.ale.getScreenRGB()
        return self._screen, {"lives": self.ale.lives()}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        skip = self.frameskip if self._skips is None else self.np_random.choice(self._skips)
        return self.step_frames([action] * skip)

    def step_frames(
        self, actions: Sequence[int]
    ) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """A step with an action for each frame."""
        ale, reward, earlier = self.ale, 0, None
        if self._heard is not None:
            self._heard.clear()
        for frame, action in enumerate(actions):
            if frame and frame == len(actions) - 1:
                earlier = ale.getScreenRGB()
            reward += ale.act(self._actions[self._pressed(action)])
            if self._heard is not None:
                self._heard.append(ale.getAudio())
        self._screen = ale.getScreenRGB()
        if earlier is not None:  # some sprites are drawn on alternate frames only
            np.maximum(self._screen, earlier, out=self._screen)
        over = ale.game_over(with_truncation=False)
        return self._screen, float(reward), over, ale.game_truncated(), {"lives": ale.lives()}

    def emulator(self) -> AtariEmulator:
        return AtariEmulator(self._game, self._mode, self._difficulty, self._is_full)

    def last_sound(self) -> np.ndarray:
        """The last step's float32 samples at `SAMPLE_RATE`. Empty without `sound=True`."""
        samples = np.concatenate(self._heard or [np.empty(0, np.uint8)])
        return samples.astype(np.float32) / 128 - 1

    def ground_truth(self) -> tuple[int, np.ndarray]:
        """The frame's number and the RAM, for evaluation only."""
        return self.ale.getEpisodeFrameNumber(), self.ale.getRAM()

    def keyboard_controls(self) -> Controls:
        chords = [
            frozenset(key for word, key in _KEYS.items() if word in action.name)
            for action in self._actions
        ]
        return Controls(chords, "arrows move, space fires")

    def render(self) -> Any:
        return self._screen.copy() if self.render_mode == "rgb_array" else None

    def clone_state(self) -> tuple[ale_py.ALEState, int]:
        return self.ale.cloneState(), self._held

    def restore_state(self, state: tuple[ale_py.ALEState, int]) -> None:
        if not self._has_begun:
            self._load()
        self.ale.restoreState(state[0])
        self._held = state[1]

    def __getstate__(self) -> dict[str, Any]:
        state = self.ale.cloneState() if self._has_begun else None
        return {**vars(self), "ale": state, "_power_on": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._start_emulator()
        if self._has_begun:
            self._load()
            self.ale.restoreState(attributes["ale"])


class StockAtari:
    """The adapter's members for ALE's own Gymnasium env."""

    idle_action = 0

    def __init__(self, env: Any) -> None:
        self._env = env
        self.frameskip = env._frameskip if isinstance(env._frameskip, int) else 1
        self.score_only_rises = env._game in _SCORE_ONLY_RISES
        if isinstance(env._frameskip, int) and env._obs_type == "rgb" and not env.continuous:
            self.emulator = self._emulator

    def _emulator(self) -> AtariEmulator:
        env = self._env
        is_full = len(env._action_set) > len(env.ale.getMinimalActionSet())
        return AtariEmulator(env._game, env._game_mode, env._game_difficulty, is_full)

    def step_frames(
        self, actions: Sequence[int]
    ) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        ale = self._env.ale
        reward = sum(ale.act(self._env._action_set[action]) for action in actions)
        over = ale.game_over(with_truncation=False)
        return ale.getScreenRGB(), reward, over, ale.game_truncated(), {"lives": ale.lives()}

    def _is_sticky(self) -> bool:
        return self._env.ale.getFloat("repeat_action_probability") > 0

    def make_exact(self) -> None:
        if self._is_sticky():
            self._env.ale.setFloat("repeat_action_probability", 0.0)
            self._env.load_game()
        if self._env.spec is not None:
            self._env.spec.kwargs["repeat_action_probability"] = 0.0

    def clone_state(self) -> ale_py.ALEState:
        return self._env.ale.cloneState(self._is_sticky())

    def restore_state(self, state: ale_py.ALEState) -> None:
        """The held action cannot be read, so it is always released."""
        ale = self._env.ale
        if self._is_sticky():
            ale.restoreState(state)  # a game that is over would ignore the no-ops
            for _ in range(_SURELY_RELEASED):
                ale.act(ale_py.Action.NOOP)
        ale.restoreState(state)
