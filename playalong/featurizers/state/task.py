"""Training the reader in rounds, each on frames that are drawn nearer to the video.

Random play does not show a video's poses, or its speeds. So each round reads the video, sets the
simulator to those estimates plus noise, and plays a few steps from there. The estimates improve,
and the noise shrinks. Where the state cannot be set, an agent's own episodes take that part.
"""

from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.nn import functional

from playalong.core.budget import Budget
from playalong.featurizers.state.drawing import DrawnClip, Player, label_of
from playalong.featurizers.state.network import optical_flow
from playalong.featurizers.training.protocol import Scalars
from playalong.games.adapter import Game
from playalong.games.filtering import Filter

if TYPE_CHECKING:
    from playalong.featurizers.state.featurizer import StateFeaturizer

_PLAY_EPISODES, _PLAY_STEPS = 24, 150
_ESTIMATES = 400  # pairs of frames that each round reads, of all the videos together
_LIMIT_SHARE, _GIVE = 0.25, 0.05  # of a range. Limits are soft, and give a little.
_EARLY = 1.5  # above 1, more clips begin early, since many episodes soon end
_STILL_SHARE, _ANYWHERE_SHARE = 0.001, 0.3
_MOST_NOISE, _FLOW_NOISE = 6, 0.1
_FEWEST_CLIPS = 4
_SPEED_CHANGE = 0.5  # spreads. A position is read much the same with or without a second frame.


class _Round:
    """One round's clips, end to end."""

    def __init__(self, clips: list[DrawnClip], held_out: float) -> None:
        self.frames = np.concatenate([clip.frames for clip in clips])
        self.labels = np.concatenate([clip.labels for clip in clips])
        numbers = np.repeat(range(len(clips)), [len(clip.frames) for clip in clips])
        firsts = np.flatnonzero(numbers[1:] == numbers[:-1])
        is_held_out = numbers[firsts] % round(1 / held_out) == 1
        self.training, self.held_out = firsts[~is_held_out], firsts[is_held_out]
        self._flows = optical_flow(np.stack([self.frames[:-1], self.frames[1:]], axis=1))

    def pairs(self, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        both = firsts[:, None] + [0, 1]
        return self.frames[both], self._flows[firsts], self.labels[both]


class ReadingTask:
    def __init__(
        self,
        featurizer: "StateFeaturizer",
        videos: list[np.ndarray],
        game: Game,
        rng: np.random.Generator,
        rounds: int,
        drawing_minutes: float | None,
    ) -> None:
        self._featurizer, self._tuning, self._videos = featurizer, featurizer.tuning, videos
        self._game, self._rng, self._drawing_minutes = game, rng, drawing_minutes
        self._player = Player(game, featurizer.frame_format, rng)
        self._rounds: list[_Round] = []
        self._rounds_wanted = rounds
        self._play = self._aimless_play()
        self._add_round()

    def _aimless_play(self) -> np.ndarray:
        """Its labels. They give the noise its shape, and tell the reward what needs no skill."""
        episodes, endings = [], []
        for _ in range(_PLAY_EPISODES):
            played = islice(self._player.play(), _PLAY_STEPS)
            labels, ends = zip(
                *((label_of(self._game, t), t.terminated) for t in played), strict=True
            )
            episodes.append(np.array(labels))
            endings.append(ends[-1])
        self._featurizer.note_play(episodes, float(np.mean(endings)))
        return np.concatenate(episodes)

    def __call__(self, rng: np.random.Generator, share_done: float) -> Scalars:
        tuning, reader = self._tuning, self._featurizer.model
        if len(self._rounds) < share_done * self._rounds_wanted:
            self._add_round()
            reader.train()
        chances = tuning.memory ** np.arange(len(self._rounds))[::-1]
        counts = rng.multinomial(tuning.batch_size, chances / chances.sum())
        drawn = [
            r.pairs(rng.choice(r.training, n)) for r, n in zip(self._rounds, counts, strict=True)
        ]
        pairs, flows, labels = (
            torch.from_numpy(np.concatenate(parts)).to(reader.mean.device)
            for parts in zip(*drawn, strict=True)
        )
        wanted = (labels - reader.mean) / reader.spread
        states, _ = reader(_augmented(pairs), flows + _FLOW_NOISE * torch.randn_like(flows))
        return {"loss": functional.smooth_l1_loss(states, wanted, beta=0.1)}

    def _add_round(self) -> None:
        tuning, featurizer = self._tuning, self._featurizer
        steps_before = self._player.steps if self._rounds else 0
        estimates = self._estimates()
        minutes = self._drawing_minutes and self._drawing_minutes / self._rounds_wanted
        budget = Budget(minutes, tuning.frames_a_round)
        clips: list[DrawnClip] = []
        frames = from_resets = 0
        for number, scale in enumerate(tuning.scales, 1):
            with self._game.drawing_with(featurizer.camera, featurizer.frame_format, scale):
                share = number / len(tuning.scales)
                while len(clips) < _FEWEST_CLIPS or budget.share_spent(frames) < share:
                    is_aimless = from_resets < tuning.reset_share * frames
                    clip = self._clip(None if is_aimless else estimates, is_aimless)
                    if len(clip.frames) > 1:
                        clips.append(clip)
                    frames += max(1, len(clip.frames))
                    from_resets += is_aimless * len(clip.frames)
        featurizer.game_steps += self._player.steps - steps_before
        featurizer.rounds_drawn += 1
        self._rounds.append(_Round(clips, tuning.held_out))
        featurizer.note_drawings([each.labels for each in self._rounds], self._rounds[0].frames)

    def _clip(self, estimates: np.ndarray | None, is_aimless: bool) -> DrawnClip:
        featurizer, player, rng = self._featurizer, self._player, self._rng
        gap, (short, long) = featurizer.gap, self._tuning.clip_frames
        policy = None if is_aimless else featurizer.policy
        if estimates is not None and (policy is None or rng.random() < 0.5):
            return player.clip(player.play(self._near(estimates)), gap, short)
        # A clip may begin late in an episode, so that few frames cover many episodes.
        longest = max(map(len, self._videos)) if policy else _PLAY_STEPS
        late = int(longest * rng.random() ** _EARLY)
        return player.clip(islice(player.play(policy=policy), late, None), gap, long)

    def _estimates(self) -> np.ndarray | None:
        """Settable states to draw near: the video's or, before any training, random play's."""
        featurizer = self._featurizer
        if not self._game.can_set_state:
            return None
        if not featurizer.steps_trained:
            return self._play[:, featurizer.observation_size :]
        is_thinned = featurizer.gap > self._tuning.longest_gap
        if is_thinned and len(self._rounds) < self._tuning.filtered_rounds:
            return self._all_filtered
        return np.vstack(list(map(self._read, self._videos, self._usable)))

    def _read(self, video: np.ndarray, usable: np.ndarray) -> np.ndarray:
        featurizer = self._featurizer
        firsts = np.unique(self._rng.choice(usable, max(1, _ESTIMATES // len(self._videos))))
        pairs = video[np.minimum(firsts[:, None] + [0, featurizer.gap], len(video) - 1)]
        return np.concatenate(featurizer.read_pairs(pairs)[0])[:, featurizer.observation_size :]

    def _filtered(self, video: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """In a thinned video a floor can slide by a whole pattern, so speeds come from physics."""
        featurizer, steps = self._featurizer, self._tuning.filtered_steps // len(self._videos)
        gap, size = featurizer.gap, featurizer.observation_size
        pictures = video[: max(gap, min(steps, usable[-1])) + 1 : gap]
        with self._game.undrawn():
            physics = Filter(self._game)
            estimates = physics.estimates(featurizer.read_positions(pictures), gap)
            filtered = np.array([estimate.state for estimate in estimates])
        self._player.steps += physics.steps
        pairs = np.stack([pictures, np.concatenate([pictures[1:], pictures[-1:]])], axis=1)
        read, alone = featurizer.read_pairs(pairs)[0][:, 0], featurizer.read_alone(pictures)
        is_speed = np.abs(read - alone).mean(axis=0) > _SPEED_CHANGE * read.std(axis=0)
        return np.where(is_speed[size:], filtered, read[:, size:])

    @cached_property
    def _all_filtered(self) -> np.ndarray:
        return np.vstack(list(map(self._filtered, self._videos, self._usable)))

    @cached_property
    def _usable(self) -> list[np.ndarray]:
        """The numbers of each video's frames that have the scenery of play."""
        has_scenery = self._featurizer.has_its_scenery
        return [np.flatnonzero(has_scenery(video, video[:1])) for video in self._videos]

    def _near(self, estimates: np.ndarray) -> np.ndarray:
        """One estimate, plus noise.

        The difference between two states of play moves linked parts together. A part that play
        never moves, such as a shut drawer, is moved by a share of its range, or put anywhere in it.
        """
        rng, play = self._rng, self._play[:, self._featurizer.observation_size :]
        first, last = self._tuning.noise
        done = min(1, self._featurizer.rounds_drawn / max(1, self._tuning.rounds - 1))
        scale = first * (last / first) ** done * rng.choice(self._tuning.noise_factors)
        low, high = self._game.state_limits()
        spread = play.std(axis=0)
        ranges = np.where(np.isfinite(high - low), high - low, 0)
        is_still = (
            np.quantile(np.abs(play - np.median(play, axis=0)), 0.8, axis=0) < _STILL_SHARE * ranges
        )
        own = np.where(is_still, _LIMIT_SHARE * ranges, np.maximum(spread, estimates.std(0)))
        linked = np.subtract(*play[rng.integers(len(play), size=2)]) / 2
        # Heavy tails, since a reader never answers far beyond what it has been shown.
        noise = scale * (linked + own * rng.standard_t(2, len(own)).clip(-_MOST_NOISE, _MOST_NOISE))
        start = estimates[rng.integers(len(estimates))] + noise
        anywhere = is_still & (rng.random(len(start)) < _ANYWHERE_SHARE)
        start[anywhere] = rng.uniform(low[anywhere], high[anywhere])
        return start.clip(low - _GIVE * ranges, high + _GIVE * ranges)

    def validate(self) -> dict[str, float]:
        """Measure the reading error on clips that were held out of the latest rounds."""
        latest = [each for each in self._rounds[-2:] if len(each.held_out)]
        pairs, _, labels = map(
            np.concatenate, zip(*(each.pairs(each.held_out) for each in latest), strict=True)
        )
        seen = np.concatenate([each.frames[each.training] for each in self._rounds[-3:]])
        self._featurizer.note_errors(pairs, labels, seen)
        return {}


def _augmented(pairs: torch.Tensor) -> torch.Tensor:
    """Other colours, softer edges and noise, as compression and other renderers give."""

    def each_pair(low: float, high: float, channels: int = 1) -> torch.Tensor:
        return torch.empty(len(pairs), 1, 1, 1, channels, device=pairs.device).uniform_(low, high)

    levels: Any = pairs.float()
    blurred = (levels.roll(1, 2) + levels.roll(-1, 2) + levels.roll(1, 3) + levels.roll(-1, 3)) / 4
    levels = torch.lerp(levels, blurred, each_pair(-0.2, 0.5))
    offset, gain = (
        each_pair(-8, 8) + each_pair(-5, 5, 3),
        each_pair(0.9, 1.1) * each_pair(0.96, 1.04, 3),
    )
    noise = 3 * torch.randn(pairs.shape[1:], device=pairs.device)
    return torch.addcmul(offset, levels, gain).add_(noise)
