"""Any number of games in one process, though stable-retro allows only one emulator.

Each `Console` takes that emulator over when it is used, and the one before keeps a snapshot.
"""

import warnings
from typing import Any, ClassVar, NamedTuple

import numpy as np

from playalong.core.errors import InputError


class SavedState(NamedTuple):
    """The words that differ from the game's first state, since a whole state can take 1 MB."""

    size: int
    places: np.ndarray
    words: np.ndarray


class Console:
    _env: ClassVar[Any] = None
    _loaded: ClassVar[tuple[str, str | None] | None] = None
    _user: ClassVar["Console | None"] = None

    def __init__(self, game: str, state: str | None) -> None:
        self._title = game, state
        self._saved: SavedState | None = None
        self._screen: np.ndarray | None = None
        env = self._take_over()
        self._first_state = env.initial_state or env.em.get_state()
        self._bases: dict[int, np.ndarray] = {}
        self._masks = [self._mask(env, action) for action in range(env.action_space.n)]
        self.buttons = [frozenset(np.compress(mask, env.buttons)) for mask in self._masks]
        self.frames_per_second: float = env.em.get_screen_rate()
        self.reset()

    def reset(self) -> None:
        env = self._take_over()
        env.em.set_state(self._first_state)
        self.step(0)
        self._count_from_here(env)

    def step(self, action: int) -> None:
        emulator = self._take_over().em
        emulator.set_button_mask(self._masks[action], 0)
        emulator.step()
        self._screen = None

    def outcome(self) -> tuple[float, bool, dict[str, Any]]:
        """The reward since this was last asked, whether the game is over, and its variables."""
        env = self._take_over()
        env.data.update_ram()
        reward, is_over, variables = env.compute_step()
        return reward, bool(is_over), dict(variables)

    def screen(self) -> np.ndarray:
        if self._screen is None:
            self._screen = np.ascontiguousarray(self._take_over().get_screen(apply_rotation=True))
        return self._screen

    def memory(self) -> np.ndarray:
        return self._take_over().get_ram()

    def snapshot(self) -> SavedState:
        if Console._user is not self and self._saved is not None:
            return self._saved
        emulator = self._take_over().em
        # A core leaves the end of its buffer as it finds it. Freeing zeros of that size first
        # usually makes that end zeros too, which keeps the snapshot small.
        bytes(len(self._first_state))
        state = emulator.get_state()
        words = _words(state)
        places = np.flatnonzero(words != self._base(len(state)))
        return SavedState(len(state), places.astype(np.int32), words[places])

    def restore(self, saved: SavedState) -> None:
        """The state is loaded when it is next needed."""
        if Console._user is self:
            self.screen()
            Console._user = None
        self._saved = saved

    def _take_over(self) -> Any:
        if (user := Console._user) is self:
            return Console._env
        if user is not None:
            user.restore(user.snapshot())
        if Console._loaded != self._title:
            if Console._env is not None:
                Console._env.close()
            Console._env = Console._loaded = None
            Console._env, Console._loaded = _opened(*self._title), self._title
        env, Console._user = Console._env, self
        if (saved := self._saved) is not None:
            words = self._base(saved.size).copy()
            words[saved.places] = saved.words
            env.em.set_state(words.view(np.uint8)[: saved.size].tobytes())
            self._count_from_here(env)
        return env

    def _base(self, size: int) -> np.ndarray:
        if size not in self._bases:
            self._bases[size] = _words(self._first_state[:size].ljust(size, b"\0"))
        return self._bases[size]

    @staticmethod
    def _count_from_here(env: Any) -> None:
        """A reward is a change in a variable, and loading a state must not count as one."""
        env.data.reset()
        env.data.update_ram()

    @staticmethod
    def _mask(env: Any, action: int) -> np.ndarray:
        return env.action_to_array(action)[0]


def _words(state: bytes) -> np.ndarray:
    return np.frombuffer(state + bytes(-len(state) % 8), np.uint64)


def _opened(game: str, state: str | None) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # of its own old name
            import stable_retro as retro
    except ImportError as error:
        raise InputError(
            f"{game}: needs an extra; in a clone of playalong, run pip install '.[retro]'"
        ) from error
    known = retro.data.Integrations.ALL
    if game not in retro.data.list_games(known) and not retro.data.list_states(game, known):
        raise InputError(
            f"{game}: stable-retro has no such game. Its names are like Airstriker-Genesis-v0"
        )
    if state is not None and state not in (states := retro.data.list_states(game, known)):
        raise InputError(f"{game}: state must be one of {states}, not {state!r}")
    try:
        return retro.RetroEnv(
            game,
            state or retro.State.DEFAULT,
            use_restricted_actions=retro.Actions.DISCRETE,
            inttype=known,
            render_mode=None,
        )
    except FileNotFoundError as error:
        raise InputError(
            f"{game}: has no ROM. Import your own with python -m stable_retro.import FOLDER"
        ) from error
    except RuntimeError as error:
        raise InputError(
            f"{game}: stable-retro allows one emulator a process; close your own first ({error})"
        ) from error
