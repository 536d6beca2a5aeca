"""Temporal distance classification (Aytar et al., 2018): how far apart in time are two frames?"""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from playalong.core.errors import InputError, require_positive
from playalong.core.frames import FrameFormat
from playalong.featurizers.base import Featurizer, Task
from playalong.featurizers.training.augment import augment, centre_crop
from playalong.featurizers.training.branches import play_branches
from playalong.featurizers.training.encoders import (
    ENCODERS,
    PaperEncoder,
    SmallEncoder,
    Stacks,
    joined,
    mixed_precision,
    to_pictures,
)
from playalong.featurizers.training.footage import Span, require_frames
from playalong.featurizers.training.losses import (
    GAP_CLASSES,
    SHORTEST_VIDEO,
    TEMPERATURE,
    GapClassifier,
    contrastive_loss,
    each_contrastive_loss,
    sample_and_divergence,
)
from playalong.featurizers.training.settings import BranchSettings, HeatMapSettings, Tuning
from playalong.featurizers.training.validation import Scalars, VideoTask
from playalong.games.adapter import Game

# Each encoder's (initial_size, crop_size, frame_stack).
_SHAPES = {"small": (84, 80, 1), "paper": (140, 128, 4)}
_SMALLEST_CROP = 16
_PAPER_HIDDEN, _PAPER_LEARNING_RATE = 1024, 1e-4


@dataclass(frozen=True)
class TDCTuning(Tuning):
    learning_rate: float = 2e-3
    """The small encoder's, which has few steps to learn in."""
    hidden: int = 128
    """Its classifier's width. The paper's would cost more than the encoder."""
    pairs: int = 32
    """A batch, as in the paper."""
    play_examples: int = 12
    """Examples from own play in a batch. Each has four frames, which makes them a third of it."""
    near: int = 4
    """Frames. Any closer look alike, and are not contrasted."""
    temperature: float = TEMPERATURE
    """Temperature of the contrastive terms. It is soft enough that nearby places stay similar."""
    same_place_weight: float = 15
    """Any less, and the embedding still follows an enemy on patrol."""
    divergence_weight: float = 0.05
    """Variational only: small, so that the noise does not erase places."""
    log_variance_offset: float = -2
    """Variational only: at first the means are then not drowned by the noise."""
    embeds_in_bfloat16: bool = False
    """For the paper's encoder, where the hardware has it. It is faster, and changes an embedding by
    under 1%."""
    heat_maps: HeatMapSettings = HeatMapSettings()
    play: BranchSettings = BranchSettings()


class TDCFeaturizer(Featurizer):
    """Learns an embedding from which the time between two frames of a video can be told.

    `encoder="paper"` takes the paper's network, loss, learning rate and, unless given, its sizes
    and frame stack. The small encoder is made for a CPU, and adds a contrastive term between
    near frames. Frames are resized to `initial_size` a side and cropped to `crop_size`.

    Given `env`, `fit` also plays for `play_steps`, to learn that an embedding should change with
    what the player moves, and not with what moves by itself. From videos alone, the small
    encoder gets there by `focus`: it embeds only the thing that goes furthest.
    """

    method = "tdc"
    tuning: TDCTuning = TDCTuning()

    def __init__(
        self,
        feature_vector_size: int = 1024,
        *,
        encoder: str = "small",
        initial_size: int | None = None,
        crop_size: int | None = None,
        frame_stack: int | None = None,
        variational: bool = False,
        play_steps: int = 60_000,
        focus: bool = True,
    ) -> None:
        super().__init__()
        if encoder not in ENCODERS:
            raise InputError(f"encoder must be one of {', '.join(ENCODERS)}, not {encoder!r}")
        require_positive(
            feature_vector_size=feature_vector_size,
            initial_size=initial_size,
            crop_size=crop_size,
            frame_stack=frame_stack,
        )
        if play_steps < 0:
            raise InputError(f"play_steps must be zero or more, not {play_steps}")
        usual_initial, usual_crop, usual_stack = _SHAPES[encoder]
        initial_size = initial_size or round((crop_size or usual_crop) * usual_initial / usual_crop)
        self.crop_size = crop_size or round(initial_size * usual_crop / usual_initial)
        if not _SMALLEST_CROP <= self.crop_size <= initial_size:
            raise InputError(
                f"crop_size must be from {_SMALLEST_CROP} to initial_size ({initial_size}), "
                f"not {self.crop_size}"
            )
        self.feature_vector_size = feature_vector_size
        self.frame_format = FrameFormat(initial_size, initial_size)
        self.frame_stack = frame_stack or usual_stack
        self.encoder, self.variational, self.play_steps = encoder, variational, play_steps
        self.focus = focus
        outputs = feature_vector_size * (2 if variational else 1)
        shape = (3 * self.frame_stack, self.crop_size, outputs)
        self._encoder: PaperEncoder | SmallEncoder
        if encoder == "paper":
            self._encoder, hidden = PaperEncoder(*shape), _PAPER_HIDDEN
            if self.tuning.learning_rate == TDCTuning.learning_rate:
                self.tuning = replace(self.tuning, learning_rate=_PAPER_LEARNING_RATE)
        else:
            self._encoder, hidden = SmallEncoder(*shape, self.tuning.heat_maps), self.tuning.hidden
        self._classifier = GapClassifier(feature_vector_size, hidden)
        self.network = nn.ModuleDict({"encoder": self._encoder, "classifier": self._classifier})

    def settings(self) -> dict[str, Any]:
        return {
            "feature_vector_size": self.feature_vector_size,
            "encoder": self.encoder,
            "initial_size": self.frame_format.width,
            "crop_size": self.crop_size,
            "frame_stack": self.frame_stack,
            "variational": self.variational,
            "play_steps": self.play_steps,
            "focus": self.focus,
        }

    def _take_weights(self, weights: dict[str, torch.Tensor]) -> None:
        if isinstance(self._encoder, SmallEncoder):
            self._encoder.set_focus("encoder.merits" in weights)
        super()._take_weights(weights)

    def points(self, embeddings: np.ndarray) -> np.ndarray | None:
        if not isinstance(self._encoder, SmallEncoder):
            return None
        return self._encoder.points(embeddings, (self.frame_format.width - self.crop_size) // 2)

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        with mixed_precision(self.device) if self.tuning.embeds_in_bfloat16 else nullcontext():
            outputs = self._encoder.infer(centre_crop(stacks, self.crop_size))
        return functional.normalize(outputs[:, : self.feature_vector_size])

    def _task(self, videos: list[Any], env: gym.Env | None, rng: np.random.Generator) -> Task:
        require_frames(videos, SHORTEST_VIDEO, self.method)  # before the wait for play
        is_focused = self.steps_trained and getattr(self._encoder, "is_focused", False)
        plays = self.play_steps and not is_focused
        played = self._play(Game(env), rng) if env is not None and plays else None
        if isinstance(self._encoder, SmallEncoder) and not self.steps_trained:
            self._encoder.set_focus(self.focus and played is None and not self.variational)
        return VideoTask(self, videos, SHORTEST_VIDEO, partial(self._loss, played=played))

    def _play(self, game: Game, rng: np.random.Generator) -> np.ndarray | None:
        cause = "it has no clone_state and restore_state"
        if game.has_snapshots:
            shape = (self.frame_format, self.frame_stack)
            played, steps = play_branches(
                game, *shape, self._play_budget.up_to(self.play_steps), rng, self.tuning.play
            )
            self.game_steps += steps
            if len(played):
                return played
            cause = "its actions never had the same effect after a wait"
        warnings.warn(f"{game.name}: {cause}; training on the videos alone", stacklevel=2)
        return None

    def _loss(self, span: Span, rng: np.random.Generator, played: np.ndarray | None) -> Scalars:
        if isinstance(self._encoder, SmallEncoder) and self._encoder.is_focused:
            return self._focused_loss(self._encoder, span, rng)
        tuned = self.tuning
        classes = rng.integers(len(GAP_CLASSES), size=tuned.pairs)
        earlier, later = span.pairs(classes, rng)
        indices = [earlier, later]
        if self.encoder == "small":
            indices.append(np.clip(earlier + rng.integers(-1, 2, tuned.pairs), 0, len(span) - 1))
        stacks = span.batch(np.concatenate(indices), self.frame_format, self.frame_stack)
        from_video = len(stacks)
        if played is not None:
            examples = played[rng.integers(len(played), size=tuned.play_examples)]
            stacks = joined(stacks, examples.reshape(-1, *stacks.shape[1:]))

        with mixed_precision(self.device):
            changed = augment(stacks, self.crop_size, rng, tuned.augmentation)
            embeddings, losses = self._encode_for_training(*changed)
            first, second, *near = embeddings[:from_video].split(tuned.pairs)
            losses["gap"], accuracy = self._classifier.loss_and_accuracy(first, second, classes)
            losses |= self._other_losses(span, first, earlier, rng)
        if near:
            too_close = np.abs(earlier[:, None] - earlier) <= tuned.near
            losses["near"] = contrastive_loss(first, near[0], too_close, tuned.temperature)
        if played is not None:
            losses["play"] = _place_loss(embeddings[from_video:].unflatten(0, (-1, 2, 2)), tuned)
        return {"loss": torch.stack(list(losses.values())).sum(), "accuracy": accuracy, **losses}

    def _focused_loss(self, encoder: SmallEncoder, span: Span, rng: np.random.Generator) -> Scalars:
        """The TDC losses, computed for each heat map alone."""
        tuned, maps = self.tuning, self.tuning.heat_maps.maps
        span = span.window(tuned.heat_maps.focus.window, rng)
        classes = rng.integers(len(GAP_CLASSES), size=tuned.pairs)
        earlier, later = span.pairs(classes, rng)
        beside = np.clip(earlier + rng.choice([-1, 1], tuned.pairs), 0, len(span) - 1)
        stacks = span.batch(np.r_[earlier, beside, later], self.frame_format, self.frame_stack)
        changed = augment(stacks, self.crop_size, rng, tuned.augmentation)
        _, outputs, losses = encoder.each(stacks, *changed, tuned.pairs)
        first, near, second = outputs.split(tuned.pairs)
        with mixed_precision(self.device):
            losses["gap"], accuracy = self._classifier.loss_and_accuracy(
                first.flatten(0, 1), second.flatten(0, 1), classes.repeat(maps)
            )
            losses |= self._other_losses(span, first[:, encoder.chosen], earlier, rng)
        too_close = np.abs(earlier[:, None] - earlier) <= tuned.near
        losses["near"] = each_contrastive_loss(first, near, too_close, tuned.temperature)
        return {"loss": torch.stack(list(losses.values())).sum(), "accuracy": accuracy, **losses}

    def _encode_for_training(
        self, stacks: Stacks, shifts: np.ndarray
    ) -> tuple[torch.Tensor, Scalars]:
        outputs = self._encoder(to_pictures(stacks, self.device), shifts).float()
        if not self.variational:
            return functional.normalize(outputs), {}
        # Scaled so that at first the means are not drowned by the noise.
        mean, log_variance = outputs.chunk(2, dim=1)
        mean = functional.normalize(mean) * self.feature_vector_size**0.5
        log_variance = log_variance + self.tuning.log_variance_offset
        sample, divergence = sample_and_divergence(torch.cat([mean, log_variance], dim=1))
        return functional.normalize(sample), {
            "divergence": self.tuning.divergence_weight * divergence.mean()
        }

    def _other_losses(
        self, span: Span, embeddings: torch.Tensor, indices: np.ndarray, rng: np.random.Generator
    ) -> Scalars:
        """For subclasses: further losses on the embeddings of the frames at `indices`."""
        return {}


def _place_loss(embeddings: torch.Tensor, tuned: TDCTuning) -> torch.Tensor:
    """On (example, time, place, size): a place at another time must be more alike than another
    place at the same time."""
    same_place = (embeddings[:, 0] * embeddings[:, 1]).sum(-1)
    same_time = (embeddings[:, :, 0] * embeddings[:, :, 1]).sum(-1)
    margins = same_time[:, :, None] - same_place[:, None, :]
    ranking = functional.softplus(margins / tuned.temperature).mean()
    return ranking + tuned.same_place_weight * (1 - same_place).mean()
