"""Stock envs as a user's own would be: playalong has no adapter that sets their state."""

import gymnasium as gym
from gymnasium.envs.box2d.bipedal_walker import BipedalWalker


class OwnWalker(BipedalWalker):
    """The adapter goes by the module that a class is defined in."""


gym.register("OwnWalker-v0", OwnWalker, max_episode_steps=1600)
