"""Training to keep time: short episodes from snapshots, which end at the first failure."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from playalong.agents.episodes import Episode
from playalong.agents.models import spaces_alone
from playalong.agents.timed.episodes import TimedEpisodes
from playalong.agents.timed.settings import PracticeSettings
from playalong.agents.timed.starts import Start, Starts
from playalong.envs.batches import pick
from playalong.envs.endings import GAME_OVER, LIFE_LOST, PAUSED, ROUTE_COMPLETE, STALLED
from playalong.games.adapter import Game, TimeStep


@dataclass
class _Slot:
    """One of the parallel games."""

    game: Game
    trail: deque[Start] | None  # its latest snapshots, if it plays the whole demonstration
    episode: Episode = field(default_factory=Episode)
    grace: int = 0  # steps in which straying is no failure, since it is still respawning
    is_clean: bool = True  # whether its states are fit for other games to start from
    rewind: int = 1  # snapshots to go back by, which doubles until it gets past `failed_at`
    failed_at: int = 0


class Practice(DummyVecEnv):
    """The games, the reward and the policy's observations as one vector env.

    Most games play short episodes at the places that the agent fails. The rest play the whole
    demonstration from the true start, since drift builds up over minutes. At a failure those go
    back a little, or else play on, so that the agent learns to find its way back from a respawn.
    A finished episode is in `info["finished"]`.
    """

    uses_snapshots = True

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
        self._rng, self._settings, self._weight = rng, settings, game_reward_weight
        self._actions, self._everyone = games[0].actions, range(len(games))
        choices: gym.Space = gym.spaces.Discrete(len(self._actions))
        super().__init__([partial(spaces_alone, timed.observer.space, choices)] * len(games))
        timetable, whole = timed.clock.timetable, settings.true_start_share * len(games)
        self._last, self._skip = len(timetable.reference) - 1, timetable.skip
        self._ends_game = bool(timetable.reference.ends_game)
        self._slots = [
            _Slot(game, deque(maxlen=settings.trail) if index < whole else None)
            for index, game in enumerate(games)
        ]
        for game in games:
            game.reset(int(rng.integers(2**31)))

    def reset(self) -> Any:
        for index in self._everyone:
            self._begin(index)
        return self._timed.observe(self._everyone)

    def step_wait(self) -> Any:
        timed, choices = self._timed, self.actions.tolist()
        time_steps = [
            slot.game.step(self._actions[choice])
            for slot, choice in zip(self._slots, choices, strict=True)
        ]
        rewards, ended = timed.step(self._everyone, choices, time_steps), []
        for index, (slot, time_step) in enumerate(zip(self._slots, time_steps, strict=True)):
            timing, episode = timed.timings[index], slot.episode
            if slot.grace:
                slot.grace -= 1
                rewards[index] += timing.has_failed and not timing.died_off_route
            episode.add_step(time_step.reward, rewards[index], timing, time_step.info)
            rewards[index] += self._weight * time_step.reward
            if slot.is_clean and timing.has_setback:
                self.starts.note_setback(timing.frame)
                slot.is_clean = False
            episode.ending = self._ending(index, time_step)
            if episode.ending:
                rewards[index] -= episode.ending in (GAME_OVER, STALLED) and not timing.has_failed
                ended.append(index)
            elif episode.steps % self._settings.save_every == 0:
                self._save(index)
        seen, infos = timed.observe(self._everyone), [dict[str, Any]() for _ in self._everyone]
        for index in ended:
            infos[index]["finished"] = episode = self._slots[index].episode
            if episode.ending == PAUSED:
                last = {key: part.copy() for key, part in pick(seen, index).items()}
                infos[index] |= {"terminal_observation": last, "TimeLimit.truncated": True}
            self._finish(index, time_steps[index])
        for key, rows in timed.observe(ended).items() if ended else ():
            seen[key][ended] = rows
        return seen, np.array(rewards, np.float32), np.array(list(map(bool, infos))), infos

    def take_note(self, episode: Episode) -> None:
        """Count a finished episode, from this worker or another, towards the failure rates."""
        if episode.frames is not None:
            self.starts.note(*episode.frames, episode.has_failed)

    def close(self) -> None:
        for slot in self._slots:
            slot.game.close()

    def _save(self, index: int) -> None:
        slot, timing = self._slots[index], self._timed.timings[index]
        is_near = timing.distance < self._settings.saved_distance and not timing.steps_astray
        is_typical = slot.is_clean and not timing.lost_multiple and timing.costs is None
        if is_near and (is_typical or slot.trail is not None):
            start = Start(slot.game.snapshot(), timing.copy(), slot.is_clean)
            if is_typical:
                self.starts.add(start)
            if slot.trail is not None:
                slot.trail.append(start)

    def _ending(self, index: int, time_step: TimeStep) -> str:
        slot, timing, settings = self._slots[index], self._timed.timings[index], self._settings
        episode = slot.episode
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

    def _finish(self, index: int, time_step: TimeStep) -> None:
        slot, timing = self._slots[index], self._timed.timings[index]
        episode = slot.episode
        episode.cursor = timing.reached
        if episode.frames is not None:
            episode.frames = episode.frames[0], timing.furthest
        self.take_note(episode)
        if slot.trail is not None:
            can_go_on = timing.has_strayed and not time_step.over
            if can_go_on and self._rng.random() < self._settings.recovery_share:
                slot.episode, slot.grace = Episode(False, timing.cursor), self._settings.grace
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
            self._timed.begin(index, slot.game.reset())
            slot.is_clean, slot.failed_at = True, -1
        else:
            start = slot.trail[-1] if slot.trail else self.starts.choose()
            slot.game.restore(start.snapshot, same_chance=False)
            self._timed.timings[index], slot.is_clean = start.timing.copy(), start.is_clean
        timing, slot.grace = self._timed.timings[index], 0
        # Once time is lost, a failure says little about the place where it happens.
        frames = None if timing.lost_multiple and not from_start else (timing.frame, timing.frame)
        slot.episode = Episode(from_start, timing.cursor, frames=frames)
