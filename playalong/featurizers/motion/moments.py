"""An embedding of where the moving things are, how they lie, and how fast they go."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import gymnasium as gym
import numpy as np
import torch
from torch import nn

from playalong.core.errors import InputError, require_positive
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.datasets.dataset import as_videos
from playalong.featurizers.fixed import FixedFeaturizer
from playalong.featurizers.motion.colours import (
    TABLE_SIZE,
    colour_numbers,
    find_palette,
    share_table,
)
from playalong.featurizers.training.footage import video_name
from playalong.featurizers.training.settings import Tuning
from playalong.games.adapter import Game
from playalong.games.maker import GameSource, opened

_SIDE = 160
_MOMENTS = 4  # the centre's x and y, and the two terms of the lie


class NoMoversError(InputError):
    pass


@dataclass(frozen=True)
class MomentsTuning(Tuning):
    things: int = 3
    """At most. Each is a colour."""
    palette: int = 10
    tolerance: float = 40
    """The largest colour distance, out of 255, from a blend of two palette colours. It allows for
    compression."""
    faint: float = 0.2
    """A smaller share of a pixel is noise."""
    kept_area: float = 0.75
    """From one action to the next, while it is in sight. Flames and arrows keep less."""
    least_travel: float = 0.5
    """Pixels, in an episode. Scenery's centre shifts less as things pass before it."""
    play: tuple[int, int, int] = (6, 10, 8)
    """Episodes, actions in each, and the steps for which one is held: enough to get moving."""
    pictures_a_second: float = 15
    """An agent holds each action until the next, since drawing costs far more than a step."""
    radians: float = 0.3
    """The angle by which the embedding turns over the videos' spread. It is small, so that distant
    states stay in order."""
    most_frames: int = 600
    """The most frames of a video that are used to find its colours."""


class MomentsFeaturizer(FixedFeaturizer):
    """Image moments of each colour that moves and keeps its area, and their change in `gap` steps.

    It suits simulators that draw flat shapes from a fixed camera. `fit` finds the colours in the
    game's random play, or else in the videos, and the scales in the videos.
    """

    method = "moments"
    frame_format = FrameFormat(_SIDE, _SIDE)
    tuning: MomentsTuning = MomentsTuning()
    wants_centring = False
    learns_from_videos = True
    sees_motion = True
    usual_reward = "path"

    def __init__(self, gap: int = 1) -> None:
        super().__init__()
        require_positive(gap=gap)
        things = self.tuning.things
        self.frame_stack = gap + 1
        self.feature_vector_size = 4 * _MOMENTS * things
        self.network = nn.Module()
        shapes = {
            "shares": (things, TABLE_SIZE),
            "scenery": (things, _SIDE, _SIDE),
            "areas": (things,),
            "scales": (2,),
        }
        for name, shape in shapes.items():
            self.network.register_buffer(name, torch.zeros(shape))

    @classmethod
    def for_game(cls, env: gym.Env | None, **settings: Any) -> Self:
        rate = 0 if env is None else Game(env).steps_per_second
        return cls(**{"gap": max(1, round(rate / cls.tuning.pictures_a_second)), **settings})

    @property
    def gap(self) -> int:
        return self.frame_stack - 1

    def settings(self) -> dict[str, Any]:
        return {"gap": self.gap}

    def _arrays(self) -> list[np.ndarray]:
        return [buffer.cpu().numpy() for buffer in self.network.buffers()]

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        before, now = (self._things(stacks[:, at]) for at in (0, -1))
        speeds, scales = np.nan_to_num(now - before), self._arrays()[3]
        angles = np.hstack([np.nan_to_num(now) * scales[0], speeds * scales[1]])
        is_thing = np.tile(np.repeat(self._arrays()[2] > 0, _MOMENTS), 4)
        embeddings = np.hstack([np.cos(angles), np.sin(angles)]) * is_thing
        is_seen = ~np.isnan(now).any(axis=1, keepdims=True)
        return torch.from_numpy(is_seen * embeddings / math.sqrt(max(1, is_thing.sum() // 2)))

    def _things(self, frames: np.ndarray) -> np.ndarray:
        """Each one's moments, in pixels, end to end. NaN where it is out of sight."""
        shares, scenery, areas, _ = self._arrays()
        found = np.zeros((len(frames), len(areas), _MOMENTS), np.float32)
        numbers = colour_numbers(frames)
        for thing in np.flatnonzero(areas):
            measured = _measured(numbers, shares[thing], scenery[thing])
            is_seen = measured[:, :1] > self.tuning.faint * areas[thing]
            found[:, thing] = np.where(is_seen, measured[:, 1:], np.nan)
        return found.reshape(len(frames), -1)

    def fit(
        self,
        videos: Any,
        steps: int | None = None,
        *,
        env: GameSource | None = None,
        **options: Any,
    ) -> Self:
        sequences = as_videos(videos, self.frame_format)
        shown = [
            prepare_frames(video[: self.tuning.most_frames], self.frame_format)
            for video in sequences
        ]
        played, name = [], video_name(sequences[0], 0)
        with opened(env) as game:
            if game is not None:
                played, name = self._play(game, options.get("seed", 0)), game.name
        self._find_things(played or shown, name)
        things = [self._things(frames) for frames in shown]
        for index, seen in enumerate(things):
            name = video_name(sequences[index], index)
            if np.isnan(seen).any(axis=1).mean() > 0.5:
                raise InputError(f"{name}: does not show the things that move in this game")
            if len(seen) <= self.gap or not np.nanstd(seen, axis=0).any():
                raise InputError(f"{name}: shows no movement, so there is nothing to follow")
        spreads = _spreads([(seen[: -self.gap], seen[self.gap :]) for seen in things])
        if played:  # a video may start so near its goal that it shows little of the game
            pairs = [(self._things(run[::2]), self._things(run[1::2])) for run in played]
            spreads = np.fmax(spreads, _spreads(pairs))
        self.network.get_buffer("scales")[:] = self.tuning.radians / torch.tensor(spreads)
        return super().fit(videos, steps, **options)

    def _play(self, game: Game, seed: int) -> list[np.ndarray]:
        """Each episode's pictures, in pairs that are `gap` apart."""
        (episodes, actions, hold), rng = self.tuning.play, np.random.default_rng(seed)
        space, runs = copy.deepcopy(game.env.action_space), []
        space.seed(seed)
        for episode in range(episodes):
            game.reset(seed + episode, draw=False)
            pictures: list[np.ndarray] = []
            for _ in range(actions):
                action = space.sample() if game.is_continuous else rng.choice(game.actions)
                before = game.hold(action, max(1, hold - self.gap))
                pictures.append(before.picture.copy())
                after = before if before.over else game.hold(action, self.gap)
                pictures.append(after.picture.copy())
                self.game_steps += max(hold, self.gap + 1)
                if after.over:
                    break
            runs.append(prepare_frames(pictures, self.frame_format))
        return runs

    def _find_things(self, runs: Sequence[np.ndarray], name: str) -> None:
        tuned, frames = self.tuning, np.concatenate(runs)
        table = share_table(find_palette(frames, tuned.palette, tuned.tolerance), tuned.tolerance)
        numbers, starts = colour_numbers(frames), np.cumsum([len(run) for run in runs])[:-1]
        things = []
        for shares in table[1:]:  # the commonest colour is the background
            always = cv2.dilate(shares[numbers].min(axis=0), np.ones((3, 3), np.uint8))
            scenery = always + tuned.faint
            measured = _measured(numbers, shares, scenery)
            area = np.quantile(measured[:, 0], 0.9)
            travel = np.median(
                [np.ptp(run[:, 1:3], axis=0).max() for run in np.split(measured, starts)]
            )
            less, more = np.sort([measured[:-2, 0], measured[2:, 0]], axis=0)
            is_whole = (
                area > 0 and np.median((less / (more + 1e-6))[more > area / 2]) > tuned.kept_area
            )
            if is_whole and travel > tuned.least_travel:
                things.append((shares, scenery, area))
        if not things:
            raise NoMoversError(f"{name}: has no patch of one colour that moves and keeps its area")
        for buffer, values in zip(
            self.network.buffers(), zip(*things[: tuned.things], strict=True), strict=False
        ):
            buffer.zero_()[: len(values)] = torch.tensor(np.array(values))


def _spreads(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The standard deviations of the positions and of the speeds, from moments a gap apart."""
    before, after = (np.vstack(side) for side in zip(*pairs, strict=True))
    return np.sqrt([np.nanvar(part, axis=0).sum() for part in (after, after - before)])


def _measured(numbers: np.ndarray, shares: np.ndarray, scenery: np.ndarray) -> np.ndarray:
    """For each frame: a colour's area, its centre, and its lie, which grows with its length."""
    measured = np.zeros((len(numbers), 1 + _MOMENTS), np.float32)
    for row, frame in zip(measured, numbers, strict=True):
        moments = cv2.moments(np.maximum(shares.take(frame) - scenery, 0))
        if (area := moments["m00"]) > 0:
            size = math.sqrt(area * abs(moments["mu20"] + moments["mu02"])) + 1e-6
            lie = (moments["mu20"] - moments["mu02"]) / size, 2 * moments["mu11"] / size
            row[:] = area, moments["m10"] / area, moments["m01"] / area, *lie
    return measured
