"""Trying a route out in the game, and refitting its featurizer on the states reached."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from playalong.agents.search import Search
from playalong.budget import Budget
from playalong.featurizers.control import ControlFeaturizer
from playalong.routes.route import Route

_FIRST_PATIENCE = 10_000
_REFIT_STEPS = 200
_REFIT_COST = 15_000  # in search steps of about the same time
_STALLS_ALLOWED = 3


def scout(
    route: Route, env: gym.Env, budget: Budget, *, seed: int = 0, progress: bool = True
) -> Route:
    """Search along `route`. Where that stalls, refit a control featurizer on play from there.

    It stops at the route's end, the budget's, or after three stalls at one place in the video.
    The route returned has `scouted_actions`, and `source["scouting"]` says how it went.
    """
    search = Search(route, env, seed)
    earlier_steps = refits = stalls = furthest_frame = 0
    bar = tqdm(
        desc="Scouting", total=len(route), unit="checkpoint", disable=not progress, mininterval=1
    )

    def should_stop() -> bool:
        bar.total = len(search.route)
        bar.update(search.best.progress.cursor - bar.n)
        return budget.is_spent(earlier_steps + search.steps)

    with bar:
        while True:
            search.run(should_stop, _FIRST_PATIENCE * 2**stalls)
            if should_stop() or search.finished:
                break
            frame = route.course.frame_numbers[search.best.progress.cursor]
            stalls = 0 if frame > furthest_frame + 10 else stalls + 1
            furthest_frame = max(furthest_frame, frame)
            if stalls == _STALLS_ALLOWED:
                break
            steps = earlier_steps + search.steps
            has_time = budget.share_spent(steps) * (1 + _REFIT_COST / steps) < 1
            if has_time and isinstance(route.featurizer, ControlFeaturizer):
                refits += 1
                earlier_steps = steps + route.featurizer.refit(
                    [route.frames], env, search.frontier_states(24), _REFIT_STEPS, seed + refits
                )
                route = route.rebuilt()
                search = Search(route, env, seed, search.actions)
    summary = {
        "seed": seed,
        "reached": search.best.progress.cursor,
        "game_steps": earlier_steps + search.steps,
        "refits": refits,
    }
    actions = np.array(search.actions, np.int32)
    return replace(route, source={**route.source, "scouting": summary}, scouted_actions=actions)
