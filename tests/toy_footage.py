"""A tiny game and its videos: a red square that the player moves, and a white one on patrol."""

import gymnasium as gym
import numpy as np

SIDE = 42
_MOVES = np.array([(0, 0), (2, 0), (-2, 0), (0, 2), (0, -2)])


def draw(x, y, time):
    frame = np.full((SIDE, SIDE, 3), 20, np.uint8)
    patrol = abs(time * 2 % 72 - 36)
    frame[37:41, patrol : patrol + 4] = 255
    frame[y : y + 5, x : x + 4] = (220, 60, 60)
    return frame


class PatrolGame(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    action_space = gym.spaces.Discrete(len(_MOVES))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = (18, 14, 0)
        return draw(*self.state), {}

    def step(self, action):
        x, y = np.clip(self.state[:2] + _MOVES[action], 2, (36, 30))
        self.state = (x, y, self.state[2] + 1)
        return draw(*self.state), 0.0, False, False, {}


class PatrolGameWithSnapshots(PatrolGame):
    def clone_state(self):
        return self.state

    def restore_state(self, state):
        self.state = state


def walk(seed, length=60):
    """A random walk's frames."""
    game, rng = PatrolGame(), np.random.default_rng(seed)
    game.reset()
    actions = np.repeat(rng.integers(1, len(_MOVES), length), 4)[:length]
    return np.array([game.step(action)[0] for action in actions])
