"""The `auto` follower: exact where it can be, and goal by goal where not."""

from dataclasses import dataclass, replace

from playalong.core.errors import InputError
from playalong.core.settings import Settings
from playalong.demos.demonstration import Demonstration
from playalong.followers.completion import with_route, with_verdict
from playalong.followers.explore.follower import explore
from playalong.followers.follower import FollowTask, SharedTask, SoFar
from playalong.followers.render.follower import Renderer, judge_against
from playalong.followers.render.settings import RenderSettings
from playalong.followers.track import track
from playalong.rewards.trials import run_trial


@dataclass(frozen=True)
class AutoSettings(Settings):
    """Shares are of the budget that is left."""

    explore_share: float = 0.15
    """Go-Explore's first turn. It gets more for as long as the verdict bears its progress out."""
    borne_out: float = 0.7
    long_run: int = 7200
    """Decoded frames that are not worth finding again, so the beam goes on with all the budget.
    Nor is such a run tried again in whole steps, which takes minutes and seldom works."""
    route_share: float = 0.5
    """A long run that shows this fraction of the video is enough for a route."""
    retrace_share: float = 0.4
    """For each try at a run in whole steps."""
    retrace_frames: tuple[int, int] = (40, 200_000)
    """The beam's try: at most so many frames for each of the run's, or so many for a short run."""
    explore_steps: tuple[int, int] = (40, 30_000)
    """Go-Explore's try: at most this many steps for each of the run's, or this many for a short
    run."""


def auto(task: FollowTask, settings: AutoSettings = AutoSettings()) -> Demonstration:
    shared_task, settings = SharedTask(task), task.changes.to("auto", settings)
    renderer = (Renderer.required if len(task.after) else Renderer.find)(
        shared_task, RenderSettings()
    )
    if renderer is None:
        return _along_the_route(task)
    best = renderer.exactly()
    is_long = len(best.frame_actions) >= settings.long_run
    may_explore = not (best.reproduced or is_long or len(task.after))
    if may_explore and (explored := _explored(shared_task, settings)):
        # A route of a few checkpoints may be finished long before the video is.
        never_parts = explored.verdict is not None and explored.verdict.parting is None
        is_done = explored.reproduced or (never_parts and explored.matched >= settings.borne_out)
        if is_done or (task.is_for_a_route and explored.standing >= best.standing):
            return shared_task.closed(explored)
        best = max(explored, best, key=lambda each: each.standing)
    will_do = task.is_for_a_route and is_long and best.followed >= settings.route_share
    if not (best.reproduced or will_do):
        best = renderer.loosely(best, in_one_pass=is_long)
    if best.is_finer and task.wants_whole_steps and not is_long:
        best = _in_whole_steps(shared_task, renderer, best, settings)
    return shared_task.closed(best)


def _along_the_route(task: FollowTask) -> Demonstration:
    """An earlier run at frame skip 1 may get further than any search in whole steps."""
    if task.route.states is not None:
        return track(task)
    found, held = explore(task), task.earlier
    if held is None or not held.is_finer or held.cursors is None:
        return found
    found, held = with_verdict(task, found), with_verdict(task, replace(held, verdict=None))
    return found if found.standing >= held.standing else replace(held, steps=found.steps)


def _explored(shared_task: SharedTask, settings: AutoSettings) -> Demonstration | None:
    """None where the video gives no route for Go-Explore to follow."""
    task = shared_task.task()
    try:
        if task.route.avatar is None:
            return None
    except InputError:
        return None
    share = 1.0 if task.is_for_a_route else settings.explore_share
    while True:
        budget = shared_task.part(share, len(shared_task.so_far.arrays.get("actions", ())))
        turn = shared_task.task(budget=budget, is_for_a_route=True, seconds_to_finish=lambda _: 0.0)
        found = with_verdict(task, explore(turn))
        assert found.route is not None
        claimed = found.reached / len(found.route)
        is_cut_short = found.stopped != "finished" and budget.is_spent(shared_task.so_far.steps)
        if share >= 1 or not is_cut_short or found.followed < settings.borne_out * claimed:
            return found
        share *= 2.6


def _in_whole_steps(
    shared_task: SharedTask, renderer: Renderer, fine: Demonstration, settings: AutoSettings
) -> Demonstration:
    """Programs replay `actions` at the game's own frame skip, so try for a run that does."""
    task, (per_frame, least) = shared_task.task(), settings.retrace_frames
    frames = max(least, per_frame * len(fine.actions))
    tried = renderer.in_whole_steps(fine, settings.retrace_share, frames)
    if tried.reproduced:
        return replace(fine, actions=tried.actions, video_frames=tried.video_frames, is_finer=False)
    fine = with_route(task, fine)
    route = fine.route
    assert route is not None and fine.cursors is not None
    reward = task.plan.fresh(route)
    if route.avatar is not None and route.course.visits.max() > 0:
        per_step, least = settings.explore_steps
        budget, before = (
            shared_task.part(2 * settings.retrace_share, len(fine.cursors)),
            shared_task.so_far.steps,
        )
        most = before + max(least, per_step * len(fine.cursors))
        turn = replace(task, plan=reward, budget=budget.up_to(min(most, budget.steps or most)))
        turn = replace(turn, begun=SoFar(steps=before), save=lambda _: None, is_for_a_route=True)
        explored = explore(replace(turn, seconds_to_finish=lambda _: 0.0))
        shared_task.keep(explored.steps, {})
        with task.game(exact=True) as game:
            if judge_against(fine, explored, game).reproduced:
                found = {name: getattr(explored, name) for name in ("actions", "route", "cursors")}
                found["figures"] = {**fine.figures, **explored.counts}
                return replace(fine, **found, video_frames=(), is_finer=False, coarse=None)
        tried = explored
    with task.game(exact=True) as game:
        cursors = run_trial(reward, tried.replay(game)).cursors
    coarse = Demonstration(tried.actions[: len(cursors)], fine.seed, cursors=cursors)
    return replace(fine, coarse=coarse)
