"""`playalong follow`: from a video to actions that reproduce it."""

import zlib
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.budget import Budget
from playalong.core.errors import InputError, require_count
from playalong.core.locks import sole_use_of
from playalong.core.progress import say, stage
from playalong.core.storage import (
    PathLike,
    check_folder_is_free,
)
from playalong.core.workers import at_most_threads, one_thread, standing_by, worker_count
from playalong.datasets.video.decode import source_name
from playalong.demos import FRAME_ACTIONS_FILE
from playalong.demos.demonstration import Demonstration
from playalong.demos.saved import load_beside
from playalong.followers.completion import SEARCH_IMPORTS, completed, proposed
from playalong.followers.explore.follower import require_snapshots
from playalong.followers.folder import UnfinishedSearch
from playalong.followers.follower import DEFAULT_FOLLOWER, FollowTask, as_follower
from playalong.games.maker import GameSource
from playalong.routes.deferred import DeferredDemonstration, DeferredRoute
from playalong.routes.route import Route
from playalong.workflows.action_file import frame_actions_in
from playalong.workflows.follow_folder import FILES, finish
from playalong.workflows.given import needs_own_code
from playalong.workflows.inputs import Inputs, VideoSource
from playalong.workflows.planner import RoutePlanner
from playalong.workflows.resuming import require_same

DEFAULT_MINUTES = 10.0
_CLOSING_SECONDS, _CLOSING_SECONDS_A_STEP = 5, 0.017  # for the replay, the video and the report


@stage("Following the video")
def follow(
    video: VideoSource,
    env: GameSource,
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    rank_by_score: bool = False,
    shuffle_checkpoints: bool = False,
    after: PathLike | None = None,
    whole_steps: bool = False,
    workers: int | None = None,
    force: bool = False,
    seconds_already_spent: float = 0.0,
    **options: Any,
) -> Demonstration:
    """Search for actions that reproduce a video, and write them out with a verdict.

    Args:
        video: A video, or a route or an earlier search to go on from.
        env: The game's name, an env to copy, or a function that makes one.
        out: The folder to write. The same call resumes a search that was interrupted there.
        minutes, steps: The budget for the whole job, or in game steps, over all invocations.
        rank_by_score: Let Go-Explore prefer states with a higher game score.
        shuffle_checkpoints: A control, which follows the checkpoints in a random order.
        after: For an Atari clip that starts mid-game, a search that passes through its start.
        whole_steps: If the run changes action between the game's steps, search for one that does
            not. That takes many times as long as decoding, and often fails.
        options: The other flags, such as `seed`, `follower`, `end` and `set`.

    Returns the demonstration, whose `actions` are as `env.step` takes them, and whose `figures` are
    what `--json` prints. Raises InputError for a video that does not show this game's start.
    """
    require_count(workers=workers)
    budget = Budget.requested(minutes, steps, DEFAULT_MINUTES)
    budget.charge(seconds_already_spent)
    asked = rank_by_score, shuffle_checkpoints, after, whole_steps
    inputs, earlier, request = requested(video, env, out, *asked, **options)
    inputs = replace(inputs, game=inputs.game.with_snapshots())
    with inputs.game() as game:
        if inputs.needs_snapshots:  # before the wait for a route
            require_snapshots(game)
        own_action = game.own_action
    with sole_use_of(out), at_most_threads(workers):
        saved = None if force else UnfinishedSearch.find(out)
        if saved is None:
            check_folder_is_free(out, "search", force)
        else:
            require_same(out, "search", saved.request, request)
        with standing_by(worker_count(workers) - 1, SEARCH_IMPORTS):
            if saved is None:
                saved = UnfinishedSearch(Path(out), request, force)
            else:
                if "contents" not in saved.request:  # version 1 had no other
                    inputs = replace(inputs, follower=as_follower("explore"))
                budget.charge(60 * saved.minutes)
                say(f"Resuming {out} after {saved.so_far.steps:,} steps")
            saved.own_action = own_action
            found = _search(saved, inputs, budget, workers, earlier)
            found = replace(found, figures={"workers": worker_count(workers), **found.figures})
        route = found.route or _deferred(found, inputs)
        with one_thread():
            figures = finish(saved, found, route, inputs, budget)
    paths = {name: str(Path(out, file)) for name, file in FILES.items()}
    fine = str(Path(out, FRAME_ACTIONS_FILE)) if len(found.frame_actions) else None
    figures = {**figures, **paths, "frame_actions": fine}
    found = replace(found, actions=list(map(own_action, found.actions)))
    found = replace(found, stopped=figures["stopped"], reason=figures["reason"], figures=figures)
    if isinstance(route, DeferredRoute):
        return DeferredDemonstration(**vars(found), deferred=route)
    return found


def _deferred(found: Demonstration, inputs: Inputs) -> DeferredRoute:
    assert inputs.clip is not None and inputs.game.description is not None
    return DeferredRoute(source_name(inputs.clip), inputs.game.description, found)


def requested(
    video: VideoSource,
    env: GameSource,
    out: PathLike,
    rank_by_score: bool = False,
    shuffle_checkpoints: bool = False,
    after: PathLike | None = None,
    whole_steps: bool = False,
    **options: Any,
) -> tuple[Inputs, bytes, dict[str, Any]]:
    """The checked inputs, the run that `after` names, and all that the result depends on."""
    inputs = Inputs.checked(video, env, **options)
    if inputs.more_videos:
        raise InputError("follow takes one video; follow_all takes many")
    if shuffle_checkpoints and inputs.follower is as_follower(DEFAULT_FOLLOWER):
        inputs = replace(inputs, follower=as_follower("explore"))  # rendering reads no checkpoints
    earlier = b"" if after is None else _earlier_run(after, out, inputs)
    request = inputs.request(rank_by_score=rank_by_score, shuffle_checkpoints=shuffle_checkpoints)
    if earlier:
        request["after"] = zlib.crc32(earlier)
    if whole_steps:
        request["whole_steps"] = True
    return inputs, earlier, request


def _earlier_run(after: PathLike, out: PathLike, inputs: Inputs) -> bytes:
    if inputs.follower is as_follower("explore"):
        raise InputError("--after needs the auto or render follower")
    if Path(after).resolve() == Path(out).resolve():
        raise InputError(f"{out}: a search cannot replace the one that it comes after")
    return frame_actions_in(after, inputs.game)


def _shuffled(route: Route, seed: int) -> Route:
    course = route.course.take(np.random.default_rng(seed).permutation(len(route)))
    return replace(route, course=course)


def _planner(
    saved: UnfinishedSearch, inputs: Inputs, budget: Budget
) -> tuple[RoutePlanner, Demonstration | None]:
    """What supplies the route, and any earlier demonstration along it."""
    if (folder := saved.route_folder) is not None:
        own = inputs.featurizer if needs_own_code(folder) else None
        opened, found = Route.load(folder, featurizer=own).detached(), load_beside(folder)
        return RoutePlanner(inputs, budget, opened), found and replace(found, route=opened)
    if inputs.bare_demonstration is not None:
        raise InputError("follow needs a video or a route, and this demonstration has neither")
    given, found = inputs.given() or (None, None)
    is_shuffled = saved.request["shuffle_checkpoints"]
    earlier = None if is_shuffled else found

    def kept(route: Route) -> Route:
        route = _shuffled(route, inputs.seed) if is_shuffled else route
        saved.begin(budget.seconds_spent / 60, route, earlier)
        return route

    return RoutePlanner(inputs, budget, None if given is None else kept(given), kept), earlier


def _search(
    saved: UnfinishedSearch,
    inputs: Inputs,
    budget: Budget,
    workers: int | None,
    after: bytes,
) -> Demonstration:
    planner, earlier = _planner(saved, inputs, budget)
    task = FollowTask(
        inputs.game,
        planner,
        budget,
        inputs.seed,
        inputs.clip,
        workers,
        by_score=saved.request["rank_by_score"],
        wants_whole_steps=saved.request.get("whole_steps", False),
        begun=saved.so_far,
        save=lambda so_far: saved.save(so_far, budget.seconds_spent / 60),
        seconds_to_finish=lambda steps: (
            planner.seconds_needed + _CLOSING_SECONDS + _CLOSING_SECONDS_A_STEP * steps
        ),
        after=after,
        earlier=earlier,
        changes=inputs.changes,
    )
    try:
        # Fitting on another core slows decoding, which may well leave nothing to fit for.
        with nullcontext() if planner.may_be_deferred else planner.fitting_ahead(workers):
            found = proposed(inputs.follower, task)
            if found.reproduced and found.registration and planner.may_be_deferred:
                return replace(found, found_in=inputs.game.identity)
            return completed(task, found)
    except KeyboardInterrupt:
        if saved.files:
            say(f"Saved {saved.folder}; the same command resumes it")
        raise
