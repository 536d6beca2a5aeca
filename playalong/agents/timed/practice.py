"""Training to keep time: short episodes from snapshots, which end at the first failure."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import gymnasium as gym
import numpy as np

from playalong.agents.episodes import Episode
from playalong.agents.timed.episodes import TimedEpisodes
from playalong.agents.timed.settings import PracticeSettings
from playalong.agents.timed.starts import Start, Starts
from playalong.agents.tracking_env import TrackingEnv
from playalong.envs.endings import GAME_OVER, LIFE_LOST, PAUSED, ROUTE_COMPLETE, STALLED
from playalong.games.adapter import Game, TimeStep
from playalong.timing.clock import Timing


@dataclass
class _Slot:
    """One of the parallel games."""

    trail: deque[Start] | None  # its latest snapshots, if it plays the whole demonstration
    grace: int = 0  # steps in which straying is no failure, since it is still respawning
    is_clean: bool = True  # whether its states are fit for other games to start from
    rewind: int = 1  # snapshots to go back by, which doubles until it gets past `failed_at`
    failed_at: int = 0


class Practice(TrackingEnv):
    """The vector env for keeping time.

    Most games play short episodes at the places that the agent fails. The rest play the whole
    demonstration from the true start, since drift builds up over minutes. At a failure those go
    back a little, or else play on, so that the agent learns to find its way back from a respawn.
    """

    def __init__(
        self,
        games: Sequence[Game],
        timed: TimedEpisodes,
        starts: Starts,
        rng: np.random.Generator,
        settings: PracticeSettings,
        game_reward_weight: float,
    ) -> None:
        self._timed, self.starts = timed, starts
        self._rng, self._settings, self._actions = rng, settings, games[0].actions
        choices: gym.Space = gym.spaces.Discrete(len(self._actions))
        super().__init__(games, timed.observer.space, choices, game_reward_weight)
        timetable, whole = timed.clock.timetable, settings.true_start_share * len(games)
        self._last, self._skip = len(timetable.reference) - 1, timetable.skip
        self._ends_game = bool(timetable.reference.ends_game)
        self._slots = [
            _Slot(deque(maxlen=settings.trail) if index < whole else None)
            for index in self._everyone
        ]
        for game in games:
            game.reset(int(rng.integers(2**31)))

    def take_note(self, episode: Episode) -> None:
        """Count a finished episode, from this worker or another, towards the failure rates."""
        if episode.frames is not None:
            self.starts.note(*episode.frames, episode.has_failed)

    def _play(self, choices: np.ndarray) -> tuple[list[TimeStep], Sequence[float]]:
        chosen = choices.tolist()
        time_steps = [
            game.step(self._actions[choice])
            for game, choice in zip(self._games, chosen, strict=True)
        ]
        rewards = self._timed.step(self._everyone, chosen, time_steps)
        for index, slot in enumerate(self._slots):
            timing = self._timed.timings[index]
            if slot.grace:
                slot.grace -= 1
                rewards[index] += timing.has_failed and not timing.died_off_route
            if slot.is_clean and timing.has_setback:
                self.starts.note_setback(timing.frame)
                slot.is_clean = False
        return time_steps, rewards

    def _progress(self, index: int) -> Timing:
        return self._timed.timings[index]

    def _observe(self, indices: Sequence[int]) -> dict[str, np.ndarray]:
        return self._timed.observe(indices)

    def _ending(self, index: int, time_step: TimeStep) -> tuple[str, float]:
        ending = self._cause_to_end(index, time_step)
        if not ending and self._episodes[index].steps % self._settings.save_every == 0:
            self._save(index)
        is_uncharged = ending in (GAME_OVER, STALLED) and not self._progress(index).has_failed
        return ending, -is_uncharged

    def _save(self, index: int) -> None:
        slot, timing = self._slots[index], self._timed.timings[index]
        is_near = timing.distance < self._settings.saved_distance and not timing.steps_astray
        is_typical = slot.is_clean and not timing.lost_multiple and timing.costs is None
        if is_near and (is_typical or slot.trail is not None):
            start = Start(self._games[index].snapshot(), timing.copy(), slot.is_clean)
            if is_typical:
                self.starts.add(start)
            if slot.trail is not None:
                slot.trail.append(start)

    def _cause_to_end(self, index: int, time_step: TimeStep) -> str:
        slot, timing, settings = self._slots[index], self._timed.timings[index], self._settings
        episode = self._episodes[index]
        if timing.died_off_route:
            return LIFE_LOST
        if timing.has_failed and not slot.grace:
            return STALLED
        if time_step.over:
            is_early = timing.frame < self._last - settings.last_steps * self._skip
            is_lost = is_early if episode.won is None else not episode.won
            return GAME_OVER if is_lost else ROUTE_COMPLETE
        if timing.frame == self._last and timing.steps_since_checkpoint >= settings.last_steps:
            return STALLED if self._ends_game else ROUTE_COMPLETE
        is_due = slot.trail is None and episode.steps >= settings.steps
        return PAUSED if is_due and not timing.steps_astray else ""

    def _follow_on(self, index: int, time_step: TimeStep) -> None:
        slot, timing = self._slots[index], self._timed.timings[index]
        episode = self._episodes[index]
        episode.cursor = timing.reached
        if episode.frames is not None:
            episode.frames = episode.frames[0], timing.furthest
        self.take_note(episode)
        if slot.trail is not None:
            can_go_on = timing.has_strayed and not time_step.over
            if can_go_on and self._rng.random() < self._settings.recovery_share:
                self._episodes[index] = Episode(False, timing.cursor)
                slot.grace = self._settings.grace
                return
            slot.rewind = 2 * slot.rewind if timing.furthest <= slot.failed_at else 1
            slot.failed_at = timing.furthest + self._settings.save_every * self._skip
            dropped = slot.rewind if episode.ending != ROUTE_COMPLETE else len(slot.trail)
            for _ in range(min(dropped, len(slot.trail))):
                slot.trail.pop()
        self._begin(index)

    def _begin(self, index: int) -> None:
        slot = self._slots[index]
        if from_start := slot.trail is not None and not slot.trail:
            self._timed.begin(index, self._games[index].reset())
            slot.is_clean, slot.failed_at = True, -1
        else:
            start = slot.trail[-1] if slot.trail else self.starts.choose()
            self._games[index].restore(start.snapshot, same_chance=False)
            self._timed.timings[index], slot.is_clean = start.timing.copy(), start.is_clean
        timing, slot.grace = self._timed.timings[index], 0
        # Once time is lost, a failure says little about the place where it happens.
        frames = None if timing.lost_multiple and not from_start else (timing.frame, timing.frame)
        self._episodes[index] = Episode(from_start, timing.cursor, frames=frames)
