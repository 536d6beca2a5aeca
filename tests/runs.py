"""Short ways to play a run against a route."""

import playalong as pa
from playalong.games import solvers
from playalong.rewards.trials import run_trial


def trial(route, env, actions, seed=0):
    return run_trial(pa.CheckpointReward(route), pa.Game(env).replay(actions, seed))


def pictures(env, actions, seed=0):
    """After each action."""
    return [time_step.picture.copy() for time_step in pa.Game(env).replay(actions, seed)][1:]


def winning_actions(env, seed):
    return solvers.winning_actions(pa.Game(env), seed)
