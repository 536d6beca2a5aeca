"""The audit: can a reward be earned by doing what the video does, and only by that?"""

from collections.abc import Mapping

import gymnasium as gym

from playalong.demos.demonstration import Demonstration
from playalong.games.adapter import Game, as_game
from playalong.games.probing import has_momentum
from playalong.rewards.audit import cheats, footage, live, returns, states
from playalong.rewards.audit.findings import Audit, AuditSettings, RunResult
from playalong.rewards.base import Reward
from playalong.rewards.registry import RewardSource, make_reward
from playalong.rewards.trials import Trial
from playalong.routes.route import Route

__all__ = ["Audit", "AuditSettings", "RunResult", "audit_route"]


def audit_route(
    route: Route,
    env: gym.Env | Game | None,
    *,
    reward: RewardSource | None = None,
    episodes: int = 8,
    steps: int = 1000,
    seed: int = 0,
    demonstration: Demonstration | None = None,
    replayed: Trial | None = None,
    good: Mapping[str, Trial] = {},
    bad: Mapping[str, Trial] = {},
    other_runs: Mapping[str, Trial] = {},
    is_trained: bool = False,
    settings: AuditSettings = AuditSettings(),
) -> Audit:
    """Compare `env` with the route's video, and play good and bad episodes against the reward.

    Args:
        episodes: Episodes of random play, each of up to `steps` steps.
        demonstration: A run along the route, which must earn most of the reward.
        replayed: That run's trial under this reward, in a game with no sticky actions.
        good, bad: Successes and failures by name, which the reward must rank correctly.
        other_runs: Episodes that are only listed.
        is_trained: Whether a reward that learns has done so. If not, its returns are not judged.
    """
    course, paying = route.course, make_reward(reward, route)
    audit = Audit(len(route), course.first_room, sorted(course.gates), settings=settings)
    game = None if env is None else as_game(env)
    is_physics = route.featurizer.sees_motion or (game is not None and has_momentum(game))
    if is_physics:  # a frame is a step
        steps = min(steps, int(course.frame_numbers[-1]) + 1)
    scale = returns.Scale(paying, steps)
    audit.first_room_worth = scale.worth(course.first_room, scale.horizon)

    aimless = cheats.Aimless()
    is_earned = replayed is not None and replayed.reached >= audit.first_room
    if game is None:
        audit.notes.append("No env is known, so nothing was played live.")
    elif route.reader is not None:
        start = states.check_start(audit, route, game, seed)
        aimless = cheats.play_aimlessly(audit, paying, game, [start] * episodes, steps)
    else:
        start = live.check_start(audit, route, game, seed, demonstration)
        # With momentum, returns from different starts cannot be compared.
        seeds = [start if is_physics else seed + number for number in range(episodes)]
        aimless = cheats.play_aimlessly(audit, paying, game, seeds, steps)
        live.check_pictures(audit, route, aimless.pictures, aimless.is_still, is_earned)
        if is_physics and not good:
            live.check_attention(audit, route)
        if route.avatar is None and not is_physics:
            cheats.watch_the_clock(audit, route, game, seed)
    if scale.video is None:
        audit.notes.append("The route has no frames, so its video was not replayed.")
    elif route.reader is not None:
        states.check_reading(audit, route)
    else:
        footage.check_subject(audit, route, scale.video, is_physics)

    faults = len(audit.problems)
    aimless_share = cheats.check_aimless(audit, scale, aimless)
    if scale.video is not None:
        returns.check_video(audit, paying, scale)
        if not is_physics:  # a gait played backwards is a gait
            cheats.check_reversed(audit, paying, scale)
        if route.reader is None:
            cheats.try_skipping(audit, paying)
        else:
            states.check_miming(audit, paying, scale)
    if demonstration is not None and replayed is not None:
        returns.check_demonstration(audit, paying, scale, demonstration, replayed, aimless_share)
    if type(paying).learn is not Reward.learn and not is_trained:
        del audit.problems[faults:]
        audit.notes.append("This reward has yet to learn, so its returns were not judged.")
    returns.check_ranking(audit, scale, good, bad)
    audit.runs += [scale.result(name, [trial]) for name, trial in other_runs.items()]
    _add_notes(audit, route, demonstration)
    _conclude(audit, is_shown=bool(good) or is_earned)
    return audit


def _add_notes(audit: Audit, route: Route, demonstration: Demonstration | None) -> None:
    if route.reader is None:  # a gait repeats its states, and is not rewarded by checkpoints
        audit.ambiguous = cheats.ambiguous(route.course, route.rule)
    if (pace := route.source.pace) and not pace.is_measured:
        audit.notes.append(
            f"The video's speed could not be measured. A frame is taken to last "
            f"{pace.steps_per_frame:g} step(s); --steps-per-frame corrects it."
        )
    searched = {} if demonstration is None else demonstration.counts
    counts = {**route.source.dropped, "leapt": searched.get("checkpoints_dropped", 0)}
    audit.dropped = {reason: count for reason, count in counts.items() if count}
    reasons = {
        "opening": "in the opening stretch, which aimless play covers",
        "loops": "in loops and failed attempts",
        "leapt": "that the search had to leap",
    }
    if parts := [f"{count} {reasons[reason]}" for reason, count in audit.dropped.items()]:
        note = f"Checkpoints dropped, and so neither rewarded nor audited: {'; '.join(parts)}."
        random = next((run for run in audit.runs if run.name == "random"), None)
        if random and (early := audit.dropped.get("opening")):
            share = (random.paid + early) / (audit.first_room + early)
            note += f" With the opening ones, random play would earn up to {share:.0%}."
        audit.notes.append(note)


def _conclude(audit: Audit, is_shown: bool) -> None:
    """`is_shown` says whether some live episode has earned the reward."""
    if not audit.runs:
        audit.problems.append("Nothing could be played against it. Name one with --env.")
    audit.passed = not audit.problems
    if not audit.passed:
        audit.verdict = " ".join(["Failed the audit.", *audit.problems])
    elif is_shown:
        audit.verdict = "Passed the audit: good play earns this reward, and known cheats do not."
    else:
        audit.verdict = (
            "Passed the audit: known cheats do not earn this reward. The audit had no good episode "
            "to play in the env, so it tested only the video."
        )
