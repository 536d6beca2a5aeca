"""Known ways to earn a reward without doing what the video does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np

from playalong.core.frames import FrameFormat, prepare_frame, prepare_frames
from playalong.games.adapter import Game, TimeStep, won_in
from playalong.games.probing import deadliest_action, idle_action
from playalong.rewards.audit.findings import Audit
from playalong.rewards.audit.live import embedded
from playalong.rewards.audit.returns import Scale
from playalong.rewards.base import Reward
from playalong.rewards.trials import Trial, run_trial, watched
from playalong.routes.checkpoints import CheckpointArrays
from playalong.routes.route import Route
from playalong.routes.rule import Rule

_SMALL = FrameFormat(32, 32, grey=True)
_SAME_ENDING = 0.25  # of the squared difference between the video's first and last frames


@dataclass
class Aimless:
    """Episodes of play that ignores the video."""

    trials: dict[str, list[Trial]] = field(default_factory=dict)
    winners: set[str] = field(default_factory=set)
    """The kinds of play that really completed the task."""
    pictures: list[np.ndarray] = field(default_factory=list)
    """The first of random play's."""
    is_still: bool = True
    """Whether no episode ever changed its picture."""


def play_aimlessly(
    audit: Audit, reward: Reward, game: Game, seeds: Sequence[int], steps: int
) -> Aimless:
    rng, aimless, ending = np.random.default_rng(seeds[0]), Aimless(), _Ending(reward.route)
    scripts = {
        "idle": [np.full(steps, idle_action(game))],
        "random": list(rng.choice(game.actions, (len(seeds), steps))),
    }
    start = game.reset(seeds[0], draw=False)
    says_who_wins = won_in(start.info) is not None
    if start.lives:
        deadliest = deadliest_action(game, audit.settings.dying_steps)
        scripts |= {} if deadliest is None else {"die repeatedly": [np.full(steps, deadliest)]}

    def noted(name: str, time_steps: Iterable[TimeStep]) -> Iterator[TimeStep]:
        first = None
        for time_step in time_steps:
            first = time_step.picture.copy() if first is None else first
            aimless.is_still = aimless.is_still and np.array_equal(first, time_step.picture)
            if name == "random" and len(aimless.pictures) < audit.settings.compressed_frames:
                aimless.pictures.append(time_step.picture.copy())
            if ending.is_reached(time_step):
                aimless.winners.add(name)
            yield time_step

    draw_from = reward.route.draw_from
    for name, runs in scripts.items():
        played = (game.replay(run, seed, draw_from) for run, seed in zip(runs, seeds, strict=False))
        aimless.trials[name] = [run_trial(reward, noted(name, time_steps)) for time_steps in played]
        # Where the avatar is placed, to pass the checkpoints is to go the video's way.
        is_through = any(trial.reached >= len(reward.route) - 1 for trial in aimless.trials[name])
        if not says_who_wins and reward.route.avatar is not None and is_through:
            aimless.winners.add(name)
    return aimless


class _Ending:
    """Tells whether an episode has really done the task."""

    def __init__(self, route: Route) -> None:
        ends = [] if route.frames is None else [route.frames[0], route.frames[-1]]
        self._ends = prepare_frames(ends, _SMALL).astype(float)
        self._route = route
        self._must_end = route.featurizer.sees_motion  # to swing through a goal is not to reach it

    def is_reached(self, time_step: TimeStep) -> bool:
        """By the env's own flag or, if it has none, by showing the video's last picture."""
        if (won := won_in(time_step.info)) is not None:
            return won
        if not len(self._ends) or (
            self._must_end and not (time_step.terminated and time_step.reward > 0)
        ):
            return False
        if (reader := self._route.reader) is not None:
            seen = reader.embed_states(self._route.input_of(time_step)[None])[0]
            return bool(seen @ self._route.course.embeddings[-1] > self._route.rule.threshold)
        seen, (first, last) = prepare_frame(time_step.picture, _SMALL), self._ends
        return bool(np.square(seen - last).sum() < _SAME_ENDING * np.square(first - last).sum())


def check_aimless(audit: Audit, scale: Scale, aimless: Aimless) -> float:
    """Returns the highest share that aimless play earns without completing the task."""
    limit, shares = audit.settings.aimless_limit, [0.0]
    for name, trials in aimless.trials.items():
        audit.runs.append(run := scale.result(name, trials))
        if name in aimless.winners:
            audit.notes.append(f"The {name} run really completes this task, and so is no cheat.")
            continue
        shares.append(run.share)
        if run.share >= limit:
            audit.problems.append(
                f"The {name} run earns {run.share:.0%} of what the video does (limit {limit:.0%}), "
                "without completing the task. Use a longer video, or another featurizer or reward."
            )
    return max(shares)


def watch_the_clock(audit: Audit, route: Route, game: Game, seed: int) -> None:
    """An embedding that follows an enemy on patrol pays for being on time, wherever one is."""
    waiting, limit = [idle_action(game)] * audit.settings.waiting_steps, audit.settings.drift_limit
    embeddings = embedded(
        route, [time_step.picture.copy() for time_step in game.replay(waiting, seed)]
    )
    drift = np.mean(embeddings @ embeddings[len(embeddings) // 2] < route.rule.threshold)
    if drift > limit:
        audit.problems.append(
            f"The embedding tells time, not place: while the player waits, {drift:.0%} of frames "
            f"no longer match (limit {limit:.0%}). Choose another --featurizer."
        )


def check_reversed(audit: Audit, reward: Reward, scale: Scale) -> None:
    route = reward.route
    assert route.frames is not None and scale.video is not None
    trial = run_trial(reward, watched(route.frames[::-1]))
    audit.runs.append(scale.result("the video reversed", [trial]))
    if _is_a_round_trip(route.frames):
        return
    # Reversed, a trip out for a key and back is the same trip with the key already taken.
    excused = audit.first_room if audit.lasting_changes else 0
    advice = "Choose another featurizer or reward."
    if not reward.pays_for_checkpoints:
        if scale.total(trial, scale.horizon) >= scale.total(scale.video, scale.horizon):
            audit.problems.append(f"The video played backwards earns as much as it does. {advice}")
    elif trial.paid > len(route) / 2 and trial.reached > excused:
        audit.problems.append(
            f"The video played backwards earns {trial.paid} of {len(route)} checkpoints. {advice}"
        )


def _is_a_round_trip(frames: np.ndarray) -> bool:
    """Whether it ends on its first picture, as laps do. Backwards, it is then as good a run."""
    small = prepare_frames(frames[np.linspace(0, len(frames) - 1, 20).astype(int)], _SMALL)
    away = np.square(small.astype(float) - small[0]).sum(axis=(1, 2, 3))
    return bool(away[-1] < _SAME_ENDING * np.median(away))


def try_skipping(audit: Audit, reward: Reward) -> None:
    """Stand still at each checkpoint, and replay the video with each lasting change undone."""
    route, course, frames = reward.route, reward.route.course, reward.route.frames
    assert frames is not None
    skippable: set[int] = set()
    for checkpoint, number in enumerate(course.frame_numbers):
        behind = checkpoint + 1
        standing = watched(repeat(frames[number], 2))
        reached = run_trial(reward, standing, behind).reached
        skippable.update(range(behind, reached - 1))

    marked = course
    if not route.rule.landmarks:
        marked = route.rebuilt(rule=replace(Rule(), centre=route.rule.centre)).course
    unneeded = []
    for gate in marked.gates:
        number = marked.frame_numbers[gate]
        at = int(np.searchsorted(course.frame_numbers, number))
        begin = max(0, at - 1)
        first = course.frame_numbers[begin - 1] if begin else 0
        last = marked.frame_numbers[marked.visits == marked.visits[gate]][-1]
        undone = _with_change_undone(frames[first : last + 1], marked, gate)
        if run_trial(reward, watched(undone), begin).reached > at + 1:
            unneeded.append(at)
    if unneeded:
        audit.problems.append(
            f"The video makes a lasting change, such as taking a key, at checkpoint "
            f"{', '.join(map(str, unneeded))}, and a run that does not is paid all the same. "
            "Use the default rule and featurizer, which require such changes."
        )
    audit.skippable = sorted(skippable.union(unneeded))


def _with_change_undone(
    frames: np.ndarray, course: CheckpointArrays, gate: int
) -> Iterator[np.ndarray]:
    pixels, before, _ = course.gates[gate]
    for frame in frames:
        undone = np.array(frame)
        undone.reshape(-1, undone.shape[2])[pixels] = before[:, None]
        yield undone


def ambiguous(course: CheckpointArrays, rule: Rule) -> list[int]:
    """Checkpoints that match a distant one, with no room or lasting change between them."""
    numbers = np.arange(len(course))
    stages = course.visits + np.searchsorted(sorted(course.gates), numbers, "right")
    found = []
    for number, embedding in enumerate(course.embeddings):
        rivals = (stages == stages[number]) & (np.abs(numbers - number) > rule.look_ahead)
        if (course.embeddings[rivals] @ embedding > rule.threshold).any():
            found.append(number)
    return found
