"""The audit of a route of states: was the video read, and does the reward see its objects?"""

import numpy as np

from playalong.games.adapter import Game
from playalong.games.states import flat_state
from playalong.rewards.audit import footage
from playalong.rewards.audit.findings import Audit
from playalong.rewards.audit.returns import Scale
from playalong.rewards.base import Reward
from playalong.rewards.trials import Trial, as_played, run_trial
from playalong.routes.layouts import Layouts, Resets, moved_objects
from playalong.routes.route import Route

_FEWEST_TRUSTED = 8  # steps


def check_start(audit: Audit, route: Route, game: Game, seed: int) -> int:
    """Returns a seed whose reset is near the video's start."""
    reader, videos = route.reader, route.state_videos()
    assert reader is not None
    first, weights = videos[0][0], reader.position_weights
    best = Resets(game, range(seed, seed + audit.settings.resets)).nearest(first, weights)[0]
    miss = flat_state(game.reset(best, draw=False).observation) - first
    if np.linalg.norm(miss * weights) > audit.settings.start_distance:
        said = "No reset of the env is near the video's first state"
        if game.can_set_state:
            audit.notes.append(f"{said}, so the agent must find its own way there.")
        else:
            audit.problems.append(f"{said}. Use a recording that begins at a reset.")
    return best


def check_reading(audit: Audit, route: Route) -> None:
    reader, states = route.reader, route.states
    assert reader is not None and states is not None
    is_trusted = ~np.isnan(states[:, 0])
    if is_trusted.sum() < _FEWEST_TRUSTED:
        audit.problems.append(
            f"Only {is_trusted.sum()} of the video's steps are like the simulator's drawings. Film "
            "this env with one of its own cameras, which keeps the subject in view."
        )
    elif not is_trusted.all():
        audit.notes.append(
            f"{1 - is_trusted.mean():.0%} of the video is unlike the simulator's drawings, and is "
            f"left out. The first such frame is {route.source_frame(int(is_trusted.argmin())):,}."
        )
    if route.frames is not None:
        footage.check_subject(audit, route, Trial(seen=[True] * len(states)), has_momentum=True)
    shown = ", ".join(map(str, np.flatnonzero(reader.shown)))
    camera = f" The camera is {reader.camera}." if reader.camera else ""
    audit.notes.append(f"The picture shows these dimensions of the observation: {shown}.{camera}")


def check_miming(audit: Audit, reward: Reward, scale: Scale) -> None:
    """The video's own motion, with every object that it moves left where it was."""
    reader = reward.route.reader
    assert reader is not None
    video = Layouts(reader, reward.route.state_videos()).videos[0]
    if not (is_object := moved_objects(reader, [video])).any():
        return
    mimed = run_trial(reward, as_played(np.where(is_object, video[0], video)))
    audit.runs.append(run := scale.result("a miming arm", [mimed]))
    if run.share >= (limit := audit.settings.aimless_limit):
        audit.problems.append(
            f"An arm that mimes the video, and moves no object, earns {run.share:.0%} of what the "
            f"video does (limit {limit:.0%}). Choose another --reward."
        )
