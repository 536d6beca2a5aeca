"""TDC with sound: cross-modal classification (Aytar et al., 2018)."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from playalong.core.errors import InputError
from playalong.datasets.video.array import SAMPLE_RATE
from playalong.featurizers.base import Task
from playalong.featurizers.tdc import TDCFeaturizer, TDCTuning
from playalong.featurizers.training.footage import Span, video_name
from playalong.featurizers.training.losses import GAP_CLASSES, GapClassifier
from playalong.featurizers.training.validation import Scalars

_WINDOW, _HOP, _COLUMNS = 128, 64, 64  # a snippet lasts a quarter of a second
_SNIPPET = _WINDOW + _HOP * (_COLUMNS - 1)


@dataclass(frozen=True)
class CMCTuning(TDCTuning):
    silence: float = 1e-4
    """The range of samples that a codec leaves of no sound."""
    sound_gain: float = 10
    """Before the logarithm, so that quiet effects show."""


def is_audible(video: Any, silence: float = CMCTuning.silence) -> bool:
    sound = getattr(video, "sound", None)
    return sound is not None and len(sound) > 0 and bool(np.ptp(sound) >= silence)


def _sound_encoder(outputs: int) -> nn.Module:
    widths = (_WINDOW // 2 + 1, 32, 64, 128, 256)
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        convolution = nn.Conv1d(before, after, 8, padding=4)
        layers += [convolution, nn.BatchNorm1d(after), nn.ReLU(), nn.MaxPool1d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(widths[-1] * _COLUMNS // 16, outputs))


def spectrograms(
    sound: np.ndarray, seconds: np.ndarray, gain: float = CMCTuning.sound_gain
) -> torch.Tensor:
    """Log magnitudes, (moments, frequencies, columns), of the sound around each moment."""
    starts = np.round(seconds * SAMPLE_RATE).astype(int) - _SNIPPET // 2
    samples = starts[:, None] + np.arange(_SNIPPET)
    inside = (samples >= 0) & (samples < len(sound))
    snippets = torch.from_numpy(np.where(inside, sound[samples * inside], np.float32(0)))
    window = torch.hann_window(_WINDOW)
    spectra = torch.stft(snippets, _WINDOW, _HOP, window=window, center=False, return_complex=True)
    return torch.log1p(gain * spectra.abs())


class CMCFeaturizer(TDCFeaturizer):
    """TDC that also classifies the time between a frame and a snippet of the video's sound.

    It takes `TDCFeaturizer`'s arguments. Only training needs sound; embedding uses frames alone.
    """

    method = "cmc"
    tuning: CMCTuning = CMCTuning()

    def __init__(self, feature_vector_size: int = 1024, **settings: Any) -> None:
        super().__init__(feature_vector_size, **settings)
        self._sound_encoder = _sound_encoder(feature_vector_size)
        self._sound_classifier = GapClassifier(feature_vector_size, self._classifier.hidden)
        self.network.add_module("sound_encoder", self._sound_encoder)
        self.network.add_module("sound_classifier", self._sound_classifier)

    def _task(self, videos: list[Any], env: gym.Env | None, rng: np.random.Generator) -> Task:
        for index, video in enumerate(videos):
            if not is_audible(video, self.tuning.silence):
                raise InputError(
                    f"{video_name(video, index)}: is silent, and cmc learns from sound; "
                    "use tdc, or record with --sound"
                )
        return super()._task(videos, env, rng)

    def _other_losses(
        self, span: Span, embeddings: torch.Tensor, indices: np.ndarray, rng: np.random.Generator
    ) -> Scalars:
        room = np.maximum(indices, len(span) - 1 - indices)
        possible = (GAP_CLASSES[:, 0] <= room[:, None]).sum(axis=1)
        classes = rng.integers(possible)
        gaps = rng.integers(GAP_CLASSES[classes, 0], np.minimum(GAP_CLASSES[classes, 1], room) + 1)
        gaps *= rng.choice([-1, 1], len(gaps))
        fits = (indices + gaps >= 0) & (indices + gaps < len(span))
        heard = span.start + indices + np.where(fits, gaps, -gaps)
        seconds, gain = span.video.times[heard], self.tuning.sound_gain
        snippets = spectrograms(span.video.sound, seconds, gain).to(self.device)
        sounds = functional.normalize(self._sound_encoder(snippets).float())
        return {"sound": self._sound_classifier.loss_and_accuracy(embeddings, sounds, classes)[0]}
