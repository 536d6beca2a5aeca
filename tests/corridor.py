"""A game whose right rewards are obvious: a lit cell in a corridor, with three lives."""

import gymnasium as gym
import numpy as np

import playalong as pa
from playalong.featurizers.baselines import PixelFeaturizer

CELLS = 8
STAY, RIGHT, LEFT, DIE, LEAP = range(5)


def draw(cell):
    frame = np.zeros((64, 64, 3), np.uint8)
    frame[:, 8 * cell : 8 * cell + 8] = 255
    return frame


class Corridor(gym.Env):
    """Ends at the last cell, which scores 10, or with the last life."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    action_space = gym.spaces.Discrete(5)

    def __init__(self, render_mode=None, pictures=True):
        self.render_mode, self.pictures = render_mode, pictures
        picture = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)
        self.observation_space = picture if pictures else gym.spaces.Discrete(CELLS)

    def observe(self):
        return draw(self.cell) if self.pictures else self.cell

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.lives = 0, 3
        return self.observe(), {"lives": self.lives}

    def step(self, action):
        move = {STAY: 0, RIGHT: 1, LEFT: -1, DIE: -CELLS, LEAP: 4}[int(action)]
        self.cell = int(np.clip(self.cell + move, 0, CELLS - 1))
        self.lives -= int(action == DIE)
        won = self.cell == CELLS - 1
        return self.observe(), 10 * won, won or self.lives == 0, False, {"lives": self.lives}

    def render(self):
        return draw(self.cell)


class Unrepeatable(Corridor):
    """Its pictures count every step that any copy has taken, so nothing restores it."""

    steps = 0

    def observe(self):
        Unrepeatable.steps += 1
        return draw(self.cell) ^ np.uint8(Unrepeatable.steps % 251)


gym.register("Corridor-v0", Corridor)


def corridor_route(cells=range(CELLS), **rule):
    frames = np.array([draw(cell) for cell in cells])
    return pa.Route.from_video(frames, PixelFeaturizer(), rule=pa.Rule(landmarks=False, **rule))
