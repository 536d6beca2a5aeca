"""Telling another level of a game from another game.

A game's lineage is its title on a console, or else the names of its env's classes. Levels of one
game share a class, or at least a base class.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.games.adapter import Game

_LIBRARIES = ("gymnasium", "playalong", "ale_py", "minigrid")
_COMMON_BASES = {
    *("Env", "Generic", "object", "ABC", "EzPickle"),
    *("MujocoEnv", "BaseMujocoEnv", "GoalEnv", "BaseRobotEnv", "MujocoRobotEnv"),
}
_STOCK = "stock "  # marks a name that no user's class has
_THUMBNAIL, _SAME_SCREEN = FrameFormat(24, 24, grey=True), 0.7  # a correlation


def _lineage(kind: type, title: str | None) -> list[str]:
    names = [base.__name__ for base in kind.__mro__]
    if "PaidGame" in names:  # a wrapper in an env's clothes, which has checked its own game
        return []
    if title and {"AtariEnv", "AtariGame", "RetroGame"}.intersection(names):
        return [_STOCK + title]
    if {"MiniGridEnv", "MiniGridGame"}.intersection(names):
        return [_STOCK + "MiniGrid"]
    return [
        _STOCK * (base.__module__.partition(".")[0] in _LIBRARIES) + base.__name__
        for base in kind.__mro__
        if base.__name__ not in _COMMON_BASES
    ]


def lineage_of(env: gym.Env) -> list[str]:
    return _lineage(type(env.unwrapped), getattr(env.unwrapped, "_game", None))


def lineage_of_spec(spec: EnvSpec | None, arguments: Mapping[str, Any] = {}) -> list[str]:
    """Empty, which means unknown, unless `spec` names a class."""
    kind: Any = spec and spec.entry_point
    with suppress(ImportError, gym.error.DependencyNotInstalled):
        kind = load_env_creator(kind) if isinstance(kind, str) else kind
    if spec is None or not isinstance(kind, type):
        return []
    return _lineage(kind, {**spec.kwargs, **arguments}.get("game"))


def lineage_of_saved(game: Mapping[str, Any] | None) -> list[str]:
    """From the `id` and `arguments` that a saved thing keeps of its game."""
    return [] if game is None else lineage_of_spec(gym.registry.get(game["id"]), game["arguments"])


def require_related(what: object, made_for: Collection[str], given: Collection[str]) -> None:
    """Refuse two different stock games. A user's own class may wrap any game, so it passes."""
    both_stock = all(name.startswith(_STOCK) for name in (*made_for, *given))
    if both_stock and _are_unrelated(made_for, given):
        raise _other_game(what, made_for, given)


def require_same_game(
    what: object, made_for: Collection[str], game: Game, opening: np.ndarray | None = None
) -> None:
    """As `require_related`. A user's unrelated class passes only if it starts on `opening`."""
    given = lineage_of(game.env)
    require_related(what, made_for, given)
    if opening is not None and _are_unrelated(made_for, given):
        ours, theirs = (prepare_frame(p, _THUMBNAIL) for p in (opening, game.reset(0).picture))
        if cv2.matchTemplate(ours, theirs, cv2.TM_CCOEFF_NORMED).item() < _SAME_SCREEN:
            raise _other_game(what, made_for, given)


def _are_unrelated(made_for: Collection[str], given: Collection[str]) -> bool:
    return bool(made_for and given and set(made_for).isdisjoint(given))


def _other_game(what: object, made_for: Collection[str], given: Collection[str]) -> InputError:
    one, other = (next(iter(names)).removeprefix(_STOCK) for names in (made_for, given))
    return InputError(f"{what}: was made for {one}, and {other} is another game; check --env")
