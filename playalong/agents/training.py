"""Putting a learner together: its games, curriculum, demonstration and model, in any process."""

from dataclasses import dataclass

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from playalong.agents.agent import Episodes
from playalong.agents.cloning import Cloning
from playalong.agents.curriculum import Curriculum
from playalong.agents.interface import Interface
from playalong.agents.models import make_model
from playalong.agents.observations import AnyObserver
from playalong.agents.settings import AgentSettings
from playalong.agents.start_states import Start, StartStates
from playalong.agents.timed.episodes import TimedEpisodes
from playalong.agents.timed.practice import Practice
from playalong.agents.timed.starts import Starts
from playalong.agents.tracking_env import TrackingEnv
from playalong.agents.tuning import AgentTuning
from playalong.agents.vector_env import AgentObservations, paid_games
from playalong.agents.video_starts import VideoStarts
from playalong.demos.demonstration import Demonstration
from playalong.games.adapter import Game
from playalong.games.maker import GameMaker
from playalong.rewards.base import Reward
from playalong.timing.timetable import Timetable

_LAG = 3  # checkpoints that a replay may fall behind the search


@dataclass(frozen=True)
class Learner:
    model: BaseAlgorithm
    curriculum: Curriculum | TrackingEnv
    reward: Reward
    cloning: Cloning | None = None


@dataclass(frozen=True)
class Training:
    """What every worker needs to make a learner of its own."""

    game: GameMaker
    reward: Reward
    settings: AgentSettings = AgentSettings()
    tuning: AgentTuning = AgentTuning()
    seed: int = 0
    workers: int = 1
    device: str = "cpu"
    interface: Interface = Interface()
    demonstration: Demonstration | None = None
    timetable: Timetable | None = None

    def learner(self, number: int = 0) -> Learner:
        settings, route = self.settings, self.reward.route
        seed = int(np.random.default_rng([self.seed, number]).integers(2**31))
        games = [self.game() for _ in range(settings.chosen.envs // self.workers)]

        def model_in(envs: VecEnv, reward: Reward | None = None) -> BaseAlgorithm:
            placing = seed, self.device, self.workers
            return make_model(envs, settings, self.tuning, *placing, reward=reward)

        if self.timetable is not None:
            practice = self._practice(self.timetable, games, np.random.default_rng(seed))
            return Learner(model_in(practice), practice, self.reward)
        if self.interface.state is not None and route.reader is not None:
            rng = np.random.default_rng(seed)
            envs = VideoStarts(games, self.reward, self.interface, settings, self.tuning, rng)
            return Learner(model_in(envs, envs.reward), envs, envs.reward)
        weight = settings.game_reward_weight
        paid = paid_games(games, self.reward, self.interface, game_reward_weight=weight)
        starts = StartStates(len(route), np.random.default_rng(seed), self.tuning.curriculum)
        seen = AgentObservations(paid, self.tuning.observation, self.interface)
        curriculum = Curriculum(seen, games, starts, settings)
        # Labels need a policy that gives each observation its own chances.
        takes_labels = settings.algorithm in ("ppo", "a2c") and self.interface.state is None
        clones = takes_labels and settings.cloning
        cloning, demonstration = None, self.demonstration
        if (
            demonstration is not None
            and demonstration.cursors
            and (clones or curriculum.uses_snapshots)
        ):
            cloning = self._study(demonstration, seen.observer, curriculum)
        model = model_in(curriculum, paid.reward)
        return Learner(model, curriculum, paid.reward, cloning if clones else None)

    def _practice(
        self, timetable: Timetable, games: list[Game], rng: np.random.Generator
    ) -> Practice:
        assert self.demonstration is not None
        tuning, seed = self.tuning.timed, self.demonstration.seed
        timed = TimedEpisodes(timetable, self.reward.route.featurizer, games[0].actions, tuning)
        with self.game(exact=True) as exact:
            starts = Starts(timed.clock, exact, seed, rng, tuning.practice)
        return Practice(
            games, timed, starts, rng, tuning.practice, self.settings.game_reward_weight
        )

    def _study(
        self,
        demonstration: Demonstration,
        observer: AnyObserver,
        curriculum: Curriculum,
    ) -> Cloning:
        """Replay it, for what the agent would have seen, and for snapshots to start from."""
        episodes, tuning = Episodes(self.reward, observer), self.tuning.curriculum
        cursors = demonstration.cursors or ()
        seen, choices, sought = [], [], []
        with self.game(exact=True) as game:
            time_steps = demonstration.replay(game)
            actions = demonstration.by_step(demonstration.actions, game)
            episodes.begin(0, next(time_steps))
            progress = episodes.reward.progress(0)
            for step, (cursor, time_step) in enumerate(zip(cursors, time_steps, strict=False)):
                seen.append(episodes.observe([0]))
                sought.append(progress.cursor)
                choices.append(self.interface.choice(actions[step], game))
                episodes.step([0], choices[-1:], [time_step])
                if (
                    curriculum.uses_snapshots
                    and step % tuning.searched_every == 0
                    and not time_step.over
                ):
                    start = Start(game.snapshot(), progress.copy(), episodes.memories[0])
                    curriculum.starts.add_searched(start.with_time_left(self.settings.patience))
                # A refit may have moved the detector a little since the search passed here.
                if cursor > progress.cursor + _LAG:
                    episodes.reward.skip_to(0, cursor)
        return Cloning(seen, choices, sought, curriculum.starts, self.tuning.cloning)
