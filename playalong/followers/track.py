"""The `track` follower, for control tasks: steer the simulator through the states that were read.

It chooses the reset that is most like the video's start, and then plans each action by sampling
(see `followers.steering`). Where the run strays, it goes back and tries again for longer.
"""

from dataclasses import dataclass, replace

import numpy as np

from playalong.core.budget import Timer
from playalong.core.errors import InputError
from playalong.core.frames import prepare_frame
from playalong.core.progress import Bar
from playalong.core.settings import Settings
from playalong.core.workers import one_thread
from playalong.demos.demonstration import Demonstration
from playalong.demos.judging.verdict import BY_MOTION, Parting, Verdict
from playalong.followers.explore.follower import require_snapshots
from playalong.followers.follower import SAVE_EVERY_SECONDS, FollowTask, SoFar
from playalong.followers.steering import Move, Steering, SteeringSettings, Targets, likeliest_seed
from playalong.games.adapter import Game
from playalong.routes.route import Route

# They are no settings, so that every verdict means the same. Distances are in the video's spreads.
_NEAR, _SHOWN, _ERRORS_A_UNIT, _LEAST_UNIT = 0.6, 0.9, 4, 0.15
_LAST_STEPS = 0.03  # the share of a video by which the env may end sooner


@dataclass(frozen=True)
class TrackSettings(Settings):
    seeds: int = 200
    """Resets that are compared with the video's start, counting from the task's seed."""
    hold: int = 2
    """The most steps for which each action is held. With more, a foot is placed badly."""
    steering: SteeringSettings = SteeringSettings()
    astray: float = 1.2
    """The distance from the video at which the run goes back."""
    back: int = 20
    """Actions that it goes back by. Each of the next `tries` adds as many."""
    tries: int = 3
    """At one place, after which it goes on regardless."""
    tries_after_ending: int = 20
    """At one place, if the env ends the episode there and the video does not."""
    overtime: int = 4
    """Actions past the video's end, in case the env is about to end too."""


def _targets(route: Route) -> Targets:
    reader = route.reader
    if reader is None or route.states is None:
        raise InputError("track needs a video that has been read as states: --featurizer state")
    states = route.states[:, : reader.observation_size].copy()
    # A thinned video's frame is repeated until the next, and is true only at its first step.
    numbers = [route.source_frame(step) for step in range(len(states))]
    states[1:][np.diff(numbers) == 0] = np.nan
    least = np.hypot(_ERRORS_A_UNIT * reader.statistic("error"), _LEAST_UNIT * reader.spread)
    unit = np.maximum(np.nanstd(states, axis=0), least) * np.sqrt(max(1, reader.shown.sum()))
    return Targets(states, reader.shown / unit, reader.positions)


def _actions(moves: list[Move]) -> list:
    return [move.action for move in moves for _ in move.distances if move.steps]


def _marks(moves: list[Move], actions: int) -> np.ndarray:
    """The number of the target at the reset, and after each action."""
    marks = [0] + [
        max(0, move.steps - behind)
        for move in moves[1:]
        for behind in reversed(range(len(move.distances)))
    ]
    return np.array(marks + marks[-1:] * (1 + actions - len(marks)))


def track(task: FollowTask, settings: TrackSettings = TrackSettings()) -> Demonstration:
    settings, route = task.changes.to("track", settings), task.route
    targets, hold, begun = _targets(route), min(settings.hold, route.hold), task.begun
    last = len(targets.states) - 1
    budget = task.budget.less(task.seconds_to_finish(last))
    with task.game(exact=True) as game, one_thread():
        require_snapshots(game)
        seeds = range(task.seed, task.seed + settings.seeds)
        if (seed := begun.notes.get("seed")) is None:
            seed = likeliest_seed(game, targets, seeds, hold)
        steering = Steering(game, targets, hold, settings.steering, task.seed)
        moves = [steering.start(seed)]
        for action in begun.arrays.get("actions", [])[::hold]:
            moves.append(steering.move(moves[-1], action))
        saving, tries, failed_at, furthest = Timer(SAVE_EVERY_SECONDS), 0, 0, moves[:]
        with Bar(desc="Tracking", total=last, unit="step", leave=False) as bar, game.undrawn():
            while not (moves[-1].is_over or moves[-1].steps >= last):
                if is_spent := budget.is_spent(begun.steps + steering.steps):
                    break
                moves.append(move := next(steering.moves(moves[-1], 1 + bool(tries))))
                if move.steps >= furthest[-1].steps:
                    furthest = moves[:]
                has_ended = move.is_over and move.steps < (1 - _LAST_STEPS) * last
                if has_ended or any(each > settings.astray for each in move.distances):
                    failed_at, tries = max(failed_at, move.steps), tries + 1
                    if tries <= (settings.tries_after_ending if has_ended else settings.tries):
                        del moves[max(1, len(moves) - min(tries, settings.tries) * settings.back) :]
                    elif not has_ended:
                        tries -= 1
                elif move.steps > failed_at + settings.back * hold:
                    tries = 0
                bar.update(moves[-1].steps - bar.n)
                if saving.rings():
                    arrays = {"actions": np.array(_actions(moves))}
                    task.save(SoFar(arrays, begun.steps + steering.steps, notes={"seed": seed}))
            else:
                is_spent = False
        moves = furthest
        actions = _actions(moves) or [game.own_action(game.actions[0])]
        if not is_spent:
            actions += _to_the_end(game, moves[-1], settings.overtime * hold)
        found = _judged(game, route, targets, seed, actions, _marks(moves, len(actions)))
    return replace(
        found,
        stopped="budget" if is_spent else "finished",
        reason=f"It starts from reset(seed={seed}).",
        steps=begun.steps + steering.steps,
    )


def _to_the_end(game: Game, last: Move, steps: int) -> list:
    """A video that stops at a flag is followed to the flag, and not to just short of it."""
    game.restore(last.snapshot)
    for count in range(0 if last.is_over else steps):
        if game.step(last.action, draw=False).terminated:
            return [last.action] * (count + 1)
    return []


def _judged(
    game: Game, route: Route, targets: Targets, seed: int, actions: list, marks: np.ndarray
) -> Demonstration:
    """By a plain replay. Each step is compared with the target that `marks` gives for it."""
    played = [time_step.observation for time_step in game.replay(actions, seed, None)]
    steps, frames = len(played) - 1, len(targets.states)
    distances = np.array([targets.distance(*pair) for pair in zip(marks, played, strict=False)])
    known = np.flatnonzero(~np.isnan(distances))
    numbers = np.array([route.source_frame(step) for step in range(frames)])
    # Frames that were distrusted, or that the run never got to, count against it.
    read = (~np.isnan(targets.states[:, 0])).sum() / len(set(numbers))
    is_near, got = distances[known] < _NEAR, marks[steps] / max(1, frames - 1)
    matched = float(is_near.sum() / max(1, len(known)) * read * got)
    said = f"The replay has the states that were read from the video in {matched:.0%} of it"
    verdict = Verdict(BY_MOTION, matched, True, f"{said}, to its end.")
    if matched < _SHOWN or got < 1 - _LAST_STEPS or not is_near[-1]:
        at = steps if is_near.all() else int(known[is_near.argmin()])
        assert route.frames is not None and route.reader is not None
        with game.drawing_with(route.reader.camera, size := route.reader.frame_format):
            *_, shown = game.replay(actions[:at], seed, at)
        number, frame = int(numbers[marks[at]]), np.array(route.frames[marks[at]])
        parting = Parting(number, frame, prepare_frame(shown.picture, size))
        verdict = Verdict(
            BY_MOTION, matched, False, f"{said}. They part at frame {number:,}.", parting
        )
    errors = (
        np.interp(range(1, steps + 1), known, distances[known]) if len(known) else np.ones(steps)
    )
    return Demonstration(
        actions[:steps],
        seed,
        video_frames=numbers[marks[1 : steps + 1]].tolist(),
        errors=errors.round(3).tolist(),
        figures={"mean_error": round(float(errors.mean()), 3)},
        verdict=verdict,
    )
