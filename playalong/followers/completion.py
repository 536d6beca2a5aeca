"""Giving a follower's run what it lacks: a route that holds it, video frames, and a verdict."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from playalong.core.errors import InputError, wrong_kind
from playalong.core.frames import prepare_frames, to_grey
from playalong.core.plugins import label
from playalong.datasets.registration.register import DrawnVideo
from playalong.datasets.video.decode import source_name
from playalong.demos.demonstration import Demonstration
from playalong.demos.judging import goal_by_goal
from playalong.demos.judging.samples import Samples
from playalong.demos.judging.settings import JudgingSettings
from playalong.demos.judging.verdict import GOAL_BY_GOAL, Verdict
from playalong.followers.follower import Follower, FollowTask
from playalong.followers.render.whole_steps import leading_steps
from playalong.games.adapter import Game, Moment
from playalong.rewards.base import Reward
from playalong.rewards.trials import run_trial
from playalong.routes.refinement import refine
from playalong.routes.route import Route

RUN_COUNTS = ("refits", "lives_lost", "checkpoints_dropped", "changes_waived")
# Of the video. A run that shows less than both would make too short a route.
_DRAWN_SHARE, _DRAWN_SECONDS = 0.5, 45
_SNAPSHOTS = 100


def demonstrate(follower: Follower, task: FollowTask) -> Demonstration:
    return completed(task, proposed(follower, task))


def proposed(follower: Follower, task: FollowTask) -> Demonstration:
    """What the follower returns, checked."""
    found = follower(task)
    if not isinstance(found, Demonstration):
        raise wrong_kind(f"what {label(follower)} returns", "a Demonstration", found)
    with task.game(exact=True) as game:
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
        ends = (emulator.step(action) or emulator.game_over() for action in fine)  # type: ignore[func-returns-value]
        fine = fine[: next((at for at, is_over in enumerate(ends, 1) if is_over), len(fine))]
    count = len(fine or found.actions)
    if not found.is_finer:
        undrawn = game.replay(found.actions, found.seed, draw_from=len(found.actions) + 1)
        count = sum(1 for _ in undrawn) - 1
    kept = {"actions": found.actions[:count], "video_frames": found.video_frames[:count]}
    return replace(found, frame_actions=fine, **kept)  # type: ignore[arg-type]


def completed(task: FollowTask, found: Demonstration) -> Demonstration:
    found = with_route(task, found)
    assert found.route is not None
    summary = found.route.source["scouting"]
    found = found if task.is_for_a_route else with_verdict(task, found)
    is_whole = found.stopped == "finished" if found.verdict is None else found.reproduced
    summary |= {"game_steps": found.steps, "is_whole": is_whole}
    summary["starts_mid_game"] = found.verdict is not None and found.verdict.starts_mid_game
    return found


def with_route(task: FollowTask, found: Demonstration) -> Demonstration:
    """A run that was drawn to look like the video is that video in the game's own pixels."""
    if found.route is None:
        with task.game(exact=True) as game:
            found = replace(found, route=_route_for(task, found, game))
    if len(found.video_frames):
        return found
    route, cursors = found.route, found.cursors
    assert route is not None and cursors is not None
    marks = np.array([route.source_frame(int(at)) for at in (0, *route.course.frame_numbers)])
    reached, steps = np.unique(np.maximum.accumulate([0, *cursors]), return_index=True)
    with task.game() as game:
        times = np.arange(1, len(found.actions) + 1) / (game.frameskip if found.is_finer else 1)
    shown = np.interp(times, steps, marks[reached]).round().astype(int)
    return replace(found, video_frames=shown.tolist())


def _route_for(task: FollowTask, found: Demonstration, game: Game) -> Route:
    lives: list[int] = []

    def moments() -> Iterator[Moment]:
        lives.clear()
        for moment in found.replay(game):
            lives.append(moment.lives or 0)
            yield moment

    can_draw = bool(found.registration) and not isinstance(task.plan, Reward)
    own = None  # the video's own route
    if not can_draw or not (len(task.after) or _shows_enough(found, game)):
        try:
            cursors = run_trial(task.reward, moments()).cursors
            lost = int((np.diff(lives) < 0).sum())
            own = _holding(task, task.route, found, cursors, game, lives_lost=lost)
            if own.avatar is not None or not (can_draw and task.is_for_a_route):
                return own
        except InputError:
            if not can_draw:
                raise
    assert task.clip is not None and not isinstance(task.plan, Reward)
    whole, steps = found, len(found.by_step(found.actions, game))
    if own is not None:  # a run that soon parts from the video goes on at random
        found = _until_it_parts(found)
    shown = np.array([found.video_frames[0], *found.by_step(found.video_frames, game)], np.int32)
    pictures = lambda: (moment.picture for moment in moments())  # noqa: E731

    def snapshots() -> list[Any]:
        along = islice(whole.replay(game), 0, steps, 1 + (steps + 1) // _SNAPSHOTS)
        return [game.snapshot() for _ in along]

    starts = snapshots if task.is_for_a_route else None
    route = task.plan.route_of(
        DrawnVideo(source_name(task.clip), pictures, shown, found.registration, starts)
    )
    if own is not None and route.avatar is None:  # the run's snapshots showed none either
        return own
    # The run is the route's own video, so it passes each checkpoint at that checkpoint's frame.
    passed = np.searchsorted(route.course.frame_numbers, range(1, len(lives)), "right").tolist()
    deaths = np.flatnonzero(np.diff(lives) < 0).tolist()
    course, marks = refine(route.course, route.rule.look_ahead, passed, deaths, ())
    counts = {"lives_lost": len(deaths), "checkpoints_dropped": len(route) - len(course)}
    return _holding(task, replace(route, course=course), found, marks, game, **counts)


def _shows_enough(found: Demonstration, game: Game) -> bool:
    shown = _until_it_parts(found)
    steps = 0 if shown is found else len(shown.by_step(shown.actions, game))
    return found.followed >= _DRAWN_SHARE or steps >= _DRAWN_SECONDS * game.steps_per_second


def _until_it_parts(found: Demonstration) -> Demonstration:
    """The same, if it is not known to part from the video, or does so at once."""
    parting = found.verdict and found.verdict.parting
    kept = int((np.array(found.video_frames) < parting.video_frame).sum()) if parting else 0
    if not kept:
        return found
    return replace(found, actions=found.actions[:kept], video_frames=found.video_frames[:kept])


def _holding(
    task: FollowTask, route: Route, found: Demonstration, cursors: Any, game: Game, **summary: Any
) -> Route:
    if not found.is_finer:
        return with_run(task, route, found.actions[: len(cursors)], cursors, found.seed, **summary)
    steps = leading_steps(bytes(list(found.actions)), game.frameskip)[: len(cursors)]
    summary["reached"] = int(max(cursors, default=0))
    coarse = with_run(task, route, steps, cursors[: len(steps)], found.seed, **summary)
    fine = np.array(found.actions, np.uint8), np.array(cursors, np.int32)
    return replace(coarse, frame_actions=fine[0], frame_cursors=fine[1])


def with_run(
    task: FollowTask, route: Route, actions: Any, cursors: Any, seed: int, **summary: Any
) -> Route:
    """`route`, holding a run and how many checkpoints were behind it after each action."""
    cursors = np.array(cursors, np.int32)
    known = {"seed": seed, "reached": int(cursors.max(initial=0)), "game": task.game.identity}
    counts = dict.fromkeys(("game_steps", *RUN_COUNTS), 0)
    source = {**route.source, "scouting": {**known, **counts, **summary}}
    run: dict[str, Any] = {
        "scouted_actions": np.array(actions, np.int32),
        "scouted_cursors": cursors,
    }
    return replace(route.without_run(), source=source, **run)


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
    assert found.cursors is not None and route.frames is not None
    marks = [*route.course.frame_numbers.tolist(), len(route.frames) - 1]
    return route.source_frame(marks[found.cursors.max(initial=0)])
