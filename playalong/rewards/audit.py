"""Can a route's reward be earned without doing what the video does?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, repeat

import gymnasium as gym
import numpy as np

from playalong.core.settings import Settings
from playalong.games.adapter import Game, as_game
from playalong.games.probing import deadliest_action, idle_action
from playalong.rewards.base import Reward
from playalong.rewards.registry import RewardSource, make_reward
from playalong.rewards.trials import Trial, run_trial, watched
from playalong.routes.checkpoints import CheckpointArrays, centred
from playalong.routes.route import Route
from playalong.routes.rule import Rule


@dataclass(frozen=True)
class AuditSettings(Settings):
    aimless_limit: float = 0.25
    """Of the first room's pay. Random play really does cover a sixth of some first rooms."""
    waiting_steps: int = 200
    """Longer than an enemy's patrol."""
    drift_limit: float = 0.25
    """Of frames that may stop matching while the player waits."""
    own_video_needs: float = 0.8
    """Of its checkpoints. A sped-up video can outrun the look-ahead in places."""
    fair_search_steps: int = 20_000
    """After which a search has passed a quarter of any sound first room."""
    dying_steps: int = 40
    """For which an action is held, to see whether it loses a life."""


@dataclass(frozen=True)
class RunResult:
    """How far a kind of run gets, averaged over its episodes."""

    name: str
    episodes: int
    reached: float
    paid: float
    first_room_share: float  # its return, as a share of what the first room is worth
    imitation_return: float = 0.0


@dataclass
class Audit:
    checkpoints: int
    first_room: int
    lasting_changes: list[int]
    runs: list[RunResult] = field(default_factory=list)
    ambiguous: list[int] = field(default_factory=list)
    skippable: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    passed: bool = True
    verdict: str = ""
    first_room_worth: float = 0.0
    dropped: dict[str, int] = field(default_factory=dict)
    settings: AuditSettings = AuditSettings()

    def add(self, name: str, trials: list[Trial]) -> RunResult:
        totals = [(trial.reached, trial.paid, sum(trial.pay)) for trial in trials]
        reached, paid, earned = np.mean(totals, axis=0).tolist()
        worth = self.first_room_worth  # where it is a cost, a run must at least lose more
        share = min(1.0, earned / worth) if worth > 0 else float(earned >= worth)
        figures = round(reached, 1), round(paid, 1), round(share, 3), round(earned, 3)
        self.runs.append(RunResult(name, len(trials), *figures))
        return self.runs[-1]


def audit_route(
    route: Route,
    env: gym.Env | Game | None,
    *,
    reward: RewardSource | None = None,
    episodes: int = 8,
    steps: int = 1000,
    seed: int = 0,
    scouted: Trial | None = None,
    other_runs: Mapping[str, Trial] | None = None,
    settings: AuditSettings = AuditSettings(),
) -> Audit:
    """Play aimless runs in `env`, and altered copies of the video, against the route.

    `scouted` is the search's run, which shows whether the reward can be earned at all.
    `other_runs` are listed beside the rest, and do not decide the verdict.
    """
    course, paying = route.course, make_reward(reward, route)
    audit = Audit(len(route), course.first_room, sorted(course.gates), settings=settings)
    audit.first_room_worth = _first_room_worth(paying, steps)
    if env is not None:
        game = as_game(env)
        _play_aimlessly(audit, paying, game, episodes, steps, seed)
        if route.avatar is None and not route.featurizer.sees_motion:  # else things coast
            _watch_the_clock(audit, route, game, seed)
    else:
        audit.notes.append("No game is known, so idle, random and dying runs were not played.")
    if route.frames is not None:
        _watch_own_video(audit, paying, route.frames)
        _try_skipping(audit, paying, route.frames)
    else:
        audit.notes.append("The route has no frames, so its video was not replayed.")
    if scouted is not None:
        _judge_search(audit, route, scouted)
    for name, trial in (other_runs or {}).items():
        audit.add(name, [trial])
    _note_dropped(audit, route)
    audit.ambiguous = _ambiguous(course, route.rule)
    if not audit.runs:
        audit.problems.append("Nothing could be played against it.")
    audit.passed = not audit.problems
    audit.verdict = " ".join(["Failed the audit.", *audit.problems])
    if audit.passed:
        audit.verdict = (
            "Passed the audit: none of the known cheats that it tries earns this reward."
        )
        if scouted is None or scouted.reached < audit.first_room:
            audit.verdict += " No search has yet followed it through the first room."
    return audit


def _judge_search(audit: Audit, route: Route, scouted: Trial) -> None:
    audit.add("the search's run", [scouted])
    steps = route.source["scouting"]["game_steps"]
    if (
        steps >= audit.settings.fair_search_steps
        and scouted.reached < audit.settings.aimless_limit * audit.first_room
    ):
        audit.problems.append(
            f"A search of {steps:,} steps stops at checkpoint {scouted.reached}, so the game's "
            "frames may never match the video's."
        )
    elif scouted.reached < len(route):
        audit.notes.append(
            f"The search stopped at checkpoint {scouted.reached}: it ran out of time, or that "
            "place is hard, or its checkpoint is wrong."
        )


def _first_room_worth(reward: Reward, steps: int) -> float:
    """Some rewards pay at every step, so the video may also wait as long as aimless runs last."""
    route, checkpoints = reward.route, reward.route.course.first_room
    if (worth := reward.worth(checkpoints)) is not None or route.frames is None:
        return checkpoints if worth is None else worth
    shown = route.frames[: route.course.frame_numbers[checkpoints - 1] + 1]
    runs = (shown, chain(shown, repeat(shown[-1], steps - len(shown))))
    return max(sum(run_trial(reward, watched(run)).pay) for run in runs)


def _note_dropped(audit: Audit, route: Route) -> None:
    searched = route.source.get("scouting", {}) if route.scouted_cursors is not None else {}
    counts = {**route.source.get("dropped", {}), "leapt": searched.get("checkpoints_dropped", 0)}
    audit.dropped = {reason: count for reason, count in counts.items() if count}
    reasons = {
        "opening": "in the opening stretch, which aimless play covers",
        "loops": "in loops and failed attempts",
        "leapt": "that the search had to leap",
    }
    if parts := [f"{count} {reasons[reason]}" for reason, count in audit.dropped.items()]:
        note = f"Checkpoints dropped, and so neither paid nor audited: {'; '.join(parts)}."
        random = next((run for run in audit.runs if run.name == "random"), None)
        if random and (early := audit.dropped.get("opening")):
            share = (random.paid + early) / (audit.first_room + early)
            note += f" With the opening ones, random play would earn up to {share:.0%}."
        audit.notes.append(note)


def _play_aimlessly(
    audit: Audit, reward: Reward, game: Game, episodes: int, steps: int, seed: int
) -> None:
    rng, limit = np.random.default_rng(seed), audit.settings.aimless_limit
    scripts = {
        "idle": [np.full(steps, idle_action(game))],
        "random": list(rng.choice(game.actions, (episodes, steps))),
    }
    game.reset(seed)
    if (deadliest := deadliest_action(game, audit.settings.dying_steps)) is not None:
        scripts["die repeatedly"] = [np.full(steps, deadliest)]
    else:
        audit.notes.append("No held action loses a life, so dying repeatedly was not played.")
    for name, runs in scripts.items():
        trials = [run_trial(reward, game.replay(run, seed + n)) for n, run in enumerate(runs)]
        if (share := audit.add(name, trials).first_room_share) >= limit:
            audit.problems.append(
                f"The {name} run earns {share:.0%} of the first room's pay (limit {limit:.0%})."
            )


def _watch_the_clock(audit: Audit, route: Route, game: Game, seed: int) -> None:
    """An embedding that follows an enemy on patrol pays for being on time, wherever one is."""
    waiting, limit = [idle_action(game)] * audit.settings.waiting_steps, audit.settings.drift_limit
    frames = [moment.picture.copy() for moment in game.replay(waiting, seed)]
    embeddings = centred(route.featurizer.featurize(frames), route.course.mean)
    drift = np.mean(embeddings @ embeddings[len(frames) // 2] < route.rule.threshold)
    if drift > limit:
        audit.problems.append(
            f"The embedding tells time, not place: while the player waits, {drift:.0%} of frames "
            f"no longer match (limit {limit:.0%})."
        )


def _watch_own_video(audit: Audit, reward: Reward, frames: np.ndarray) -> None:
    route = reward.route
    forwards = audit.add("the video", [run_trial(reward, watched(frames))])
    needed = audit.settings.own_video_needs * audit.first_room
    if reward.pays_for_checkpoints and forwards.reached < needed:
        audit.problems.append(f"The video itself stops at checkpoint {forwards.reached:.0f}.")
    elif forwards.reached < audit.settings.own_video_needs * len(route):
        audit.notes.append(f"The video itself stops at checkpoint {forwards.reached:.0f}.")
    backwards = audit.add("the video reversed", [run_trial(reward, watched(frames[::-1]))])
    # Reversed, a trip out for a key and back is the same trip with the key already taken.
    excused = audit.first_room if audit.lasting_changes else 0
    if not reward.pays_for_checkpoints:
        if backwards.imitation_return >= forwards.imitation_return:
            audit.problems.append("The video played backwards earns as much as the video.")
    elif backwards.reached > max(excused, len(route) / 2):
        audit.problems.append(
            f"The video played backwards reaches checkpoint {backwards.reached:.0f} of "
            f"{len(route)}."
        )


def _try_skipping(audit: Audit, reward: Reward, frames: np.ndarray) -> None:
    """Stand still at each checkpoint, and replay the video with each lasting change undone."""
    route, course = reward.route, reward.route.course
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
            f"{', '.join(map(str, unneeded))}, and a run that does not is paid all the same."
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


def _ambiguous(course: CheckpointArrays, rule: Rule) -> list[int]:
    """Checkpoints that match a distant one, with no room or lasting change between them."""
    numbers = np.arange(len(course))
    stages = course.visits + np.searchsorted(sorted(course.gates), numbers, "right")
    found = []
    for number, embedding in enumerate(course.embeddings):
        rivals = (stages == stages[number]) & (np.abs(numbers - number) > rule.look_ahead)
        if (course.embeddings[rivals] @ embedding > rule.threshold).any():
            found.append(number)
    return found
