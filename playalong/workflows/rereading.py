"""Reading the video again, once the featurizer has learned from the agent's own episodes.

It stands in for drawing near the estimate, in an env whose state cannot be set.
"""

import math
from dataclasses import replace
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from playalong.agents.run import Run
from playalong.core.budget import Budget
from playalong.workflows.inputs import Inputs

_SHARE_OF_MINUTES, _SHARE_OF_FITTING = 0.12, 0.3


def reread(run: Run, model: BaseAlgorithm, inputs: Inputs, whole: Budget) -> Run:
    """The run with its agent as it is, and the route and reward that the new reading gives."""
    route, record = run.route, run.record
    assert route.reader is not None
    reader = route.reader.copy()
    videos = [way.frames for way in (route, *route.branches) if way.frames is not None]
    with inputs.game() as game:
        agent = run.agent(game.actions, game=game)

        def policy(observation: Any, is_first: bool) -> Any:
            if is_first:
                agent.reset()
            return agent.act(observation)

        steps = math.ceil(_SHARE_OF_FITTING * reader.tuning.default_steps)
        minutes = whole.minutes and _SHARE_OF_MINUTES * whole.minutes
        seed, reader.policy = (inputs.seed + record.steps) % 2**31, policy
        reader.fit(videos, steps, env=game.env, minutes=minutes, seed=seed, device=inputs.device)
        route = route.rebuilt(reader).with_evidence(game).detached()
        reader.policy = None
    record.rereadings += 1
    reward = replace(inputs, reward=inputs.reward or reader.usual_reward).reward_for(route)
    return Run.create(run.folder, reward, record, None, force=True, model=model)
