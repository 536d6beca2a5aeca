"""From what a user types after `--env` to a game."""

import os
import re
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from playalong.core.errors import InputError, wrong_kind
from playalong.core.plugins import Registry, label, names_code
from playalong.games.adapter import Game
from playalong.games.mujoco import choose_renderer

ATARI_ID = "playalong/Atari-v0"
ZELDA_ID = "playalong/Zelda-v0"
MINIGRID_ID = "playalong/MiniGrid-v0"
RETRO_ID = "playalong/Retro-v0"
COINRUN_ID = "playalong/CoinRun-v0"
SHORT_NAMES: dict[str, tuple[str, dict[str, Any]]] = {
    "montezuma": (ATARI_ID, {"game": "montezuma_revenge"}),
    "pitfall": (ATARI_ID, {"game": "pitfall"}),
    "private-eye": (ATARI_ID, {"game": "private_eye"}),
    "zelda": (ZELDA_ID, {"level": 0}),
    **{f"zelda-{level}": (ZELDA_ID, {"level": level}) for level in (*range(5), "maze")},
    "doorkey": (MINIGRID_ID, {"game": "MiniGrid-DoorKey-8x8-v0", "layout": 0}),
    "coinrun": (COINRUN_ID, {"level": 1}),
    **{f"coinrun-{part}": (COINRUN_ID, {"level": part}) for part in ("train", "test")},
}
GAMES = Registry("game", {})  # env classes and factories from other packages
_DRAWN: set[str] = set()  # games that are known to need a render mode. Some take a second to make.
_USUAL_FOR_ATARI = {
    "game": None,
    "frameskip": 4,
    "repeat_action_probability": 0.25,
    "mode": None,
    "difficulty": None,
    "full_action_space": False,
    "max_num_frames_per_episode": 108_000,
}


def make_game(name: str, *, exact: bool = False, **arguments: Any) -> gym.Env:
    """Make a Gymnasium env from any name that `--env` takes.

    Args:
        name: A short name such as "montezuma", a Gymnasium id, or `module:name`. "zelda@FILE" is
            Zelda on a level file, "coinrun@N" is level N, "ID@N" is layout N of a MiniGrid or
            BabyAI id, and "retro@GAME" is a game of stable-retro's.
        exact: Turn off an Atari game's sticky actions and no-op starts, so that actions replay.
        arguments: Keywords for `gym.make`.

    Raises InputError for an unknown name or keyword.
    """
    if not isinstance(name, str):
        raise wrong_kind("name", "a game's name or a Gymnasium id", name)
    choose_renderer()
    target, defaults = _resolve(name)
    env = _make(name, target, {**defaults, **arguments})
    if exact:
        Game(env).make_exact()
    return env


def remake_game(saved: dict[str, Any] | None) -> gym.Env:
    """The game that a route names. That is never a module to import."""
    if saved is None or ":" in saved["id"]:
        raise InputError("this route does not say which game it is for; give --env (env=)")
    choose_renderer()
    name = saved["id"]
    if name in GAMES:
        return _make(name, _own_spec(name), saved["arguments"])
    if not _is_registered(name):
        raise InputError(f"{name}: this route's game is not installed; give --env (env=)")
    return _make(name, name, saved["arguments"])


def _make(name: str, target: str | EnvSpec, arguments: dict[str, Any]) -> gym.Env:
    try:
        drawn = {"render_mode": "rgb_array", **arguments}
        env = gym.make(target, disable_env_checker=True, **(drawn if name in _DRAWN else arguments))
        if env.render_mode is None and "rgb_array" in env.metadata.get("render_modes", ()):
            with suppress(TypeError):  # it takes no such argument
                drawn["render_mode"] = "rgb_array"
                env, undrawn = gym.make(target, disable_env_checker=True, **drawn), env
                undrawn.close()
                _DRAWN.add(name)
    except (gym.error.Error, ImportError, TypeError) as error:
        cause = str(error).partition(" was raised from")[0]
        raise InputError(f"{name}: cannot make this game ({cause})") from error
    return env


def _is_registered(name: str) -> bool:
    import_module("ale_py")  # which registers its ids
    return name in gym.registry


def _own_spec(name: str) -> EnvSpec:
    # Older Gymnasium refuses a bare wrapper class, for its `metadata`.
    return EnvSpec(name if name in GAMES else f"own/{label(name)}", partial(GAMES.load(name)))


def _names_a_factory(name: str) -> bool:
    """Gymnasium's own `module:Id` looks the same."""
    module, _, last = name.partition(":")
    with suppress(ImportError):
        import_module(module)
    return names_code(name) and last not in gym.registry and module in sys.modules


def _as_our_atari(spec: EnvSpec) -> dict[str, Any]:
    """The ALE id's own settings, less those that are `AtariGame`'s defaults."""
    return {
        key: spec.kwargs[key]
        for key, usual in _USUAL_FOR_ATARI.items()
        if spec.kwargs.get(key, usual) != usual
    }


def _resolve(name: str) -> tuple[str | EnvSpec, dict[str, Any]]:
    if name in SHORT_NAMES:
        return SHORT_NAMES[name]
    game, at, variant = name.partition("@")
    if at and game == "zelda":
        if not variant:
            raise InputError(f"{name}: a level file must follow the @")
        # Shells leave a ~ after @ alone, and Path.expanduser raises on an unknown user.
        return ZELDA_ID, {"level": Path(os.path.expanduser(variant))}  # noqa: PTH111
    if at and game == "retro":
        return RETRO_ID, {"game": variant}
    is_grid = game.startswith(("MiniGrid-", "BabyAI-"))
    if at and (is_grid or game == "coinrun") and not re.fullmatch(r"[0-9]{1,18}", variant):
        raise InputError(
            f"{name}: the {'layout' if is_grid else 'level'} after @ must be a whole number"
        )
    if game == "coinrun":
        return COINRUN_ID, {"level": int(variant)}
    if is_grid:
        return MINIGRID_ID, {"game": game, "layout": int(variant) if at else None}
    if name in GAMES or (":" in name and _names_a_factory(name)):
        return _own_spec(name), {}
    if ":" in name:
        return name, {}
    if not _is_registered(name):
        known = ", ".join([*SHORT_NAMES, *GAMES.names, "retro@GAME"])
        raise InputError(
            f"{name}: no such game; give {known}, a Gymnasium id or module:name. "
            "If a package registers it, write module:Id, as in metaworld:Meta-World/MT1"
        )
    if "ale_py" in str(gym.spec(name).entry_point):
        return ATARI_ID, _as_our_atari(gym.spec(name))
    return name, {}
