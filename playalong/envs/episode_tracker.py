"""What the three wrappers share: options, info, endings and the progress observation."""

import multiprocessing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch

from playalong.core.errors import require_positive
from playalong.core.settings import Settings
from playalong.envs.endings import STALLED, Endings, FatalDeaths
from playalong.games.lineage import require_related
from playalong.rewards.registry import make_reward
from playalong.routes.detections import Frames
from playalong.routes.progress import Progress
from playalong.routes.route import RouteSource, as_route

# Every EpisodicLifeEnv has this. While it is false, a reset does not restart the game.
REAL_END = "was_real_done"


@dataclass(frozen=True)
class RewardOptions(Settings):
    """The keyword arguments of every wrapper, beside `reward` and `featurizer`."""

    game_reward_weight: float = 0.0
    """How much of the game's own reward is added."""
    observe_progress: bool = False
    """Make observations a Dict of `observation`, `checkpoint` and `similarity`."""
    end_on_life_loss: FatalDeaths = "never"
    """Terminate at every lost life, or only at those that the video does not have."""
    end_at_route_end: bool = False
    """Terminate at the last checkpoint. Otherwise the game goes on, with nothing left to earn."""
    patience: int | None = None
    """Truncate after this many steps without a checkpoint."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(patience=self.patience)

    @property
    def ends_episodes(self) -> bool:
        return self.end_on_life_loss != "never" or self.end_at_route_end or bool(self.patience)


class Outcome(NamedTuple):
    """One step of one episode. The endings include the game's own."""

    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]


def game_reward_in(info: Mapping[str, Any], reward: Any) -> Any:
    """Above another imitation wrapper, `reward` is no longer the game's."""
    return info["game_reward"] if "imitation_reward" in info else reward


def _info(reached: int, imitation: float = 0.0, game: float = 0.0) -> dict[str, Any]:
    return {"imitation_reward": imitation, "game_reward": game, "checkpoint": reached}


class EpisodeTracker:
    """Keeps the books of `count` episodes for a wrapper."""

    def __init__(
        self,
        route: RouteSource,
        count: int,
        lineage: list[str],
        reward: Any = None,
        featurizer: Any = None,
        **options: Any,
    ) -> None:
        self.options = RewardOptions(**options)
        if multiprocessing.parent_process() is not None:
            torch.set_num_threads(1)  # a forked worker would deadlock on its parent's thread pool
        self.route = as_route(route, featurizer)
        require_related(f"the route of {self.route.name}", self.route.lineage, lineage)
        self.reward = make_reward(reward, self.route)
        last = len(self.route) if self.options.end_at_route_end else None
        self._endings = Endings(self.options.end_on_life_loss, last)
        self._similarity = np.zeros((count, self.route.rule.look_ahead), np.float32)
        self._terminated: dict[int, bool] = {}  # by the env beneath, on each episode's last step

    def begin(
        self,
        indices: Sequence[int],
        frames: Frames,
        lives: Sequence[int | None],
        real_ends: Sequence[bool | None],
    ) -> None:
        """Note resets. `real_ends` is each env's `REAL_END`, or None if it has none."""
        new = []
        for row, index in enumerate(indices):
            if self._game_goes_on(index, lives[row], real_ends[row]):
                self.reward.wait_afresh(index)
            else:
                new.append(row)
            self._terminated[index], self._similarity[index] = False, 0
        self.reward.begin(
            [indices[r] for r in new], [frames[r] for r in new], [lives[r] for r in new]
        )

    def _game_goes_on(self, index: int, lives: int | None, real_end: bool | None) -> bool:
        """A reset that only marks a lost life must not let the route pay again."""
        if index not in self._terminated or real_end:
            return False
        progress = self.reward.progress(index)
        if lives is not None and progress.lives is not None and lives > progress.lives:
            return False
        if not self._terminated[index]:
            return real_end is not None
        is_confirmed = real_end is not None or lives == progress.lives
        return progress.life_lost and bool(progress.lives) and is_confirmed

    def idle_info(self, index: int) -> dict[str, Any]:
        return _info(self.reward.progress(index).reached)

    def step(
        self,
        indices: Sequence[int],
        frames: Frames,
        lives: Sequence[int | None],
        game_rewards: Sequence[Any],
        terminations: Sequence[bool],
        truncations: Sequence[bool],
    ) -> list[Outcome]:
        outcomes, options = [], self.options
        paid = self.reward.step(indices, frames, lives)
        for row, index in enumerate(indices):
            progress, terminated, truncated = (
                self.reward.progress(index),
                terminations[row],
                truncations[row],
            )
            self._terminated[index] = terminated
            if options.observe_progress:
                self._note_similarity(index, progress)
            if options.ends_episodes and (ending := self._endings.of(progress, options.patience)):
                is_stalled = ending == STALLED
                terminated, truncated = terminated or not is_stalled, truncated or is_stalled
            imitation, game = paid[row], float(game_rewards[row])
            if terminated or truncated:
                imitation += self.reward.end(progress, not terminated)
            info = _info(progress.reached, imitation, game)
            reward = imitation + options.game_reward_weight * game
            outcomes.append(Outcome(reward, terminated, truncated, info))
        return outcomes

    def _note_similarity(self, index: int, progress: Progress) -> None:
        ahead = self.route.course.embeddings[progress.cursor :][: self._similarity.shape[1]]
        self._similarity[index] = 0
        self._similarity[index, : len(ahead)] = (ahead @ progress.seen.embedding).clip(-1, 1)

    def clone_state(self, index: int) -> tuple[Progress, bool]:
        if index not in self._terminated:
            raise gym.error.ResetNeeded("call reset() first")
        return self.reward.clone_state(index), self._terminated[index]

    def restore_state(self, index: int, state: tuple[Progress, bool]) -> None:
        self.reward.restore_state(index, state[0])
        self._terminated[index] = state[1]

    def space(self, inner: gym.Space) -> gym.Space:
        if not self.options.observe_progress:
            return inner
        return gym.spaces.Dict(
            observation=inner,
            checkpoint=gym.spaces.Discrete(len(self.route) + 1),
            similarity=gym.spaces.Box(-1, 1, self._similarity.shape[1:], np.float32),
        )

    def observe(self, observation: Any, index: int | None = None) -> Any:
        """One episode's observation, or with no index the whole batch's."""
        if not self.options.observe_progress:
            return observation
        indices = range(len(self._similarity)) if index is None else [index]
        cursors = np.array([self.reward.progress(each).cursor for each in indices], np.int64)
        return {
            "observation": observation,
            "checkpoint": cursors if index is None else cursors[0],
            "similarity": self._similarity[slice(None) if index is None else index].copy(),
        }
