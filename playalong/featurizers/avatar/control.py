"""An embedding of where the avatar is, learned from the agent's own play."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from playalong.core.budget import Budget
from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat
from playalong.featurizers.avatar.locator import PIXEL_SCALE, Locator, pixel_scales
from playalong.featurizers.avatar.play import OwnPlay
from playalong.featurizers.avatar.protocol import AvatarFinder, Hint
from playalong.featurizers.avatar.settings import ControlTuning
from playalong.featurizers.avatar.task import STRIDE, ControlTask
from playalong.featurizers.avatar.tracking import find_peaks, likeliest_path
from playalong.featurizers.base import Featurizer, Task
from playalong.featurizers.compiled import CompiledConvolutions
from playalong.featurizers.training.loop import train
from playalong.games.adapter import Game

PLAY_STEPS = 12_000


class NoAvatarError(InputError):
    """Own play showed nothing to train the detector on."""


@cache
def _grid(
    width: int, height: int, side: int, per_size: float, least: float, *avatar_size: float
) -> tuple[np.ndarray, float]:
    """The x and y of the embedding's cells, and the factor of a squared distance in a spot."""
    blur = max(per_size * math.sqrt(math.prod(avatar_size)), least * max(width, height) / side)
    cells = (np.arange(side) + 0.5) / side * ((width,), (height,))
    return cells.astype(np.float32), -0.5 / blur**2


class _Detector(nn.Module):
    avatar_size: torch.Tensor

    def __init__(self, channels: int, offset: float) -> None:
        super().__init__()
        self.offset = offset
        self.layers = nn.Sequential(
            nn.Conv2d(channels, 16, 4, 2, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 32, 4, 2, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 16, 3, 1, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 1, 3, 1, 1),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.register_buffer("avatar_size", torch.tensor([6.0, 6.0]))

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        """A score for each cell of uint8 frames (batch, height, width, channels)."""
        # As `pixel_scales`, on any device.
        coloured = (frames[:, ::2, ::2, 0] != frames[:, ::2, ::2, -1]).flatten(1).any(dim=1)
        scale = torch.where(coloured, PIXEL_SCALE, -PIXEL_SCALE)[:, None, None, None]
        pixels = frames.float().mul_(scale).permute(0, 3, 1, 2)
        return self.layers(pixels)[:, 0] + self.offset


class ControlFeaturizer(Featurizer):
    """Embeds a frame as a blurred spot where the avatar is, or as zeros if there is none.

    `fit` needs `env`, a game with snapshots, and plays `play_steps` steps of it. No reward or
    RAM is read. Videos are optional, and help most when registered onto the game.
    """

    method = "control"
    tuning: ControlTuning = ControlTuning()
    wants_centring = False
    feature_vector_size = tuning.grid**2
    network: _Detector

    def __init__(
        self, width: int = 80, height: int = 105, grey: bool = False, play_steps: int = PLAY_STEPS
    ) -> None:
        super().__init__()
        self.frame_format = FrameFormat(width, height, grey)
        self.play_steps = play_steps
        self.feature_vector_size = self.tuning.grid**2
        self.network = _Detector(self.frame_format.shape[2], self.tuning.offset)
        self._play = OwnPlay(self.frame_format, self.tuning.play)
        self._frozen: tuple[int, Locator] | None = None  # and when it was made
        self.starts: Sequence[Any] = ()  # snapshots that `fit` plays from, if not the game's start

    @classmethod
    def for_game(cls, env: gym.Env | None, **settings: Any) -> Self:
        """Sized to the game's screen, shrunk by a whole factor because that is much faster."""
        if env is None:
            raise InputError("control learns by playing: give it a game with --env")
        height, width, channels = Game(env).reset().picture.shape
        shrink = -(-max(height, width) // cls.tuning.longest_side)
        size = {"width": width // shrink, "height": height // shrink, "grey": channels == 1}
        return cls(**{**size, **settings})

    def settings(self) -> dict[str, Any]:
        return {**vars(self.frame_format), "play_steps": self.play_steps}

    @property
    def avatar(self) -> AvatarFinder:
        return self

    @property
    def avatar_size(self) -> np.ndarray:
        """The avatar's width and height, in prepared pixels."""
        return self.network.avatar_size.cpu().numpy()

    def _task(self, videos: list[Any], env: gym.Env | None, rng: np.random.Generator) -> Task:
        play = self._play_budget.up_to(self.play_steps)
        return self._play_then_task(videos, env, rng, play, self.starts)

    def _play_then_task(
        self,
        videos: list[Any],
        env: gym.Env | None,
        rng: np.random.Generator,
        play: Budget,
        starts: Sequence[Any],
    ) -> Task:
        if env is None:
            raise InputError("the control method learns by playing: give it a game (env=, --env)")
        game = Game(env)
        if not game.has_snapshots:
            raise InputError(
                f"{game.name}: the control method needs clone_state and restore_state; "
                "choose another featurizer"
            )
        self.game_steps += self._play.gather(game, rng, play, starts)
        sightings = self._play.clean_sightings()
        if len(sightings) < self.tuning.play.fewest_sightings:
            raise NoAvatarError(
                f"{game.name}: found no small avatar that the actions move (does the screen "
                "scroll?); choose another featurizer"
            )
        is_refit = self.steps_trained > 0
        if not is_refit:
            sizes = np.median([sighting.box[2:] for sighting in sightings], axis=0)
            self.network.avatar_size.copy_(torch.from_numpy(sizes))
        return ControlTask(
            self.network, sightings, videos, self.frame_format, is_refit, self.tuning.batch
        )

    def refit(
        self, videos: list[Any], env: gym.Env, starts: Sequence[Any], steps: int, seed: int
    ) -> int:
        """Play on from snapshots that an agent reached, and train more; return the steps played."""
        play = Budget(steps=1 + self.play_steps // self.tuning.play.refit_divisor)
        played_before = self.game_steps
        train(
            self,
            lambda rng: self._play_then_task(videos, env, rng, play, starts),
            Budget(steps=steps),
            seed=seed,
            device=str(self.device),
            progress=False,
        )
        return self.game_steps - played_before

    def _scores(self, stacks: np.ndarray) -> np.ndarray:
        frames = np.require(stacks[:, -1], requirements=["C", "W"])
        if self.device.type == "cpu":
            return self._locator().detector(frames, pixel_scales(frames))
        with torch.inference_mode():
            return self.network(torch.from_numpy(frames).to(self.device)).cpu().numpy()

    def locate(self, stacks: np.ndarray) -> np.ndarray:
        """The avatar's (x, y) in each prepared stack, or NaN where it is not seen."""
        return self.spot(stacks)[:, :2]

    def spot(self, stacks: np.ndarray, near: Sequence[Hint | None] = ()) -> np.ndarray:
        """As `locate`, with a third column of log odds. `near` says where to look first.

        Grey frames may have one channel, which is quicker.
        """
        return self._locator().locate(stacks[:, -1], near or [None] * len(stacks))

    def _locator(self) -> Locator:
        if self._frozen is None or self._frozen[0] != self.steps_trained:
            layers = [layer for layer in self.network.layers if isinstance(layer, nn.Conv2d)]
            tuned = self.tuning.locator
            cells = math.ceil(self.avatar_size.min() / STRIDE - tuned.reach_slack)
            detector = CompiledConvolutions(layers, self.network.offset)
            locator = Locator(detector, max(tuned.least_reach, 1 + cells), tuned)
            self._frozen = self.steps_trained, locator
        return self._frozen[1]

    def track(self, frames: Any) -> np.ndarray:
        """`locate` through a whole video, where neighbouring frames outvote a wrong guess."""
        tuned = self.tuning.tracking
        peaks = [
            find_peaks(self._scores(stacks), tuned.candidates) for stacks in self._stacks(frames)
        ]
        cells, scores = (np.concatenate(part) for part in zip(*peaks, strict=True))
        return likeliest_path((cells + 0.5) * STRIDE, scores, float(self.avatar_size.max()), tuned)

    def embed_positions(self, positions: np.ndarray) -> np.ndarray:
        size, tuned = self.frame_format, self.tuning
        cells, sharpness = _grid(
            size.width,
            size.height,
            tuned.grid,
            tuned.blur_per_avatar_size,
            tuned.least_blur,
            *self.network.avatar_size.tolist(),
        )
        spots = positions.astype(np.float32)[:, :, None] - cells
        spots *= spots
        spots *= sharpness
        # Clipped, since products of tiny floats are very slow.
        np.exp(np.maximum(spots, -12, out=spots), out=spots)
        spots /= np.sqrt(np.vecdot(spots, spots))[:, :, None]
        np.fmax(spots, 0, out=spots)  # NaN becomes 0
        return np.einsum("ny,nx->nyx", spots[:, 1], spots[:, 0]).reshape(len(spots), tuned.grid**2)

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(self.embed_positions(self.locate(stacks)))

    def _take_weights(self, weights: dict[str, torch.Tensor]) -> None:
        super()._take_weights(weights)
        self._frozen = None

    def __getstate__(self) -> dict[str, Any]:
        # Copies share no play, which is large, and no compiled detector. Both are only caches.
        return {
            **vars(self),
            "_play": OwnPlay(self.frame_format, self.tuning.play),
            "_frozen": None,
            "starts": (),
        }
