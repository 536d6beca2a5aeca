"""Putting episodes of different lengths on one scale, and judging those that should do well."""

from collections.abc import Mapping, Sequence

import numpy as np

from playalong.demos.demonstration import Demonstration
from playalong.rewards.audit.findings import Audit, RunResult
from playalong.rewards.base import Reward
from playalong.rewards.trials import Trial, as_played, run_trial, watched
from playalong.routes.layouts import Layouts

_LAST_STEPS = 3  # whose mean reward an episode is taken to go on earning


class Scale:
    """Returns as shares: 0 for standing at the video's first frame, and 1 for the video.

    Aimless runs last `steps`. They are set beside as many frames of the video, or beside its first
    room if that is longer.
    """

    def __init__(self, reward: Reward, steps: int) -> None:
        self._reward, route = reward, reward.route
        numbers = route.course.frame_numbers
        self.video: Trial | None = None
        self.still = 0.0
        """The reward for a step of standing still."""
        videos = Layouts(route.reader, route.state_videos()).videos if route.reader else []
        video, play = (videos[0], as_played) if videos else (route.frames, watched)
        if video is not None:
            self.video = run_trial(reward, play(video))
            waiting = run_trial(reward, play(video[[0] * (1 + 2 * _LAST_STEPS)]))
            self.still = float(np.mean(waiting.pay[-_LAST_STEPS - 1 : -1]))
        self.horizon = max(steps, int(numbers[route.course.first_room - 1]) + 1)

    def checkpoints_in(self, steps: int) -> int:
        """How many the video passes in so many frames, or in the horizon if that is more."""
        numbers = self._reward.route.course.frame_numbers
        return int(np.searchsorted(numbers, max(steps, self.horizon)))

    def total(self, trial: Trial, horizon: int) -> float:
        """Its return, as if it lasted at least `horizon` steps.

        Where every step is priced, a short episode would otherwise win or lose by its length.
        """
        reward, missing = self._reward, max(0, horizon - len(trial.pay))
        is_absorbed = getattr(reward.settings, "absorbing_steps", 0) != 0 and (
            trial.end_pay or not trial.terminated
        )
        if reward.pays_for_checkpoints or not trial.pay or (trial.terminated and not is_absorbed):
            return sum(trial.pay)
        steps = [*trial.pay[:-1], trial.pay[-1] - trial.end_pay]
        ending = 0.0 if is_absorbed else trial.end_pay
        return sum(steps) + missing * float(np.mean(steps[-_LAST_STEPS:])) + ending

    def gain(self, trial: Trial, horizon: int) -> float:
        """Its return, less that of standing still for as long."""
        is_padded = not self._reward.pays_for_checkpoints
        return self.total(trial, horizon) - self.still * max(len(trial.pay), horizon * is_padded)

    def worth(self, checkpoints: int, horizon: int) -> float:
        """What the video gains on the way to this many checkpoints."""
        if (stated := self._reward.worth(checkpoints)) is not None or self.video is None:
            return checkpoints if stated is None else stated
        frame = self._reward.route.course.frame_numbers[checkpoints - 1]
        is_whole = checkpoints == len(self._reward.route)
        return self.gain(
            self.video if is_whole else Trial(pay=self.video.pay[: frame + 1]), horizon
        )

    def share(self, trial: Trial, checkpoints: int) -> float:
        last = int(self._reward.route.course.frame_numbers[checkpoints - 1])
        horizon = max(self.horizon, len(trial.pay), last + 1)
        gain, worth = self.gain(trial, horizon), self.worth(checkpoints, horizon)
        return gain / worth if worth > 0 else float(gain >= worth)

    def time_correlation(self, trial: Trial) -> float | None:
        from scipy.stats import spearmanr  # half a second, which most commands need not wait

        so_far = np.cumsum(np.subtract(trial.pay, self.still)).round(6)
        if len(set(so_far)) < 2:
            return None
        return float(spearmanr(so_far, range(len(so_far))).statistic)

    def result(self, name: str, trials: Sequence[Trial]) -> RunResult:
        first_room = self._reward.route.course.first_room
        figures = [
            (
                trial.reached,
                trial.paid,
                min(1.0, self.share(trial, first_room)),
                sum(trial.pay),
                min(1.0, self.share(trial, self.checkpoints_in(len(trial.pay)))),
            )
            for trial in trials
        ]
        means = np.mean(figures, axis=0).round(3).tolist()
        known = [each for each in map(self.time_correlation, trials) if each is not None]
        correlation = round(float(np.mean(known)), 3) if known else None
        return RunResult(name, len(trials), *means, correlation)  # type: ignore[call-arg]


def check_video(audit: Audit, reward: Reward, scale: Scale) -> None:
    """The video itself must earn its own reward."""
    assert scale.video is not None
    audit.runs.append(video := scale.result("the video", [scale.video]))
    needs, stop = audit.settings.own_video_needs, f"checkpoint {video.reached:.0f}"
    if not reward.pays_for_checkpoints:
        if scale.worth(scale.checkpoints_in(0), scale.horizon) <= 0:
            audit.problems.append(
                "The video itself earns no more than standing still. Choose another --reward."
            )
    elif video.reached < needs * audit.first_room:
        audit.problems.append(
            f"The video itself stops at {stop}. Try a larger --look-ahead, or another featurizer."
        )
    elif video.reached < needs * audit.checkpoints:
        audit.notes.append(f"The video itself stops at {stop}.")


def check_demonstration(
    audit: Audit,
    reward: Reward,
    scale: Scale,
    found: Demonstration,
    trial: Trial,
    aimless_share: float,
) -> None:
    """Played live, it must earn most of the reward as far as it goes, and more than aimless play.

    A search that was cut short says nothing of the rest, unless it had long enough to do better.
    """
    settings, steps = audit.settings, found.steps
    audit.runs.append(scale.result("the search's run", [trial]))
    is_whole = found.is_whole or trial.reached == audit.checkpoints
    goes_to = audit.checkpoints if is_whole else max(trial.reached, found.reached)
    # A search takes short cuts, and the checkpoints that it may skip are not held against it.
    credit = trial.reached / max(1, trial.paid) if reward.pays_for_checkpoints else 1
    is_stuck = steps >= settings.fair_search_steps and not is_whole
    if is_stuck and trial.reached < settings.search_needs * audit.first_room:
        audit.problems.append(
            f"A search of {steps:,} steps stops at checkpoint {trial.reached}, so the env's "
            "frames may never match the video's. Check that the video is of this level."
        )
    elif goes_to < audit.first_room:
        audit.notes.append(
            f"The search stopped at checkpoint {trial.reached}: it ran out of time, or that "
            "place is hard, or its checkpoint is wrong."
        )
    elif (share := credit * scale.share(trial, goes_to)) < settings.demonstration_needs:
        audit.problems.append(
            f"Played live, the demonstration earns {max(0, share):.0%} of what the video does "
            f"({settings.demonstration_needs:.0%} needed). Choose another featurizer or reward, "
            "or check the follower's run with `playalong follow`."
        )
    elif is_whole and credit * scale.share(trial, scale.checkpoints_in(0)) < (
        settings.demonstration_lead * aimless_share
    ):
        audit.problems.append(
            "The demonstration earns little more than idle or random play. Choose another "
            "featurizer or reward."
        )
    elif not is_whole:
        audit.notes.append(f"The search stopped at checkpoint {goes_to}.")


def check_ranking(
    audit: Audit, scale: Scale, good: Mapping[str, Trial], bad: Mapping[str, Trial]
) -> None:
    """Every good episode must earn more than every bad one, and more than aimless play."""
    labelled = [
        (name, label, trial)
        for label, trials in (("good", good), ("bad", bad))
        for name, trial in trials.items()
    ]
    horizon = max((len(trial.pay) for _, _, trial in labelled), default=0)
    rows = [
        {"name": name, "label": label, "return": round(scale.total(trial, horizon), 3)}
        for name, label, trial in labelled
    ]
    audit.ranking = sorted(rows, key=lambda row: (-row["return"], row["label"]))
    labels = [row["label"] for row in audit.ranking]
    if "bad" in labels[: len(good)]:
        best_bad = audit.ranking[labels.index("bad")]
        worst_good = [row for row in audit.ranking if row["label"] == "good"][-1]
        audit.problems.append(
            f"The bad episode {best_bad['name']} earns {best_bad['return']:g}, and the good "
            f"episode {worst_good['name']} only {worst_good['return']:g}. Choose another "
            "featurizer or reward."
        )
    aimless = [run for run in audit.runs if run.name in ("idle", "random")]
    best = max(aimless, key=lambda run: run.share, default=None)
    for name, label, trial in labelled:
        audit.runs.append(run := scale.result(name, [trial]))
        if label == "good" and best is not None and run.share <= best.share < 1:
            audit.problems.append(
                f"The good episode {name} earns no more than {best.name} play. Choose another "
                "featurizer or reward; for an action file, check its --seed."
            )
