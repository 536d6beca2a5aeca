"""The default agent as a stock Stable-Baselines3 model, for a training loop of your own."""

from dataclasses import fields
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from playalong.agents.curriculum import Curriculum
from playalong.agents.models import make_model
from playalong.agents.settings import AgentSettings
from playalong.agents.start_states import StartStates
from playalong.agents.tuning import AgentTuning
from playalong.agents.vector_env import AgentObservations
from playalong.envs.sb3_wrapper import VecImitationWrapper
from playalong.recipes.choice import STATE, embeds_speed


def make_agent(
    envs: VecImitationWrapper | AgentObservations,
    *,
    seed: int | None = None,
    device: str = "cpu",
    tuning: AgentTuning = AgentTuning(),
    **options: Any,
) -> BaseAlgorithm:
    """Make the Stable-Baselines3 model that `imitate --reward-only` trains, for your own loop.

    Args:
        envs: A `VecImitationWrapper`. The default settings suit 32 envs.
        tuning: The agent's tuned numbers, such as its network's widths.
        options: Fields of `AgentSettings`, or else the algorithm's own, such as `verbose`.

    Returns the untrained model. It sees `AgentObservations`, so wrap other envs in those too.
    """
    ours = {f.name: options.pop(f.name) for f in fields(AgentSettings) if f.name in options}
    if not isinstance(envs, AgentObservations):
        envs = AgentObservations(envs, tuning.observation)
    if embeds_speed(envs.reward.route.featurizer):
        tuning = STATE.tuning(tuning)
    settings = AgentSettings(**{**ours, "envs": envs.num_envs, "reward_only": True})
    starts = StartStates(len(envs.reward.route), np.random.default_rng(seed), tuning.curriculum)
    episodes = Curriculum(envs, (), starts, settings)

    def learning_rate(share_left: float) -> float:
        return settings.chosen.learning_rate * tuning.annealing(1 - share_left)

    options = {"learning_rate": learning_rate, "reward": envs.reward, **options}
    return make_model(episodes, settings, tuning, seed, device, **options)
