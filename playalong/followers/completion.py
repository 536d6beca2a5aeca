"""Giving a follower's run what it lacks: a route, video frames, and a verdict."""

from dataclasses import replace

import numpy as np

from playalong.core.errors import InputError, wrong_kind
from playalong.core.frames import prepare_frames, to_grey
from playalong.core.plugins import label
from playalong.datasets.video.decode import source_name
from playalong.demos.demonstration import Demonstration
from playalong.demos.judging import goal_by_goal
from playalong.demos.judging.samples import Samples
from playalong.demos.judging.settings import JudgingSettings
from playalong.demos.judging.verdict import GOAL_BY_GOAL, Verdict
from playalong.followers.follower import Follower, FollowTask
from playalong.followers.render.opening import playing
from playalong.games.adapter import Game
from playalong.rewards.base import Reward
from playalong.rewards.trials import run_trial
from playalong.routes.drawn import noting_lives, with_drawn_route
from playalong.routes.route import Route

SEARCH_IMPORTS = "playalong.followers.auto"
# A run that shows less of the video than both of these would make too short a route.
_DRAWN_SHARE, _DRAWN_SECONDS = 0.5, 45


def demonstrate(follower: Follower, task: FollowTask) -> Demonstration:
    return completed(task, proposed(follower, task))


def proposed(follower: Follower, task: FollowTask) -> Demonstration:
    """What the follower returns, checked."""
    found = follower(task)
    if not isinstance(found, Demonstration):
        raise wrong_kind(f"what {label(follower)} returns", "a Demonstration", found)
    with task.game(exact=True) as game:
        if game.is_continuous and all(np.ndim(action) for action in found.actions):
            found = replace(found, actions=list(map(game.own_action, found.actions)))
            if not all(map(game.env.action_space.contains, found.actions)):
                raise InputError(f"{label(follower)}: gave an action outside {game.name}'s space")
            return _up_to_the_games_end(found, game)
        if any(np.ndim(action) for action in found.actions):
            raise InputError(f"{label(follower)}: must give ids from game.actions, not vectors")
        found = replace(found, actions=[int(action) for action in found.actions])
        if strays := set(found.actions) - set(game.all_actions):
            raise InputError(f"{label(follower)}: {min(strays)} is no action of {game.name}")
        return _up_to_the_games_end(found, game)


def _up_to_the_games_end(found: Demonstration, game: Game) -> Demonstration:
    """A search that follows pictures may go on pressing buttons at a game that is over."""
    fine = list(found.frame_actions)
    if fine:
        emulator = game.emulator()
        ends = (time for time in playing(emulator, bytes(fine)) if time and emulator.game_over())
        fine = fine[: next(ends, len(fine))]
    count = len(fine or found.actions)
    if not found.is_finer:
        undrawn = game.replay(found.actions, found.seed, draw_from=None)
        count = sum(1 for _ in undrawn) - 1
    kept = {"actions": found.actions[:count], "video_frames": found.video_frames[:count]}
    kept["errors"] = found.errors[:count]
    return replace(found, frame_actions=fine, **kept)  # type: ignore[arg-type]


def completed(task: FollowTask, found: Demonstration) -> Demonstration:
    found = replace(with_route(task, found), found_in=task.game.identity)
    return found if task.is_for_a_route else with_verdict(task, found)


def with_route(task: FollowTask, found: Demonstration) -> Demonstration:
    """The demonstration with a route, its cursors along that, and its video frames."""
    with task.game(exact=True) as game:
        if found.route is None:
            found = _with_best_route(task, found, game)
        elif found.cursors is None:
            found = _along(task.reward.fresh(found.route), found, game)
        if len(found.video_frames):
            return found
        times = np.arange(1, len(found.actions) + 1) / (game.frameskip if found.is_finer else 1)
    route, cursors = found.route, found.cursors
    assert route is not None and cursors is not None
    marks = np.array([route.source_frame(int(at)) for at in (0, *route.course.frame_numbers)])
    reached, steps = np.unique(np.maximum.accumulate([0, *cursors]), return_index=True)
    shown = np.interp(times, steps, marks[reached]).round().astype(int)
    return replace(found, video_frames=shown.tolist())


def _with_best_route(task: FollowTask, found: Demonstration, game: Game) -> Demonstration:
    """A replay that shows the video is that video without noise, and so gives a better route."""
    can_draw = bool(found.registration) and not isinstance(task.plan, Reward)
    own = None  # along the video's own route
    if not can_draw or not (len(task.after) or _shows_enough(found, game)):
        try:
            own = _along(task.reward, found, game)
            if task.route.avatar is not None or not (can_draw and task.is_for_a_route):
                return own
        except InputError:
            if not can_draw:
                raise
    assert task.clip is not None and not isinstance(task.plan, Reward)
    # A run that soon parts from the video goes on at random.
    shown = found if own is None else _until_it_parts(found)
    name, snapshots_from = source_name(task.clip), found if task.is_for_a_route else None
    drawn = with_drawn_route(task.plan.route_of, shown, game, name, snapshots_from)
    assert drawn.route is not None
    if own is not None and drawn.route.avatar is None:  # the run's snapshots showed none either
        return own
    return replace(drawn, actions=found.actions, video_frames=found.video_frames)


def _along(reward: Reward, found: Demonstration, game: Game) -> Demonstration:
    """The demonstration, with its progress along the reward's route."""
    lives: list[int] = []
    time_steps = found.replay(game, reward.route.draw_from)
    cursors = run_trial(reward, noting_lives(time_steps, lives)).cursors
    lost = int((np.diff(lives) < 0).sum())
    return found.placed(reward.route, cursors, game, lives_lost=lost)


def _shows_enough(found: Demonstration, game: Game) -> bool:
    shown = _until_it_parts(found)
    steps = 0 if shown is found else len(shown.by_step(shown.actions, game))
    return found.followed >= _DRAWN_SHARE or steps >= _DRAWN_SECONDS * game.steps_per_second


def _until_it_parts(found: Demonstration) -> Demonstration:
    """The demonstration, cut where it parts from the video. If it parts at once, it is not cut."""
    parting = found.verdict and found.verdict.parting
    kept = int((np.array(found.video_frames) < parting.video_frame).sum()) if parting else 0
    if not kept:
        return found
    return replace(found, actions=found.actions[:kept], video_frames=found.video_frames[:kept])


def with_verdict(task: FollowTask, found: Demonstration) -> Demonstration:
    """Judged goal by goal against its route's frames, unless it has been judged."""
    route = found.route
    if found.verdict is not None or route is None:
        return found
    if route.frames is None:
        reason = "This route has no video to compare the replay with."
        return replace(found, verdict=Verdict(GOAL_BY_GOAL, 0.0, False, reason))
    size, video = route.featurizer.frame_format, Samples(JudgingSettings().samples[0])
    for number, frame in enumerate(route.frames):
        video.add(route.source_frame(number), to_grey(np.array(frame[None]))[0])

    def see(picture: np.ndarray) -> np.ndarray:
        return to_grey(prepare_frames([picture], size))[0].copy()

    with task.game(exact=True) as game:
        steps = len(found.by_step(found.actions, game))
        reached = _furthest_frame(found, route)
        verdict = goal_by_goal.judge(video, game, found.replay, steps, reached, see)
    return replace(found, verdict=verdict)


def _furthest_frame(found: Demonstration, route: Route) -> int:
    """The run is taken to get as far as the checkpoint that it seeks."""
    assert route.frames is not None
    marks = [*route.course.frame_numbers.tolist(), len(route.frames) - 1]
    return route.source_frame(marks[found.reached])
