"""The `state` featurizer. It reads frames as states, and embeds live states without a picture."""

import math
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist, pdist
from torch import nn

from playalong.core.errors import InputError, require_positive
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.featurizers.base import Featurizer
from playalong.featurizers.state.drawing import Policy
from playalong.featurizers.state.network import FEATURES, Reader, optical_flow
from playalong.featurizers.state.settings import StateTuning
from playalong.featurizers.state.task import ReadingTask
from playalong.featurizers.training.protocol import Task
from playalong.games.adapter import Game
from playalong.games.filtering import Readings
from playalong.games.states import flat_state

_CHUNK = 64
_DETAIL, _THUMBNAIL = FrameFormat(48, 48, grey=True), FrameFormat(4, 4, grey=True)
_STILL = 1e-4  # of a dimension's size, or of 1: less is numerical noise
_LEAST_SKILL = 1.8  # so that a reader which only repeats the drawings' median shows nothing
_ANGLE = 0.5  # radians of the embedding for each spread of a dimension
_STATISTICS = (
    "play_mean",
    "play_spread",
    "reset_spread",
    "play_drift",
    "error",
    "error_alone",
    "median_error",
    "variation",
)


class StateFeaturizer(Featurizer):
    """A network that learns from the simulator's own drawings to map frames to states.

    Args:
        width, height: The size of prepared frames.
        observation_size: The length of the env's observation, with a `Dict`'s parts joined.
        settable_size: The length of its settable state vector, or 0 if it has none.
        gap: The steps between the two frames that are read together.
        hold: The steps for which an agent repeats each action.
        camera: The camera that the videos were filmed with, if not the env's own.
    """

    method = "state"
    tuning: StateTuning = StateTuning()
    wants_centring = False
    sees_motion = True
    usual_reward = "states"

    def __init__(
        self,
        width: int = 100,
        height: int = 100,
        observation_size: int = 1,
        settable_size: int = 0,
        gap: int = 1,
        hold: int = 1,
        camera: str | None = None,
    ) -> None:
        super().__init__()
        require_positive(observation_size=observation_size, gap=gap, hold=hold)
        self._hold = hold
        self.frame_format, self.camera = FrameFormat(width, height), camera
        self.observation_size, self.settable_size = observation_size, settable_size
        self.feature_vector_size, self.frame_stack = 2 * observation_size, gap + 1
        self.rounds_drawn = 0
        self._rounds = self.tuning.rounds
        self.policy: Policy | None = None
        """If set, `fit` also draws this policy's episodes."""
        self.model = Reader(self.frame_format, observation_size + settable_size)
        self.network = nn.ModuleDict({"reader": self.model})
        for name in _STATISTICS:
            self.network.register_buffer(name, torch.ones(observation_size))
        self.network.register_buffer("play_ends", torch.zeros(()))
        self.network.register_buffer("drawings", torch.zeros(self.tuning.remembered, FEATURES))
        self.network.register_buffer(
            "thumbnails", torch.zeros(self.tuning.remembered, _THUMBNAIL.width**2)
        )
        self.network.register_buffer("usual_novelty", torch.ones(()))

    @classmethod
    def for_game(cls, env: gym.Env | None, **settings: Any) -> Self:
        if env is None or not (game := Game(env)).has_state:
            raise InputError(
                "the state featurizer needs an env (--env) whose observations are vectors of floats"
            )
        first, tuning = game.reset(0), cls.tuning
        rows, columns = first.picture.shape[:2]
        scale = math.sqrt(tuning.area / (rows * columns))
        gap = round(game.steps_per_second / tuning.pairs_a_second)
        hold = round(game.steps_per_second / tuning.actions_a_second)
        own = {
            "width": 4 * round(scale * columns / 4),
            "height": 4 * round(scale * rows / 4),
            "observation_size": len(flat_state(first.observation)),
            "settable_size": len(game.get_state_vector()) if game.can_set_state else 0,
            "gap": min(max(1, gap), tuning.longest_gap),
            "hold": min(max(1, hold), tuning.longest_gap),
        }
        return cls(**{**own, **settings})

    @property
    def reader(self) -> Self:
        return self

    @property
    def gap(self) -> int:
        return self.frame_stack - 1

    @property
    def hold(self) -> int:
        return self._hold

    def settings(self) -> dict[str, Any]:
        sizes = {"observation_size": self.observation_size, "settable_size": self.settable_size}
        width, height = self.frame_format.width, self.frame_format.height
        steps = {"gap": self.gap, "hold": self.hold}
        return {"width": width, "height": height, **sizes, **steps, "camera": self.camera}

    def statistic(self, name: str) -> np.ndarray:
        """One of these, each with an entry for each dimension of the observation:

        - `play_mean` and `play_spread`, over random play, and `reset_spread`, over resets;
        - `play_drift`, the median distance that an episode of random play moves it;
        - `error`, the typical error of reading it, and `error_alone`, from one frame;
        - `median_error`, from one frame too, which leaves out drawings of wild poses;
        - `variation`, the same error for a reader that always gave random play's mean.

        Or `play_ends`, the share of those episodes that the env ended.
        """
        return self.network.get_buffer(name).cpu().numpy()

    @property
    def spread(self) -> np.ndarray:
        """Each dimension's standard deviation over all that was drawn."""
        return self.model.spread[: self.observation_size].cpu().numpy()

    @property
    def shown(self) -> np.ndarray:
        """Which dimensions of the observation the picture shows."""
        return self._is_read("error")

    @property
    def positions(self) -> np.ndarray:
        """Those that a single frame shows, and so can be read without knowing the pace."""
        return self._is_read("error_alone")

    @property
    def position_weights(self) -> np.ndarray:
        """With these, the length of a difference is its root mean square in positions' spreads."""
        return self.positions / self.spread / math.sqrt(max(1, self.positions.sum()))

    def _is_read(self, error: str) -> np.ndarray:
        size = np.maximum(1, np.abs(self.statistic("play_mean")))
        variation = self.statistic("variation")
        return (variation > _STILL * size) & (self.statistic(error) < self.tuning.shown * variation)

    def _note(self, **values: Any) -> None:
        for name, value in values.items():
            self.network.get_buffer(name).copy_(torch.as_tensor(value))

    def note_play(self, episodes: list[np.ndarray], share_ended: float) -> None:
        episodes = [episode[:, : self.observation_size] for episode in episodes]
        play = np.concatenate(episodes)
        self._note(
            play_mean=play.mean(axis=0),
            play_spread=play.std(axis=0),
            reset_spread=np.std([episode[0] for episode in episodes], axis=0),
            play_drift=np.median([np.ptp(episode, axis=0) for episode in episodes], axis=0),
            play_ends=share_ended,
        )

    def note_drawings(self, labels: list[np.ndarray], frames: np.ndarray) -> None:
        every = torch.from_numpy(np.concatenate(labels)).to(self.device)
        least = _STILL * every.mean(dim=0).abs().clamp(min=1)
        spread = torch.maximum(every.std(dim=0), least)
        self.model.standardise(every.mean(dim=0), spread, keep_outputs=self.steps_trained > 0)
        if not self.steps_trained:
            self.model.fit_colours(frames)
            chosen = np.linspace(0, len(frames) - 1, self.tuning.remembered).astype(int)
            self._note(thumbnails=_thumbnails(frames[chosen]))

    def note_errors(self, pairs: np.ndarray, labels: np.ndarray, drawings: np.ndarray) -> None:
        """From held-out `pairs` and their `labels`, and the `drawings` that were trained on."""
        chosen = drawings[np.linspace(0, len(drawings) - 1, self.tuning.remembered).astype(int)]
        both = self.read_pairs(chosen.reshape(-1, 2, *chosen.shape[1:]))[1]
        self._note(drawings=both.reshape(-1, FEATURES))
        states, features = self.read_pairs(pairs)
        alone = np.stack([self.read_alone(pairs[:, at]) for at in (0, 1)], 1)
        size = self.observation_size
        errors, alone = ((read - labels)[..., :size] for read in (states, alone))
        usual = np.quantile(self._novelty(features.reshape(-1, FEATURES)), 0.75)
        from_play, from_median = (
            _typical_size(labels[..., :size] - guess)
            for guess in (self.statistic("play_mean"), np.median(labels[..., :size], axis=(0, 1)))
        )
        self._note(
            variation=np.minimum(from_play, _LEAST_SKILL * from_median),
            error=_typical_size(errors),
            error_alone=_typical_size(alone),
            median_error=np.median(np.abs(alone), axis=(0, 1)),
            usual_novelty=usual,
        )

    def has_its_scenery(self, frames: np.ndarray, opening: np.ndarray) -> np.ndarray:
        """Whether each frame is roughly like a drawing of play, as the video's `opening` is.

        A runner that has left the floor behind is not. Its speed and height cannot be read there.
        """
        usual, novelty = (
            cdist(_thumbnails(part), self.statistic("thumbnails")).min(axis=1) / _THUMBNAIL.width
            for part in (opening, frames)
        )
        return novelty < np.median(usual) + self.tuning.other_scenery

    def _novelty(self, features: np.ndarray) -> np.ndarray:
        return cdist(features, self.statistic("drawings")).min(axis=1)

    def fit(self, videos: Any, steps: int | None = None, **options: Any) -> Self:
        """Fewer steps than usual take fewer rounds. A later call goes on where this one ends."""
        share = min(1, (steps or math.inf) / self.tuning.default_steps)
        self._rounds = max(2, round(share * self.tuning.rounds))
        return super().fit(videos, steps, **options)

    def _task(self, videos: list[Any], env: gym.Env | None, rng: np.random.Generator) -> Task:
        if env is None or not Game(env).has_state:
            raise InputError("the state featurizer learns from an env's states; give --env (env=)")
        frames = [prepare_frames(video[:], self.frame_format) for video in videos]
        return ReadingTask(self, frames, Game(env), rng, self._rounds, self._play_budget.minutes)

    @torch.inference_mode()
    def read_pairs(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state at both frames of each pair, (pairs, 2, size), and both frames' features."""
        reader, states, features = self.model.eval(), [], []
        for chunk in np.split(pairs, range(_CHUNK, len(pairs), _CHUNK)):
            inputs = (
                torch.tensor(part, device=self.device) for part in (chunk, optical_flow(chunk))
            )
            state, feature = reader(*inputs)
            states.append((state * reader.spread + reader.mean).cpu().numpy())
            features.append(feature.cpu().numpy())
        return np.concatenate(states), np.concatenate(features)

    def read_alone(self, frames: np.ndarray) -> np.ndarray:
        """Each prepared frame's state, as if nothing moved. Only its `positions` are right."""
        return self.read_pairs(np.stack([frames, frames], axis=1))[0].mean(axis=1)

    def read_positions(self, frames: np.ndarray) -> Readings:
        """For the physics filter: the positions that play moves, in each prepared frame."""
        errors = self.tuning.video_error * self.statistic("median_error")
        is_used = self.positions & (self.statistic("play_drift") > errors)
        observations = self.read_alone(frames)[:, : self.observation_size]
        return Readings(observations, np.where(is_used, errors, np.inf))

    def read(self, frames: Any) -> np.ndarray:
        """A video, with one frame a step, as states.

        Returns float32 (frames, observation_size + settable_size). A row is NaN where the frame is
        unlike anything that the simulator drew, and so is distrusted.
        """
        count, gap = len(frames), min(self.gap, len(frames) - 1)
        sums, readings = np.zeros((count, len(self.model.mean))), np.zeros((count, 1))
        novelty = np.zeros(count)
        for start in range(0, count - gap, _CHUNK):
            prepared = prepare_frames(frames[start : start + _CHUNK + gap], self.frame_format)
            both = np.arange(len(prepared) - gap)[:, None] + np.array([0, gap])
            states, features = self.read_pairs(prepared[both])
            np.add.at(sums, start + both, states)
            np.add.at(readings, start + both, 1)
            novelty[start + both.ravel()] = self._novelty(features.reshape(-1, FEATURES))
        # The opening is surely like a drawing, so its novelty is that of the video's look.
        usual = np.maximum(self.statistic("usual_novelty"), np.median(novelty[: 1 + 2 * gap]))
        apart = float(np.median(pdist(self.statistic("drawings"))))
        is_trusted = (
            novelty < max(self.tuning.novelty * float(usual), self.tuning.unrelated * apart)
        ) & (readings[:, 0] > 0)
        is_trusted &= self.has_its_scenery(frames, frames[: 1 + 2 * gap])
        sums, readings = (
            gaussian_filter1d(part * is_trusted[:, None], max(gap, 1) / 4, axis=0, mode="nearest")
            for part in (sums, readings)
        )
        states = sums / np.maximum(readings, 1e-9)
        return np.where(is_trusted[:, None], states, np.nan).astype(np.float32)

    def embed_states(self, states: np.ndarray) -> np.ndarray:
        """Unit vectors whose cosine falls with the distance between states. NaN gives zeros."""
        shown = self.shown
        angles = _ANGLE * states[:, : self.observation_size] / self.spread
        embeddings = np.hstack([np.cos(angles) * shown, np.sin(angles) * shown])
        return np.nan_to_num(embeddings / math.sqrt(max(1, shown.sum()))).astype(np.float32)

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(self.embed_states(self.read_pairs(stacks[:, [0, -1]])[0][:, 1]))


def _thumbnails(frames: np.ndarray) -> np.ndarray:
    """Each coarse cell's amount of detail, which does not change as a floor slides past."""
    grey = prepare_frames(frames, _DETAIL)[..., 0].astype(np.float32)
    detail = np.abs(np.diff(grey, axis=1, append=grey[:, -1:])) + np.abs(
        np.diff(grey, axis=2, append=grey[:, :, -1:])
    )
    side = _THUMBNAIL.width
    return (
        detail.reshape(len(frames), side, -1, side, _DETAIL.width // side)
        .mean(axis=(2, 4))
        .reshape(len(frames), -1)
    )


def _typical_size(errors: np.ndarray) -> np.ndarray:
    """The deviation of a normal distribution with their mean size, which outliers move less."""
    return math.sqrt(math.pi / 2) * np.abs(errors).mean(axis=(0, 1))
