"""The start-state curriculum of Salimans and Chen (2018): short episodes, begun from snapshots."""

from collections.abc import Sequence

import numpy as np
from stable_baselines3.common.vec_env import VecEnvWrapper

from playalong.agents.episodes import Episode
from playalong.agents.evaluation import PATIENCE
from playalong.agents.failures import note_unpaid
from playalong.agents.settings import AgentSettings
from playalong.agents.start_states import Start, StartStates
from playalong.agents.vector_env import AgentObservations
from playalong.envs.batches import pick
from playalong.envs.endings import GAME_OVER, LIFE_LOST, PAUSED, STALLED, TIME_LIMIT, Endings
from playalong.envs.sb3_restart import put, require_restartable
from playalong.games.adapter import Game
from playalong.routes.progress import Progress
from playalong.routes.route import Route


def _patience_at_each(route: Route, least: int) -> np.ndarray:
    """By cursor. An agent may not be able to hurry a wait or a death that the video shows."""
    gaps = np.diff(route.course.frame_numbers, prepend=0)
    # A checkpoint is often matched before the wait that the video makes just short of it.
    longest = np.maximum(np.append(gaps, 0), np.append(0, gaps))
    return np.maximum(least, np.minimum(longest, PATIENCE) + least // 2)


class Curriculum(VecEnvWrapper):
    """Ends an episode at a death that the video does not have, a stall, or the route's end.

    Under a reward that does not pay for checkpoints, a fixed length takes the place of the last
    two, which would teach the route by themselves. A finished episode is in `info["finished"]`.
    Snapshots need the `games`. The reward learns after a rollout.
    """

    venv: AgentObservations

    def __init__(
        self,
        venv: AgentObservations,
        games: Sequence[Game],
        starts: StartStates,
        settings: AgentSettings,
    ) -> None:
        super().__init__(venv)
        self._games, self.starts, self._settings = games, starts, settings
        self._reward, self._tuning = venv.reward, starts.settings
        self._is_free = not (self._tuning.must_follow_route or venv.reward.pays_for_checkpoints)
        self.uses_snapshots = bool(
            not (settings.true_start_only or self._is_free) and games and games[0].has_snapshots
        )
        self._checkpoints = len(venv.reward.route)
        last = self._checkpoints if self._reward.pays_for_checkpoints else None
        self._endings = Endings("off_route", last, self._tuning.last_steps)
        self._patience = _patience_at_each(venv.reward.route, settings.patience)
        self._episodes = [Episode() for _ in range(self.num_envs)]
        self._steps = 0
        require_restartable(venv)

    def reset(self) -> dict[str, np.ndarray]:
        self._episodes = [Episode() for _ in range(self.num_envs)]
        observations = self.venv.reset()
        self.starts.lives = self._reward.progress(0).lives or 1
        return observations

    def step_wait(self) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray, list[dict]]:
        observations, rewards, dones, infos = self.venv.step_wait()
        last_stretch = self._checkpoints - self._reward.route.rule.look_ahead
        for index, (episode, info) in enumerate(zip(self._episodes, infos, strict=True)):
            was_reset = dones[index]
            progress = info["terminal_progress"] if was_reset else self._reward.progress(index)
            episode.add_step(info["game_reward"], info["imitation_reward"], progress, info)
            note_unpaid(episode, progress, self._reward.route)
            if was_reset:
                episode.ending = TIME_LIMIT if info["TimeLimit.truncated"] else GAME_OVER
            else:
                episode.ending = self._early_ending(episode, progress)
                is_typical = progress.off_route_deaths <= self._tuning.most_deaths
                if self.uses_snapshots and is_typical and progress.steps_since_checkpoint == 0:
                    self.starts.add(self._here(index))
            # A game with no lives just ends. Near the route's end that may well be a win,
            # unless the game says otherwise.
            is_over = episode.ending == GAME_OVER and not episode.survived
            has_died = is_over and (progress.cursor < last_stretch or episode.won is False)
            # The video's own deaths cost too, so that they are copied only where they save more.
            if progress.life_lost or (has_died and not self._is_free):
                rewards[index] -= self._death_penalty(progress)
            if not episode.ending:
                continue
            if not was_reset:
                rewards[index] += self._reward.end(progress, episode.ending == PAUSED)
                last = pick(observations, index)
                info["terminal_observation"] = {key: part.copy() for key, part in last.items()}
                info["TimeLimit.truncated"], dones[index] = episode.ending == PAUSED, True
            info["finished"], episode.revisions = episode, progress.revisions
            self.take_note(episode)
            self._episodes[index] = self._begin(index, progress, was_reset)
            put(observations, index, pick(self.venv.observe([index]), 0))
        self._steps += 1
        if self._steps % self._settings.chosen.steps_per_update == 0:
            self._reward.learn()
        return observations, rewards, dones, infos

    def take_note(self, episode: Episode) -> None:
        """Count a finished episode, from this worker or another, towards the failure rates."""
        failed = episode.has_failed and episode.cursor < self._checkpoints
        self.starts.note_episode(episode.first_checkpoint, episode.cursor, failed)

    def _death_penalty(self, progress: Progress) -> float:
        """It fades where most tries fail. An agent would otherwise learn to wait, and never try."""
        rate = self.starts.failure_rates()[progress.cursor] * self._reward.pays_for_checkpoints
        return self._settings.chosen.death_penalty * (1 - self._tuning.penalty_fading * rate)

    def _early_ending(self, episode: Episode, progress: Progress) -> str:
        if episode.from_start and not self._tuning.ends_early:
            return ""
        if not self._reward.pays_for_checkpoints:
            return self._endings.of(progress, None) or self._ending_by_length(episode)
        is_due = not episode.from_start and episode.steps >= self._tuning.snapshot_steps
        gives_way = is_due and not progress.steps_since_checkpoint
        return self._endings.of(progress, self._patience[progress.cursor]) or (
            PAUSED if gives_way else ""
        )

    def _ending_by_length(self, episode: Episode) -> str:
        if self._is_free:
            video = int(self._reward.route.course.frame_numbers[-1])
            return PAUSED if episode.steps >= self._settings.patience + video else ""
        whole = self._settings.patience + self._tuning.steps_a_checkpoint * self._checkpoints
        length = whole if episode.from_start else min(whole, self._tuning.longest_snapshot_steps)
        return STALLED if episode.steps >= length else ""

    def _begin(self, index: int, progress: Progress, was_reset: bool) -> Episode:
        tuning = self._tuning
        can_go_on = self._episodes[index].ending == LIFE_LOST and bool(progress.lives)
        share = tuning.snapshot_recovery_share if self.uses_snapshots else tuning.recovery_share
        if can_go_on and self.starts.rng.random() < share:
            self._reward.wait_afresh(index, pay_again=True)
            return Episode(from_start=False, first_checkpoint=progress.cursor)
        from_snapshot = self.uses_snapshots and not self._is_true_start_due(index)
        start = self.starts.choose() if from_snapshot else None
        if start is None:
            if not was_reset:
                self.venv.restart(index)
            return Episode()
        self._games[index].restore(start.snapshot, same_chance=False)
        self._reward.restore_state(index, start.progress)
        self.venv.memories[index] = start.memory
        return Episode(from_start=False, first_checkpoint=start.progress.cursor)

    def _here(self, index: int) -> Start:
        snapshot, memory = self._games[index].snapshot(), self.venv.memories[index]
        return Start(snapshot, self._reward.clone_state(index), memory)

    def _is_true_start_due(self, index: int) -> bool:
        """For a share of the games. A share of the episodes would cost a long route's square."""
        others = sum(each.from_start for at, each in enumerate(self._episodes) if at != index)
        return others + self.starts.rng.random() < self._tuning.true_start_share * self.num_envs
