"""`playalong follow`: from a video to actions that reproduce it."""

import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from playalong.core.budget import Budget
from playalong.core.errors import InputError, require_count
from playalong.core.locks import sole_use_of
from playalong.core.storage import (
    PathLike,
    atomic_folder,
    check_folder_is_free,
    write_description,
    write_page,
)
from playalong.core.workers import one_thread, standing_by, worker_count
from playalong.datasets.video.decode import read_frames
from playalong.datasets.video.encode import write_video
from playalong.demos import ACTIONS_FILE, FRAME_ACTIONS_FILE
from playalong.demos.demonstration import Demonstration
from playalong.demos.judging.verdict import Verdict
from playalong.demos.saved import load_beside
from playalong.demos.seal import Seal
from playalong.followers.completion import completed, proposed
from playalong.followers.explore.follower import require_snapshots
from playalong.followers.folder import UnfinishedSearch
from playalong.followers.follower import DEFAULT_FOLLOWER, FollowTask, as_follower
from playalong.games.action_files import write_actions
from playalong.games.adapter import Game
from playalong.games.maker import GameSource
from playalong.rewards.trials import Trial
from playalong.routes.route import Route
from playalong.visualize.report import render_report
from playalong.visualize.side_by_side import beside, own_frames
from playalong.workflows.action_file import frame_actions_in
from playalong.workflows.given import needs_own_code
from playalong.workflows.inputs import Inputs, VideoSource
from playalong.workflows.planner import RoutePlanner
from playalong.workflows.resuming import require_same
from playalong.workflows.route import SEARCH_IMPORTS

DEFAULT_MINUTES = 10.0
_FILES = {
    "actions": ACTIONS_FILE,
    "video": "side-by-side.mp4",
    "report": "report.html",
    "route": "route",
}
_ERRORS_FILE = "errors.txt"
_CLOSING_SECONDS, _CLOSING_SECONDS_A_STEP = 5, 0.017  # for the replay, the video and the report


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
        options: The other flags, such as `seed`, `follower`, `end` and `set`.

    Returns the demonstration, whose `actions` are as `env.step` takes them, and whose `figures` are
    what `--json` prints. Raises InputError for a video that does not show this game's start.
    """
    require_count(workers=workers)
    budget = Budget.requested(minutes, steps, DEFAULT_MINUTES)
    budget.charge(seconds_already_spent)
    asked = rank_by_score, shuffle_checkpoints, after
    inputs, earlier, request = requested(video, env, out, *asked, **options)
    inputs = replace(inputs, game=inputs.game.with_snapshots())
    with inputs.game() as game:
        if inputs.needs_snapshots:  # before the wait for a route
            require_snapshots(game)
        own_action = game.own_action
    with sole_use_of(out), TemporaryDirectory() as scratch:
        film = Path(scratch, _FILES["video"])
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
                print(f"Resuming {out} after {saved.so_far.steps:,} steps", file=sys.stderr)
            saved.own_action = own_action
            found = _search(saved, inputs, budget, workers, earlier, film)
            found = replace(found, figures={"workers": worker_count(workers), **found.figures})
        with one_thread():
            figures = _finish(saved, found, inputs, budget, film)
    paths = {name: str(Path(out, file)) for name, file in _FILES.items()}
    fine = str(Path(out, FRAME_ACTIONS_FILE)) if len(found.frame_actions) else None
    figures = {**figures, **paths, "frame_actions": fine}
    found = replace(found, actions=list(map(own_action, found.actions)))
    return replace(found, stopped=figures["stopped"], reason=figures["reason"], figures=figures)


def requested(
    video: VideoSource,
    env: GameSource,
    out: PathLike,
    rank_by_score: bool = False,
    shuffle_checkpoints: bool = False,
    after: PathLike | None = None,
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
    film: Path,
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
        with planner.fitting_ahead(workers):
            found = proposed(inputs.follower, task)
            if inputs.clip is not None and len(found.video_frames):
                _write_film(found, inputs, film)  # while the other core is still fitting
            return completed(task, found)
    except KeyboardInterrupt:
        if saved.files:
            print(f"Saved {saved.folder}; the same command resumes it", file=sys.stderr)
        raise


def _filming(game: Game, found: Demonstration) -> AbstractContextManager[Any]:
    """Through the video's own camera, if that is known."""
    reader = None if found.route is None else found.route.reader
    return (
        nullcontext() if reader is None else game.drawing_with(reader.camera, reader.frame_format)
    )


def _write_film(found: Demonstration, inputs: Inputs, path: Path) -> None:
    """The video, kept in step with a replay."""
    with inputs.game(exact=True) as game, _filming(game, found), one_thread():
        shown = found.by_step(found.video_frames, game) or [0]

        def time_steps() -> Iterator[tuple[np.ndarray, float, int]]:
            score = 0.0
            for step, time_step in enumerate(found.replay(game)):
                score += time_step.reward
                yield time_step.picture, score, shown[np.clip(step - 1, 0, len(shown) - 1)]

        if inputs.clip is not None:
            video: Iterator[tuple[int, np.ndarray]] = enumerate(read_frames(inputs.clip))
        else:
            assert found.route is not None
            video = own_frames(found.route)
        write_video(path, beside(video, time_steps(), "search"), game.steps_per_second)


def _finish(
    saved: UnfinishedSearch, found: Demonstration, inputs: Inputs, budget: Budget, film: Path
) -> dict[str, Any]:
    """One plain replay gives the score that the action file earns, and the report."""
    route, trial = found.route, Trial()
    assert route is not None and found.verdict is not None
    with (
        inputs.game(exact=True) as game,
        atomic_folder(saved.folder, "search", saved.force) as folder,
    ):
        score = 0.0
        time_steps = found.replay(game, len(found.actions) if route.reader else 0)
        for time_step in trial.watch(inputs.reward_for(route), time_steps):
            score += time_step.reward
        seal = Seal.of(list(map(game.own_action, found.actions)), time_step.picture)
        if len(found.errors):
            np.savetxt(folder / _ERRORS_FILE, found.errors, "%.3f")
        write_actions(folder / ACTIONS_FILE, map(game.own_action, found.actions))
        if len(found.frame_actions):
            write_actions(folder / FRAME_ACTIONS_FILE, found.frame_actions)
        if film.exists():
            shutil.move(film, folder / film.name)
        else:
            _write_film(found, inputs, folder / film.name)
        route.save(folder / "route", demonstration=found)
        figures = {
            "score": score,
            "frameskip": 1 if found.is_finer else game.frameskip,
            "length": len(found.actions),
            **_furthest_confirmed(found, route, found.verdict),
            "checkpoints": len(route),
            **_outcome(found, found.verdict, game.frameskip),
            "search_steps": found.steps,
            "featurizer_game_steps": route.featurizer.game_steps,
            "seed": found.seed,
            "rank_by_score": saved.request["rank_by_score"],
            **found.figures,
        }
        page = render_report(route, None, trial, search=figures, demonstration=found)
        write_page(folder / _FILES["report"], page)
        figures["minutes"] = round(budget.seconds_spent / 60, 2)
        asked = {"request": saved.request, "budget": [budget.minutes, budget.steps]}
        fields = {**asked, "finished": True, "seal": asdict(seal), **figures}
        write_description(folder, "search", fields)
    return figures


def _furthest_confirmed(found: Demonstration, route: Route, verdict: Verdict) -> dict[str, int]:
    """The last checkpoint and video frame that the run reaches, as far as the verdict agrees."""
    reached = found.reached
    frame = int(max(found.video_frames, default=route.source_frame(0)))
    if not verdict.reproduced and route.frames is not None:
        first, last = route.source_frame(0), route.source_frame(len(route.frames) - 1)
        shown = first + int(verdict.matched * (last - first))
        frame = min(frame, shown if verdict.parting is None else verdict.parting.video_frame)
        passed = sum(route.source_frame(at) <= frame for at in route.course.frame_numbers.tolist())
        reached = min(reached, passed, len(route) - 1)
    return {"checkpoint": reached, "video_frame": frame}


def _outcome(found: Demonstration, verdict: Verdict, frameskip: int) -> dict[str, Any]:
    sentences, stopped = [found.reason, verdict.reason], found.stopped
    if verdict.starts_mid_game:
        sentences, stopped = [verdict.reason], "mid-game"
    elif stopped == "finished" and not verdict.reproduced:
        stopped = "unconfirmed" if verdict.parting is None else "parted"
    elif verdict.reproduced:
        sentences, stopped = [found.reason * (stopped == "finished"), verdict.reason], "finished"
    if found.is_finer:
        sentences.append(
            f"No run at frame skip {frameskip} was found that gets as far, so {ACTIONS_FILE} has "
            "an action for every frame."
        )
    return {
        "stopped": stopped,
        "reason": " ".join(filter(None, sentences)),
        "reproduced": verdict.reproduced,
        "matched": round(verdict.reported_match, 3),
        "judged": verdict.manner,
        "parts_at": verdict.parting and verdict.parting.video_frame,
    }
