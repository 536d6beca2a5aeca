"""A hall to walk along, with a laser to wait for, a key, a hidden lever and a score line."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np

import playalong as pa

STAY, RIGHT, LEFT, USE = range(4)
KEY, LASER, LEVER, END = 20, 36, 52, 74


class State(NamedTuple):
    x: int = 6
    time: int = 0
    has_key: bool = False
    pulled: bool = False
    lives: int = 3


class Hall(gym.Env):
    """The lever scores 50, and shows only in the score line. A `wall` cannot be passed."""

    observation_space = gym.spaces.Box(0, 255, (105, 80, 3), np.uint8)
    action_space = gym.spaces.Discrete(4)

    def __init__(self, wall=END, key_works=True, lever_shows=True):
        self.wall, self.key_works, self.lever_shows = wall, key_works, lever_shows

    def draw(self):
        x, time, has_key, pulled, lives = self.state
        frame = np.zeros((105, 80, 3), np.uint8)
        frame[70:] = 120
        frame[2:5, 60:64] = 250 * (pulled and self.lever_shows)
        frame[10:13, : 5 * lives] = 180
        frame[50:56, KEY - 2 : KEY + 2] = 0 if has_key else 220
        frame[45:70, LASER, 2] = 255 * (time % 32 < 26)
        frame[58:68, x - 2 : x + 2] = (255, 0, 0)
        return frame

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = State()
        return self.draw(), {"lives": 3}

    def step(self, action):
        x, time, has_key, was_pulled, lives = self.state
        x, time = (
            int(np.clip(x + 2 * (action == RIGHT) - 2 * (action == LEFT), 6, self.wall)),
            time + 1,
        )
        has_key |= action == USE and x == KEY and self.key_works
        pulled = was_pulled or (action == USE and x == LEVER)
        if abs(x - LASER) <= 2 and time % 32 < 26:
            x, lives = 6, lives - 1
        self.state = State(x, time, has_key, pulled, lives)
        return self.draw(), 50 * (pulled - was_pulled), not lives, False, {"lives": lives}

    def clone_state(self):
        return self.state

    def restore_state(self, state):
        self.state = state


class RedFinder(pa.ControlFeaturizer):
    """Knows the avatar by its colour, so that these tests need no training."""

    def spot(self, stacks, near=()):
        reds = [np.argwhere((stack[-1] == (255, 0, 0)).all(axis=2)) for stack in stacks]
        return np.array([[*(red.mean(axis=0)[::-1] + 0.5), 9] for red in reds])

    def track(self, frames):
        return self.locate(np.asarray(frames)[:, None])

    def refit(self, *arguments):
        return 0


WAY = [RIGHT] * 7 + [USE] + [RIGHT] * 6 + [STAY] * 12 + [RIGHT] * 10 + [USE] + [RIGHT] * 11


def hall_route(**game):
    hall = Hall(**game)
    frames = [hall.reset()[0], *(hall.step(action)[0] for action in WAY)]
    assert hall.state == State(END, len(WAY), True, True, 3)
    return pa.Route.from_video(np.array(frames), RedFinder())
