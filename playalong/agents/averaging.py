"""Parameter averaging: each core has its own games and learner, and their weights are averaged.

No core waits while another learns, and it works for every algorithm.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from playalong.agents.episodes import Episode
from playalong.agents.models import anneal, saved_tensors, take_tensors
from playalong.agents.training import Learner, Training
from playalong.core.process import keeping_freed_memory, may_tune, owning_the_process
from playalong.core.workers import Pipe


class LearnerCallback(BaseCallback):
    """What every worker does between updates. A subclass supplies its side of the averaging."""

    def __init__(self, training: Training, learner: Learner) -> None:
        super().__init__()
        self._training, self._learner = training, learner
        self._annealing = 1.0
        self._averaged_at: int | None = None
        self._finished: list[Episode] = []
        networks = (learner.model.policy, learner.reward.network or torch.nn.Module())
        self._parameters = [part for network in networks for part in network.parameters()]

    def learn(self) -> None:
        model = self._learner.model
        model.set_logger(Logger(None, []))
        if may_tune():  # checking each distribution's arguments takes as long as sampling it
            torch.distributions.Distribution.set_default_validate_args(False)
        with keeping_freed_memory():
            model.learn(2**62, callback=self, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]

    def _average(self, finished: list[Episode]) -> Sequence[Episode]:
        """Agree on weights and `_annealing`; return the other workers' finished episodes."""
        raise NotImplementedError

    def _on_rollout_start(self) -> None:
        curriculum, last = self._learner.curriculum, self._averaged_at
        if last is None or self.num_timesteps - last >= self._training.tuning.averaging_steps:
            self._averaged_at, finished, self._finished = self.num_timesteps, self._finished, []
            for episode in self._average(finished):
                curriculum.take_note(episode)
        anneal(self.model, self._training.settings, self._annealing)
        if (cloning := self._learner.cloning) is not None:
            cloning.where_it_fails(self.model.policy)

    def _on_step(self) -> bool:
        self.model.num_timesteps += (self._training.workers - 1) * self.training_env.num_envs
        self.num_timesteps = self.model.num_timesteps
        self._finished += [info["finished"] for info in self.locals["infos"] if "finished" in info]
        return True

    def _weights(self) -> np.ndarray:
        return torch.cat([part.detach().cpu().flatten() for part in self._parameters]).numpy()

    def _adopt(self, weights: np.ndarray) -> None:
        parts = torch.from_numpy(weights).split([part.numel() for part in self._parameters])
        for parameter, part in zip(self._parameters, parts, strict=True):
            parameter.data.copy_(part.view_as(parameter))

    def _hand_out_model(self, pipes: Sequence[Pipe]) -> None:
        for pipe in pipes:
            pipe.send((saved_tensors(self._learner.model), self._learner.model.num_timesteps))

    def _lead_averaging(self, pipes: Sequence[Pipe], finished: list[Episode]) -> list[Episode]:
        if not pipes:
            return []
        weights, theirs = zip(*(pipe.receive() for pipe in pipes), strict=True)
        mean = sum(weights, self._weights()) / self._training.workers
        for at, pipe in enumerate(pipes):
            others = [*finished, *chain(*theirs[:at], *theirs[at + 1 :])]
            pipe.send((mean, others, self._annealing))
        self._adopt(mean)
        return list(chain(*theirs))


class _WorkerCallback(LearnerCallback):
    def __init__(self, training: Training, learner: Learner, pipe: Pipe) -> None:
        super().__init__(training, learner)
        self._pipe = pipe

    def _average(self, finished: list[Episode]) -> Sequence[Episode]:
        self._pipe.send((self._weights(), finished))
        weights, others, self._annealing = self._pipe.receive()
        self._adopt(weights)
        return others


def learn_in_worker(training: Training, number: int, pipe: Pipe) -> None:
    """Train a copy of the leader's model, on games of its own."""
    learner = training.learner(number)
    tensors, learner.model.num_timesteps = pipe.receive()
    take_tensors(learner.model, tensors)
    with owning_the_process():
        _WorkerCallback(training, learner, pipe).learn()
