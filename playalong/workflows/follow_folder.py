"""The folder of a finished search: its actions, its film, its route and its report."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.budget import Budget
from playalong.core.frames import evenly
from playalong.core.storage import atomic_folder, write_description, write_page
from playalong.datasets.registration.overlap import overlapped
from playalong.datasets.video.decode import read_frames
from playalong.datasets.video.encode import video_writer
from playalong.demos import ACTIONS_FILE, FRAME_ACTIONS_FILE
from playalong.demos.demonstration import Demonstration
from playalong.demos.judging.verdict import Verdict
from playalong.demos.seal import Seal
from playalong.followers.folder import UnfinishedSearch
from playalong.games.action_files import write_actions
from playalong.games.adapter import Game, TimeStep
from playalong.rewards.trials import Trial
from playalong.routes.deferred import DeferredRoute
from playalong.routes.route import Route
from playalong.visualize.report import render_decoded, render_report
from playalong.visualize.side_by_side import beside, own_frames
from playalong.workflows.inputs import Inputs

FILES = {
    "actions": ACTIONS_FILE,
    "video": "side-by-side.mp4",
    "report": "report.html",
    "route": "route",
}
_ERRORS_FILE = "errors.txt"
_PAIRS_SHOWN = 6


@dataclass
class _Filmed:
    score: float = 0.0
    lives_lost: int = 0
    last: TimeStep | None = None
    pairs: list[np.ndarray] = field(default_factory=list)
    """A few of the film's frames."""

    def note(self, time_step: TimeStep) -> None:
        self.score += time_step.reward
        self.lives_lost += self.last is not None and (time_step.lives or 0) < (self.last.lives or 0)
        self.last = time_step


def finish(
    saved: UnfinishedSearch,
    found: Demonstration,
    route: Route | DeferredRoute,
    inputs: Inputs,
    budget: Budget,
) -> dict[str, Any]:
    """Write the folder, and return its figures. A plain replay gives the score."""
    assert found.verdict is not None
    trial = Trial()
    with (
        inputs.game(exact=True) as game,
        atomic_folder(saved.folder, "search", saved.force) as folder,
    ):
        with _through_the_videos_camera(game, found):
            time_steps = found.replay(game)
            if isinstance(route, Route):
                time_steps = trial.watch(inputs.reward_for(route), time_steps)
            filmed = _film(found, time_steps, game, inputs, folder / FILES["video"])
        actions = list(map(game.own_action, found.actions))
        write_actions(folder / ACTIONS_FILE, actions)
        if len(found.frame_actions):
            write_actions(folder / FRAME_ACTIONS_FILE, found.frame_actions)
        if len(found.errors):
            np.savetxt(folder / _ERRORS_FILE, found.errors, "%.3f")
        figures = {
            "score": filmed.score,
            "frameskip": 1 if found.is_finer else game.frameskip,
            "length": len(found.actions),
            **_along_the_route(found, found.verdict),
            **_outcome(found, found.verdict, game.frameskip),
            "search_steps": found.steps,
            "seed": found.seed,
            "rank_by_score": saved.request["rank_by_score"],
            "lives_lost": filmed.lives_lost,
            **found.figures,
        }
        if isinstance(route, Route):
            route.save(folder / FILES["route"], demonstration=found)
            page = render_report(route, None, trial, search=figures, demonstration=found)
        else:
            route.save(folder / FILES["route"])
            page = render_decoded(route.name, figures, filmed.pairs)
        write_page(folder / FILES["report"], page)
        seal = Seal.of(actions, _last_picture(found, filmed, game))
        figures["minutes"] = round(budget.seconds_spent / 60, 2)
        asked = {"request": saved.request, "budget": [budget.minutes, budget.steps]}
        fields = {**asked, "finished": True, "seal": asdict(seal), **figures}
        write_description(folder, "search", fields)
    return figures


def _through_the_videos_camera(game: Game, found: Demonstration) -> AbstractContextManager[Any]:
    reader = None if found.route is None else found.route.reader
    return (
        nullcontext() if reader is None else game.drawing_with(reader.camera, reader.frame_format)
    )


def _last_picture(found: Demonstration, filmed: _Filmed, game: Game) -> np.ndarray:
    """Through the game's own camera, as `export` will see it."""
    last = filmed.last
    if found.route is not None and found.route.reader is not None:
        *_, last = found.replay(game, len(found.actions))
    assert last is not None
    return last.picture


def _film(
    found: Demonstration, time_steps: Iterator[TimeStep], game: Game, inputs: Inputs, path: Path
) -> _Filmed:
    """Write the video, kept in step with the replay."""
    filmed, shown = _Filmed(), found.by_step(found.video_frames, game) or [0]
    shown = [max(0, 2 * shown[0] - shown[:2][-1]), *shown]  # the reset comes one step earlier
    kept = set(evenly(len(shown), _PAIRS_SHOWN).tolist())

    def screens() -> Iterator[tuple[np.ndarray, float, int]]:
        for step, time_step in enumerate(time_steps):
            filmed.note(time_step)
            yield time_step.picture, filmed.score, shown[min(step, len(shown) - 1)]

    def pairs() -> Iterator[np.ndarray]:
        if inputs.clip is not None:
            video: Iterator[tuple[int, np.ndarray]] = enumerate(read_frames(inputs.clip))
        else:
            assert found.route is not None
            video = own_frames(found.route)
        for number, pair in enumerate(beside(video, screens(), "search")):
            filmed.pairs += [pair] * (number in kept)
            yield pair

    with video_writer(path, game.steps_per_second) as writer:
        for _ in overlapped(writer.add_frame, pairs(), threads=1):
            pass
    return filmed


def _along_the_route(found: Demonstration, verdict: Verdict) -> dict[str, int | None]:
    """The last checkpoint and video frame that the run reaches, as far as the verdict agrees."""
    if (route := found.route) is None:
        unplanned = {"checkpoint": None, "checkpoints": None, "featurizer_game_steps": 0}
        return {**unplanned, "video_frame": int(max(found.video_frames))}
    reached = found.reached
    frame = int(max(found.video_frames, default=route.source_frame(0)))
    if not verdict.reproduced and route.frames is not None:
        first, last = route.source_frame(0), route.source_frame(len(route.frames) - 1)
        shown = first + int(verdict.matched * (last - first))
        frame = min(frame, shown if verdict.parting is None else verdict.parting.video_frame)
        passed = sum(route.source_frame(at) <= frame for at in route.course.frame_numbers.tolist())
        reached = min(reached, passed, len(route) - 1)
    return {
        "checkpoint": reached,
        "checkpoints": len(route),
        "featurizer_game_steps": route.featurizer.game_steps,
        "video_frame": frame,
    }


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
            f"The run changes action between the game's steps of {frameskip} frames, so "
            f"{ACTIONS_FILE} has an action for every frame. --whole-steps searches for a run that "
            "does not."
        )
    return {
        "stopped": stopped,
        "reason": " ".join(filter(None, sentences)),
        "reproduced": verdict.reproduced,
        "matched": round(verdict.reported_match, 3),
        "judged": verdict.manner,
        "parts_at": verdict.parting and verdict.parting.video_frame,
    }
