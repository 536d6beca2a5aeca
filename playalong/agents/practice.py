"""Training episodes: short, and begun from snapshots where the game has them."""

from collections.abc import Sequence

import gymnasium as gym
import numpy as np

from playalong.agents.arena import Arena, Episode
from playalong.agents.coaching import Coach
from playalong.agents.curriculum import Curriculum, Start
from playalong.datasets.screens import clone_state, has_snapshots, restore_state
from playalong.routes.route import Route

_PROOF = 3  # checkpoints that must follow a snapshot, to show that it is not already doomed
_LONGEST_DRILL = 96
_LAST_STEPS = 20  # played past the route's end, where a video may stop just short of a win
_SLIPS = ("life lost", "stalled", "game over")


class Practice(Arena):
    """Ends an episode at a death that the video does not have, a stall, or the route's end."""

    def __init__(
        self, games: Sequence[gym.Env], route: Route, patience: int, seed: int, snapshots: bool
    ) -> None:
        super().__init__(games, route, patience, seed)
        self.snapshots = snapshots and has_snapshots(games[0])
        self.curriculum = Curriculum(len(route), np.random.default_rng(seed))
        self.coach: Coach | None = None
        self._unproven: list[list[Start]] = [[] for _ in games]

    def begin(self, index: int, seed: int | None = None) -> None:
        episode = self.episodes[index]
        if episode.ending:
            cursor = self.tracker.progress[index].cursor
            slipped = episode.ending in _SLIPS and not episode.won and cursor < len(self.route)
            self.curriculum.note_episode(episode.first_checkpoint, cursor, slipped)
        self._unproven[index].clear()
        start = self.curriculum.choose() if self.snapshots and seed is None else None
        if start is None:
            return super().begin(index, seed)
        if episode.ending in ("game over", "time limit"):
            self.envs[index].reset()
        restore_state(self.envs[index], start.state)
        self.tracker.progress[index] = start.progress.copy()
        self.tracker.stacks[index] = start.stack
        self.now[index] = start.glimpse
        self.episodes[index] = Episode(from_start=False, first_checkpoint=start.progress.cursor)

    def play(self, indices: Sequence[int], actions: Sequence[int]) -> np.ndarray:
        rewards = super().play(indices, actions)
        for index in indices if self.snapshots else ():
            if self.tracker.progress[index].steps_since_checkpoint == 0:
                self._remember(index, self.envs[index])
        return rewards

    def _remember(self, index: int, game: gym.Env) -> None:
        progress, unproven = self.tracker.progress[index], self._unproven[index]
        stack = self.tracker.stacks[index].copy()
        unproven.append(Start(clone_state(game), progress.copy(), stack, self.now[index]))
        if len(unproven) > _PROOF:
            self.curriculum.add(unproven.pop(0))

    def early_ending(self, index: int) -> str:
        progress, episode = self.tracker.progress[index], self.episodes[index]
        if progress.died_off_route:
            return "life lost"
        if progress.cursor == len(self.route) and progress.steps_since_checkpoint >= _LAST_STEPS:
            return "route complete"
        drilled = not episode.from_start and episode.steps >= _LONGEST_DRILL
        if drilled and progress.steps_since_checkpoint == 0:
            return "paused"
        return super().early_ending(index)

    def rehearse(self, game: gym.Env, seed: int, actions: Sequence[int]) -> None:
        """Replay the search's run in `game`, keeping its snapshots. Call it before `reset`."""
        own, self.envs[0] = self.envs[0], game
        Arena.begin(self, 0, seed)
        seen = []
        for action in actions:
            seen.append(self.observe([0]))
            self.play([0], [action])
        self.coach = Coach(seen, actions) if seen else None
        self.envs[0], self.episodes[0] = own, Episode()
