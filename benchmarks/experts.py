"""Controllers that the benchmarks film. They read the true state, and no agent ever sees them."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from playalong.games.maker import GameMaker

Expert = Callable[[gym.Env, np.ndarray], Any]


def rock(env: gym.Env, state: np.ndarray) -> Any:
    is_discrete = isinstance(env.action_space, gym.spaces.Discrete)
    return 2 * int(state[1] >= 0) if is_discrete else np.float32([1 if state[1] >= 0 else -1])


def swing_up(env: gym.Env, state: np.ndarray) -> np.ndarray:
    cosine, sine, speed = state
    lacking = 15 - (speed**2 / 2 + 15 * cosine)
    torque = (
        -10 * np.arctan2(sine, cosine) - 2 * speed if cosine > 0.85 else lacking * np.sign(speed)
    )
    return np.float32([np.clip(torque, -2, 2)])


def land(env: gym.Env, state: np.ndarray) -> np.ndarray:
    from gymnasium.envs.box2d.lunar_lander import heuristic

    return heuristic(env, state).astype(np.float32)


def stride() -> Expert:
    """Gymnasium's scripted BipedalWalker, which keeps track of which leg is which."""
    from gymnasium.envs.box2d.bipedal_walker import BipedalWalkerHeuristics

    walker = BipedalWalkerHeuristics()
    return lambda _, state: np.float32(walker.step_heuristic(state))


def scripted_arm(task: str) -> Expert:
    from metaworld.policies import ENV_POLICY_MAP

    policy = ENV_POLICY_MAP[f"{task}-v3"]()
    return lambda _, state: np.float32(policy.get_action(state.copy()).clip(-1, 1))


def reach(env: gym.Env, state: Any) -> np.ndarray:
    towards = 4 * (state["desired_goal"] - state["achieved_goal"])
    return np.float32([*towards, 0]).clip(-1, 1)


def planned_actions(name: str, seed: int, steps: int, hold: int) -> list[np.ndarray]:
    """A gait found by sampling plans on the env's own reward. Each action lasts `hold` steps."""
    knots, samples, rng = 10, 24, np.random.default_rng(seed)
    with GameMaker(name)() as game:
        game.reset(seed, draw=False)
        plan, actions = np.zeros((knots, *game.env.action_space.shape), np.float32), []

        def value(tried: np.ndarray) -> float:
            game.restore(here)
            total = 0.0
            for action in tried.repeat(hold, axis=0):
                total += (time_step := game.step(action, draw=False)).reward
                if time_step.terminated:
                    return total - 100
            return total

        while len(actions) < steps:
            here = game.snapshot()
            for spread in (0.6, 0.25):
                noise = spread * rng.standard_normal((samples, *plan.shape), np.float32)
                plan = max([plan, *(plan + noise).clip(-1, 1)], key=value)
            game.restore(here)
            for _ in range(hold):
                actions.append(plan[0])
                if game.step(plan[0], draw=False).over:
                    return actions
            plan = np.roll(plan, -1, axis=0)
    return actions
