"""The `track` follower, for games of physics: a beam that keeps time with the video."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from playalong.core.errors import InputError
from playalong.core.frames import prepare_frame
from playalong.core.settings import Settings
from playalong.core.workers import one_thread
from playalong.demos.demonstration import Demonstration
from playalong.demos.judging.verdict import BY_MOTION, Parting, Verdict
from playalong.followers.explore.follower import require_snapshots
from playalong.followers.follower import FollowTask, SoFar
from playalong.games.adapter import Game
from playalong.games.probing import idle_action


@dataclass(frozen=True)
class TrackSettings(Settings):
    seeds: int = 200
    """Starts that are compared with the video's, counting from the task's seed."""
    widths: tuple[int, ...] = (3, 9, 27)
    """Widths of the beam. Each is tried if the one before has failed."""
    near: float = 0.35
    """A replay within this fraction of the video's spread shows the same positions and speeds."""
    shown: float = 0.9
    """Fraction of the frames that must be that near. The last frame must be among them."""
    overtime: int = 4
    """Holds played past the video's end, in case the game is about to end too."""


class _Run(NamedTuple):
    cost: float
    seed: int
    actions: tuple[int, ...]
    snapshot: Any
    picture: np.ndarray
    is_over: bool = False


class _Tracker:
    def __init__(self, task: FollowTask, game: Game, settings: TrackSettings) -> None:
        route = task.route
        if route.frames is None or not route.featurizer.sees_motion:
            raise InputError("track needs a video, and a featurizer that sees motion: moments")
        self._task, self._game, self._settings, self._frames = task, game, settings, route.frames
        self._hold, self._featurizer = route.hold, route.featurizer
        self._video = route.featurizer.featurize(route.frames)
        spread = self._video[self._video.any(axis=1)].var(axis=0).sum() ** 0.5
        self._near, self.steps = settings.near * spread, task.begun.steps

    def _prepared(self, picture: np.ndarray) -> np.ndarray:
        return np.array(prepare_frame(picture, self._featurizer.frame_format))

    def _begun(self, seed: int) -> _Run:
        picture = self._prepared(self._game.reset(seed).picture)
        return _Run(0.0, seed, (), self._game.snapshot(), picture)

    def _longer(self, run: _Run, action: int, hold: int) -> _Run:
        self._game.restore(run.snapshot)
        time_step, actions = self._game.hold(action, hold), run.actions + (action,) * hold
        self.steps += hold
        picture, cost = self._prepared(time_step.picture), run.cost
        if len(actions) < len(self._video):
            seen = self._featurizer.embed(np.array([[run.picture, picture]]))[0]
            cost += float(np.square(seen - self._video[len(actions)]).sum())
        return _Run(cost, run.seed, actions, self._game.snapshot(), picture, time_step.terminated)

    def starts(self) -> list[_Run]:
        """Best first. One hold shows the speed that a game begins with."""
        first, idle = self._task.seed, idle_action(self._game)
        runs = (self._begun(seed) for seed in range(first, first + self._settings.seeds))
        return sorted(runs, key=lambda run: self._longer(run, idle, self._hold).cost)

    def beam(self, runs: list[_Run], width: int) -> _Run:
        last = len(self._video) - 1
        for _ in tqdm(range(last // self._hold), f"Tracking, {width} wide", leave=False):
            going = [run for run in runs if not run.is_over]
            if not going or self.is_spent:
                return runs[0]
            longer = (self._longer(run, a, self._hold) for run in going for a in self._game.actions)
            runs = list({run.cost: run for run in sorted(longer, key=_cost)[::-1]}.values())
            runs = runs[::-1][:width]
        return self._finished(runs, last % self._hold)

    def _finished(self, runs: list[_Run], steps_left: int) -> _Run:
        """A video that stops at a flag is followed to the flag, and not to just short of it."""
        for run in runs:
            for action in () if run.is_over else self._game.actions:
                longer = self._longer(
                    run, action, steps_left + self._settings.overtime * self._hold
                )
                if longer.is_over:
                    return longer
            if run.is_over:
                return run
        best = runs[0]
        return best._replace(actions=best.actions + best.actions[-1:] * steps_left)

    @property
    def is_spent(self) -> bool:
        budget = self._task.budget.less(self._task.seconds_to_finish(len(self._video)))
        return budget.is_spent(self.steps)

    def judged(self, seed: int, actions: list[int]) -> Demonstration:
        """By a plain replay, frame for frame."""
        played = np.array([self._prepared(m.picture) for m in self._game.replay(actions, seed)])
        steps, frames = len(played) - 1, len(self._video)
        # A game may end a moment before the video does.
        shown = np.minimum(np.arange(frames), steps)
        distances = np.linalg.norm(self._featurizer.featurize(played)[shown] - self._video, axis=1)
        is_near = (distances < self._near) & (
            np.arange(frames) <= steps + self._settings.overtime * self._hold
        )
        # A thinned video's frame is repeated until the next, and is true only at its first step.
        numbers = [self._task.route.source_frame(step) for step in range(frames)]
        _, firsts, repeated = np.unique(numbers, return_index=True, return_inverse=True)
        is_near = is_near[firsts[repeated]]
        matched = float(is_near.mean())
        said = (
            f"The replay's moving things have the video's places and speeds in {matched:.0%} of it"
        )
        verdict = Verdict(BY_MOTION, matched, True, f"{said}, to its end.")
        if matched < self._settings.shown or not is_near[-1]:
            at = int(is_near.argmin())
            number = numbers[at]
            parting = Parting(number, np.array(self._frames[at]), played[shown[at]])
            verdict = Verdict(
                BY_MOTION, matched, False, f"{said}. They part at frame {number:,}.", parting
            )
        numbers = [numbers[min(step, frames - 1)] for step in range(1, steps + 1)]
        return Demonstration(actions[:steps], seed, video_frames=numbers, verdict=verdict)


def _cost(run: _Run) -> float:
    return run.cost


def track(task: FollowTask, settings: TrackSettings = TrackSettings()) -> Demonstration:
    settings = task.changes.to("track", settings)
    with task.game(exact=True) as game, one_thread():
        require_snapshots(game)
        tracker, begun, best = _Tracker(task, game, settings), task.begun, None
        if done := begun.notes.get("widths", 0):
            best = tracker.judged(begun.notes["seed"], begun.arrays["actions"].tolist())
        starts = tracker.starts()
        for number, width in enumerate(settings.widths[done:], done + 1):
            if best is not None and (best.reproduced or tracker.is_spent):
                break
            run = tracker.beam(starts[:width], width)
            found = tracker.judged(run.seed, list(run.actions) or game.actions[:1])
            best = found if best is None or found.standing > best.standing else best
            notes = {"widths": number - tracker.is_spent, "seed": best.seed}
            task.save(SoFar({"actions": np.array(best.actions)}, tracker.steps, notes=notes))
    assert best is not None
    stopped = "budget" if tracker.is_spent and not best.reproduced else "finished"
    reason = f"It starts from reset(seed={best.seed})."
    return replace(best, stopped=stopped, reason=reason, steps=tracker.steps)
