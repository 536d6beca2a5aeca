"""A variational autoencoder: an embedding from which the frame can be redrawn."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from playalong.core.errors import InputError, require_positive
from playalong.core.frames import FrameFormat
from playalong.featurizers.base import Featurizer, Task
from playalong.featurizers.training.augment import augment
from playalong.featurizers.training.encoders import SmallEncoder, mixed_precision, to_pictures
from playalong.featurizers.training.footage import Span
from playalong.featurizers.training.losses import sample_and_divergence
from playalong.featurizers.training.settings import HeatMapSettings, Tuning
from playalong.featurizers.training.validation import Scalars, VideoTask

_SIDE = 64
_WIDTHS = (3, 16, 32, 64)
_CODE_SHAPE = (_WIDTHS[-1], _SIDE // 8, _SIDE // 8)
_DECODING_BATCH = 256


@dataclass(frozen=True)
class VAETuning(Tuning):
    learning_rate: float = 2e-3
    """High, for a short schedule."""
    default_steps: int = 1000
    """About a minute and a half."""
    batch: int = 32
    """Enough for batch normalisation."""
    pixel_noise: float = 0.1
    """A wider likelihood finds small sprites not worth encoding."""
    gap: int = 30
    """With focus: the most frames back to the frame that supplies the background."""
    cut_share: float = 0.1
    """If more than this fraction of pixels differ between those two frames, the scene has
    changed."""
    moved: float = 0.1
    """From 0 to 1. A smaller difference is compression."""
    change_weight: float = 5
    """Weight of the error in redrawing what moved. Its mean is far below the other losses."""
    divergence_weight: float = 0.01
    """Weight of a latent's mean KL divergence. It is small, so that noise does not erase places."""
    heat_maps: HeatMapSettings = HeatMapSettings()


class _SpriteDecoder(nn.Module):
    """Draws a learned sprite wherever each map's latents say, to be added to a background."""

    background: torch.Tensor

    def __init__(self, tuned: HeatMapSettings) -> None:
        super().__init__()
        stride = _SIDE // tuned.places_a_side
        self.sprites = nn.ConvTranspose2d(tuned.maps, 3, 3 * stride, stride, stride, bias=False)
        self.log_variance = nn.Parameter(torch.empty(tuned.maps, 1))
        self.register_buffer("background", torch.zeros(3, _SIDE, _SIDE))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.constant_(self.log_variance, -4)

    def forward(self, places: torch.Tensor) -> torch.Tensor:
        return self.sprites(places.unflatten(2, 2 * (round(places.shape[2] ** 0.5),)))


class VAEFeaturizer(Featurizer):
    """Embeds a frame as the mean of its latent distribution. Frames are 64x64, in colour.

    With `focus`, the latents are the places of a few things, and the decoder draws only what
    another frame's background lacks. Only the thing that goes furthest is embedded, so `decode`
    shows that one, on the videos' mean background. Without, the whole frame is redrawn.
    """

    method = "vae"
    tuning: VAETuning = VAETuning()
    frame_format = FrameFormat(_SIDE, _SIDE)

    def __init__(self, feature_vector_size: int = 256, *, focus: bool = True) -> None:
        super().__init__()
        require_positive(feature_vector_size=feature_vector_size)
        self.feature_vector_size = feature_vector_size
        self._build(focus)

    def _build(self, focus: bool) -> None:
        self.focus = focus
        self._encoder: Any
        self._decoder: Any
        self._encoder, self._decoder = self._of_things() if focus else self._of_whole_frames()
        self.network = nn.ModuleDict({"encoder": self._encoder, "decoder": self._decoder})
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _of_things(self) -> tuple[nn.Module, nn.Module]:
        encoder = SmallEncoder(3, _SIDE, self.feature_vector_size, self.tuning.heat_maps)
        encoder.set_focus(True)
        return encoder, _SpriteDecoder(self.tuning.heat_maps)

    def _of_whole_frames(self) -> tuple[nn.Module, nn.Module]:
        size, code_size = self.feature_vector_size, int(np.prod(_CODE_SHAPE))
        down: list[nn.Module] = []
        up: list[nn.Module] = []
        for outer, inner in pairwise(_WIDTHS):
            down += [nn.Conv2d(outer, inner, 4, 2, 1), nn.BatchNorm2d(inner), nn.ReLU()]
            up = [nn.ReLU(), nn.ConvTranspose2d(inner, outer, 4, 2, 1), *up]
        encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(code_size, 2 * size))
        return encoder, nn.Sequential(nn.Linear(size, code_size), nn.Unflatten(1, _CODE_SHAPE), *up)

    def _take_weights(self, weights: dict[str, torch.Tensor]) -> None:
        if ("encoder.merits" in weights) != self.focus:  # version 1 had no such setting
            self._build(not self.focus)
        super()._take_weights(weights)

    def settings(self) -> dict[str, Any]:
        return {"feature_vector_size": self.feature_vector_size, "focus": self.focus}

    def points(self, embeddings: np.ndarray) -> np.ndarray | None:
        return self._encoder.points(embeddings) if self.focus else None

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        if self.focus:
            return self._encoder.infer(stacks)[:, : self.feature_vector_size]
        return self._encoder(to_pictures(stacks, self.device))[:, : self.feature_vector_size]

    def decode(self, embeddings: np.ndarray) -> np.ndarray:
        """Draw embeddings, (count, size), as uint8 frames."""
        codes = torch.tensor(np.asarray(embeddings), dtype=torch.float32, device=self.device)
        if codes.shape[1:] != (self.feature_vector_size,):
            raise InputError(
                f"embeddings must be shaped (count, {self.feature_vector_size}), "
                f"not {tuple(codes.shape)}"
            )
        with torch.inference_mode():
            frames = [
                (255 * self._drawn(batch)).round().clamp(0, 255).byte()
                for batch in codes.split(_DECODING_BATCH)
            ]
        return torch.cat(frames).permute(0, 2, 3, 1).cpu().numpy()

    def _drawn(self, codes: torch.Tensor) -> torch.Tensor:
        if not self.focus:
            return self._decoder(codes)
        rotation = self._encoder.rotation
        places = codes.new_zeros(len(codes), self.tuning.heat_maps.maps, rotation.shape[1])
        places[:, self._encoder.chosen] = codes @ rotation
        return self._decoder.background + self._decoder(places)

    def reconstruct(self, frames: Any) -> np.ndarray:
        """Each frame of a video, redrawn from its embedding."""
        return self.decode(self.featurize(frames))

    def _task(self, videos: list[Any], env: gym.Env | None, rng: np.random.Generator) -> Task:
        if self.focus and not self.steps_trained:  # its rotation has just been overwritten
            self._encoder.set_focus(False)
            self._encoder.set_focus(True)
        return VideoTask(self, videos, 2, self._loss)

    def _focused_loss(self, span: Span, rng: np.random.Generator) -> Scalars:
        """A frame is another one, less what that one's latents draw, plus what its own do."""
        span = span.window(self.tuning.heat_maps.focus.window, rng)
        tuned, last = self.tuning, len(span) - 1
        now = rng.integers(last, size=tuned.batch)
        other = np.clip(now + rng.integers(-tuned.gap, tuned.gap + 1, tuned.batch), 0, last)
        stacks = span.batch(np.r_[now, now + 1, other], self.frame_format, 1)
        pictures = to_pictures(stacks, self.device).unflatten(0, (3, -1))
        changed = augment(stacks, _SIDE, rng, tuned.augmentation)
        places, _, losses = self._encoder.each(stacks, *changed, tuned.batch)
        scale = places.shape[2] ** 0.5  # to the prior's variance
        time_steps = [places * scale, self._decoder.log_variance.expand_as(places)]
        latents, divergences = sample_and_divergence(torch.cat(time_steps, dim=1))
        drawn = self._decoder(latents / scale).unflatten(0, (3, -1))
        change = pictures[:2] - pictures[2]
        moved = (change.abs().amax(2) > tuned.moved).float().mean((2, 3))
        errors = (drawn[:2] - drawn[2] - change).square().sum((2, 3, 4))
        # Against the error of drawing nothing, so that dim clips count as much as bright ones.
        weights = (moved < tuned.cut_share).float()
        error = (errors * weights).sum() / (1 + (change.square().sum((2, 3, 4)) * weights).sum())
        if self.network.training:
            self._decoder.background.lerp_(pictures[0].mean(0), 1 - tuned.heat_maps.focus.memory)
        divergence = divergences.mean()
        loss = tuned.change_weight * error + tuned.divergence_weight * divergence
        figures = {"squared_error": error, "divergence": divergence, **losses}
        return {"loss": loss + losses["scenery"] + losses["overlap"], **figures}

    def _loss(self, span: Span, rng: np.random.Generator) -> Scalars:
        if self.focus:
            return self._focused_loss(span, rng)
        stacks = span.batch(rng.integers(len(span), size=self.tuning.batch), self.frame_format, 1)
        pictures = to_pictures(stacks, self.device)
        with mixed_precision(self.device):
            codes, divergences = sample_and_divergence(self._encoder(pictures))
            redrawn = self._decoder(codes)
        error = functional.mse_loss(redrawn.float(), pictures)
        divergence = divergences.sum(1).mean()
        loss = error / (2 * self.tuning.pixel_noise**2) + divergence / pictures[0].numel()
        return {"loss": loss, "squared_error": error, "divergence": divergence}
