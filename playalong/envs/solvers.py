"""Winning actions for the games that have a solver."""

import gymnasium as gym

from playalong.datasets.screens import env_name
from playalong.envs.zelda.game import ZeldaGame
from playalong.envs.zelda.solver import solve as solve_zelda
from playalong.errors import InputError


def winning_actions(env: gym.Env, seed: int) -> list[int]:
    """Actions that win the episode that `env.reset(seed=seed)` starts."""
    game = env.unwrapped
    if isinstance(game, ZeldaGame):
        env.reset(seed=seed)
        return solve_zelda(game.clone_state())
    raise InputError(f"{env_name(env)}: only Zelda has a solver")
