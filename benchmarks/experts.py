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


def push(env: gym.Env, state: Any) -> np.ndarray:
    """For FetchPush: go over the block to the side away from the goal, come down, and push."""
    hand, block, goal = state["observation"][:3], state["achieved_goal"], state["desired_goal"]
    way = (goal - block) * [1, 1, 0]
    if (left := np.linalg.norm(way)) < 0.015:
        return np.zeros(4, np.float32)
    way, offset = way / left, (hand - block) * [1, 1, 0]
    is_behind = offset @ way < -0.02 and np.linalg.norm(offset - (offset @ way) * way) < 0.02
    aim = block - 0.065 * way + [0, 0, 0.07 * (not is_behind)]
    if is_behind and hand[2] < block[2] + 0.015:
        aim = block + way * (min(left, 0.04) - 0.035)
    return np.float32([*(12 * (aim - hand)), 0]).clip(-1, 1)


def drive(env: gym.Env, _: np.ndarray) -> np.ndarray:
    """For CarRacing: steer at a point of the track ahead, and slow down before a bend."""
    game = env.unwrapped
    hull, track = game.car.hull, np.array(game.track)[:, 2:]
    nearest = np.linalg.norm(track - hull.position, axis=1).argmin()

    def bearing(tiles: int) -> float:
        right, ahead = hull.GetLocalPoint(track[(nearest + tiles) % len(track)].tolist())
        return float(np.arctan2(right, ahead))

    excess = np.linalg.norm(hull.linearVelocity) - max(32, 65 - 70 * abs(bearing(9)))
    return np.float32([np.clip(bearing(3), -1, 1), 0.25 * (excess < 0), 0.4 * (excess > 4)])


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
