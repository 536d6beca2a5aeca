"""Making as many copies of the user's game as a job needs, in any process."""

import copy
import json
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, get_args

import gymnasium as gym

from playalong.core.errors import InputError, wrong_kind
from playalong.core.plugins import label
from playalong.games.adapter import ADDED_BY_MAKE, Game
from playalong.games.names import ATARI_ID, RETRO_ID, make_game, remake_game
from playalong.games.probing import keeps_state, replays_exactly
from playalong.games.protocols import Protocol
from playalong.games.snapshots import CopiedSnapshots, ReplayedSnapshots, layers_of

GameSource = str | gym.Env | Callable[[], gym.Env]
_ACCEPTED = "a game's name, a Gymnasium env, or a function that makes one"


def describe_game(env: gym.Env) -> dict[str, Any] | None:
    """What makes the unwrapped game again, if it came from `gym.make` with plain arguments."""
    spec = env.unwrapped.spec
    if spec is None:
        return None
    arguments = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
    limits = [e._max_episode_steps for e in layers_of(env) if isinstance(e, gym.wrappers.TimeLimit)]
    if limits and min(limits) != getattr(gym.registry.get(spec.id), "max_episode_steps", None):
        arguments["max_episode_steps"] = min(limits)
    try:
        return {"id": spec.id, "arguments": json.loads(json.dumps(arguments))}
    except TypeError:
        return None


class GameMaker:
    """Each call makes a new game. An env that the user gave is copied, and never played.

    A game with no snapshots is lent them, if copying its attributes is shown to keep its state.
    """

    def __init__(self, source: GameSource, arguments: Mapping[str, Any] = {}) -> None:
        """`arguments` are keywords for `gym.make`, and so need a game's name."""
        if arguments and not isinstance(source, str):
            raise InputError("env_args are for a game's name; give your own env its keywords")
        self._is_named = isinstance(source, str)
        self._spec: Any = None
        self._replays = self._is_noop = False
        self._make: Callable[[], Any]
        if isinstance(source, str):
            self.name, self._make = source, partial(make_game, source, **arguments)
        elif isinstance(source, gym.Env):
            _refuse_stock_retro(source)
            self.name, self._make = Game(source).name, _copier(source)
        elif callable(source):
            self.name, self._make = label(source), source
        else:
            raise wrong_kind("env", _ACCEPTED, source)

    @classmethod
    def of(cls, source: "GameSource | GameMaker") -> "GameMaker":
        return source if isinstance(source, GameMaker) else cls(source)

    @classmethod
    def for_saved(
        cls,
        saved: dict[str, Any] | None,
        source: "GameSource | GameMaker | None",
        arguments: Mapping[str, Any] | None = None,
    ) -> "GameMaker":
        """The game that a route was made for, unless `source` gives another.

        `arguments` are more keywords for `gym.make`.
        """
        if source is not None:
            return cls(source, arguments) if arguments else cls.of(source)  # type: ignore[arg-type]
        if saved is not None and arguments:
            saved = {**saved, "arguments": {**saved["arguments"], **arguments}}
        return cls(partial(remake_game, saved))

    def __call__(self, *, exact: bool = False) -> Game:
        game = self.bare()
        if not game.has_snapshots and (self._replays or self._can_be_copied):
            game = Game((ReplayedSnapshots if self._replays else CopiedSnapshots)(game.env))
        if exact:
            game.make_exact()
        elif self._is_noop:
            game.member("turn_off_sticky_actions")()
        return game

    def under(self, protocol: Protocol) -> "GameMaker":
        """`sticky` leaves the game as it is. `noop` leaves an Atari game only its no-op starts."""
        if protocol not in get_args(Protocol):
            raise wrong_kind("protocol", "sticky or noop", protocol)
        maker = copy.copy(self)
        maker._is_noop = protocol == "noop"
        if maker._is_noop:
            with self.bare() as game:
                if game.member("turn_off_sticky_actions") is None:
                    raise InputError(
                        f"{game.name}: --protocol noop is for an Atari game that is given by name"
                    )
        return maker

    def with_snapshots(self) -> "GameMaker":
        """For a search: failing all else, slow ones by replay, if the game repeats from a seed."""
        replaying = copy.copy(self)
        with self(exact=True) as game:
            replaying._replays = self._replays or (not game.has_snapshots and replays_exactly(game))
        return replaying

    @cached_property
    def _can_be_copied(self) -> bool:
        with self.bare() as one, self.bare() as other:
            try:
                return keeps_state(*(Game(CopiedSnapshots(game.env)) for game in (one, other)))
            except Exception:  # whatever a half-copied game raises
                return False

    def bare(self) -> Game:
        """With no snapshots but its own."""
        if self._spec is not None:  # the user's script registered it, and this may be a worker
            gym.registry.setdefault(self._spec.id, self._spec)
        try:
            env = self._make()
        except TypeError as error:
            raise InputError(f"env must be {_ACCEPTED} with no arguments ({error})") from error
        if not isinstance(env, gym.Env):
            raise wrong_kind(f"what {self.name} returns", "one Gymnasium env", env)
        _refuse_stock_retro(env, then=env.close)
        if env.unwrapped.spec is not None:
            self._spec = gym.registry.get(env.unwrapped.spec.id)
        return Game(env)

    @cached_property
    def description(self) -> dict[str, Any] | None:
        """As `describe_game`, but None if that would lose the user's own wrappers."""
        with self() as game:
            usual = (*ADDED_BY_MAKE, gym.wrappers.TimeLimit)
            is_plain = all(isinstance(layer, usual) for layer in layers_of(game.env)[:-1])
            return describe_game(game.env) if is_plain or self._is_named else None

    @cached_property
    def identity(self) -> Any:
        """What a resumed job must find unchanged. It goes by content, such as a level's text."""
        with self() as game:
            layers = [e for e in layers_of(game.env) if not isinstance(e, ADDED_BY_MAKE)]
            spaces = [str(game.env.observation_space), str(game.env.action_space)]
            return [describe_game(game.env), [type(e).__name__ for e in layers], spaces]

    @property
    def is_atari(self) -> bool:
        return self.description is not None and self.description["id"] == ATARI_ID

    @property
    def can_change_frameskip(self) -> bool:
        return self.description is not None and self.description["id"] in (ATARI_ID, RETRO_ID)

    def with_arguments(self, **arguments: Any) -> "GameMaker":
        assert self.description is not None
        changed = {**self.description, "arguments": {**self.description["arguments"], **arguments}}
        return GameMaker.for_saved(changed, None)


@contextmanager
def opened(source: "GameSource | GameMaker | None") -> Iterator[Game | None]:
    """The caller's own env, which stays open, or else a new game that is closed afterwards."""
    if source is None or isinstance(source, gym.Env):
        yield None if source is None else Game(source)
        return
    with GameMaker.of(source)() as game:
        yield game


def _refuse_stock_retro(env: gym.Env, then: Callable[[], None] = lambda: None) -> None:
    if type(env.unwrapped).__name__ == "RetroEnv":
        then()
        name = f"retro@{env.unwrapped.gamename}"  # type: ignore[attr-defined]
        raise InputError(
            "stable-retro allows one emulator a process, and this job needs several games. "
            f"Close yours, and give {name!r} as the env, or wrap playalong.make_game({name!r})"
        )


def _copier(env: gym.Env) -> Callable[[], gym.Env]:
    import cloudpickle

    try:
        return partial(_unpickled, cloudpickle.dumps((env, env.unwrapped.spec)))
    except Exception as error:  # whatever the env's own parts raise
        raise InputError(
            f"{Game(env).name}: cannot be copied ({error}); pass a function that makes it as env"
        ) from error


def _unpickled(pickled: bytes) -> gym.Env:
    env, spec = pickle.loads(pickled)
    env.unwrapped.spec = spec  # an EzPickle env is constructed again, and so comes back without it
    return env
