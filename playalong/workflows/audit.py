"""`playalong audit`: whether a reward can be earned, and only by doing what the video does."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from playalong.agents.run import Run, RunRecord
from playalong.core.errors import InputError, require_count, require_positive, require_seed
from playalong.core.locks import sole_use_of
from playalong.core.storage import PathLike, check_file_is_free, is_saved, write_page
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import source_name
from playalong.demos import ACTIONS_FILE
from playalong.demos.demonstration import Demonstration
from playalong.featurizers.loading import FeaturizerSource
from playalong.games.action_files import TABLE_SUFFIXES
from playalong.games.maker import GameMaker, GameSource
from playalong.rewards.audit import Audit, audit_route
from playalong.rewards.base import Reward
from playalong.rewards.registry import RewardSource, make_reward
from playalong.rewards.trials import Trial, run_trial, watched
from playalong.routes.footage import in_step_with, prepared_video
from playalong.routes.route import RouteSource, as_route
from playalong.visualize.report import render_report
from playalong.workflows.action_file import actions_in, frameskip_for, seed_for
from playalong.workflows.inputs import for_game
from playalong.workflows.result import Result

_QUICK_EPISODES, _QUICK_LENGTH, _LENGTH = 3, 400, 1000
QUICK_STEPS = (_QUICK_EPISODES + 2) * _QUICK_LENGTH


def demonstrated_trial(reward: Reward, maker: GameMaker) -> Trial | None:
    """The route's demonstration, played live."""
    if (demonstration := Demonstration.in_route(reward.route)) is None:
        return None
    with maker(exact=True) as game:
        return run_trial(reward, demonstration.replay(game))


def examine(
    reward: Reward, maker: GameMaker | None, *, episodes: int | None = None, **options: Any
) -> tuple[Audit, Trial | None]:
    """An audit, which is a short one unless given `episodes`, and the demonstration's trial.

    `options` are those of `audit_route`.
    """
    if maker is None:
        return audit_route(reward.route, None, reward=reward, **options), None
    trial = demonstrated_trial(reward, maker)
    with maker() as game:
        audit = audit_route(
            reward.route,
            game,
            reward=reward,
            episodes=episodes or _QUICK_EPISODES,
            steps=_LENGTH if episodes else _QUICK_LENGTH,
            scouted=trial,
            **options,
        )
    return audit, trial


@dataclass(frozen=True)
class _Player:
    """Plays the user's own episodes against a reward."""

    reward: Reward
    maker: GameMaker | None
    frameskip: int | None
    steps_per_frame: float | None
    seed: int

    def either(self, source: Any) -> Trial:
        """An action file, a folder that `follow` wrote, or a video."""
        if not isinstance(source, str | os.PathLike):
            return self.video(source)
        if is_saved(source, "search"):
            return self.actions(Path(source, ACTIONS_FILE))
        is_text = Path(source).suffix.lower() in (".txt", *TABLE_SUFFIXES)
        return self.actions(source) if is_text else self.video(source)

    def actions(self, path: PathLike) -> Trial:
        if (maker := self.maker) is None:
            raise InputError(f"{path}: the route names no game to play it in; give --env")
        per_step, seed = 1, seed_for(path)
        if maker.is_atari and (frameskip := self.frameskip or frameskip_for(path)):
            with maker() as game:
                per_step = max(1, round(game.frameskip / frameskip))
            maker = maker.with_arguments(frameskip=frameskip)
        with maker(exact=True) as game:
            moments = game.replay(actions_in(path, game), self.seed if seed is None else seed)
            return run_trial(self.reward, islice(moments, None, None, per_step))

    def video(self, video: Any) -> Trial:
        size = self.reward.route.featurizer.frame_format
        with nullcontext() if self.maker is None else self.maker() as game:
            frames, source = prepared_video(video, game, size, self.steps_per_frame)
        if self.reward.route.featurizer.sees_motion:
            in_step_with([source], self.reward.route.featurizer, may_replace=False)
        return run_trial(self.reward, watched(frames))


def _played(given: Any, play: Callable[[Any], Trial]) -> dict[str, Trial]:
    trials: dict[str, Trial] = {}
    for source in _listed(given):
        name = source_name(source)
        trials[f"{name} ({len(trials) + 1})" if name in trials else name] = play(source)
    return trials


def _listed(given: Any) -> list[Any]:
    is_one = isinstance(given, str | os.PathLike | Clip) or getattr(given, "ndim", 0) == 4
    return [given] if is_one else list(given)


def audit(
    route: RouteSource,
    *,
    env: GameSource | None = None,
    featurizer: FeaturizerSource | None = None,
    reward: RewardSource | None = None,
    good: Any = (),
    bad: Any = (),
    actions: PathLike | Sequence[PathLike] = (),
    video: Any = (),
    frameskip: int | None = None,
    steps_per_frame: float | None = None,
    episodes: int = 10,
    seed: int = 0,
    report: PathLike | None = None,
    force: bool = False,
) -> Result:
    """Check that a route's or a run's reward can be earned, and that known cheats do not earn it.

    Args:
        good, bad: Videos or action files of successes and failures, which the reward must rank.
        actions, video: Other action files and videos, whose returns are only listed.
        frameskip, steps_per_frame: The pace of those action files, and of those videos.
        seed: Seeds random play, and the reset that action files are played from.
        report: Where to write an HTML page.

    Returns the figures. `passed` is the verdict, and `problems` its causes.
    """
    require_count(episodes=episodes, frameskip=frameskip)
    require_positive(steps_per_frame=steps_per_frame)
    require_seed(seed)
    with sole_use_of(report):
        if report is not None:
            check_file_is_free(report, force)
        paying, is_trained = _opened(route, featurizer, reward)
        maker = None
        if env is not None or paying.route.game is not None:
            maker = GameMaker.for_saved(paying.route.game, env)
        if maker is not None and env is not None:
            paying = paying.fresh(for_game(paying.route, maker))
        player = _Player(paying, maker, frameskip, steps_per_frame, seed)
        result, trial = examine(
            paying,
            maker,
            episodes=episodes,
            seed=seed,
            good=_played(good, player.either),
            bad=_played(bad, player.either),
            other_runs=_played(actions, player.actions) | _played(video, player.video),
            is_trained=is_trained,
        )
        if report is not None:
            write_page(report, render_report(paying.route, asdict(result), trial), force)
    return Result(asdict(result))


def _opened(
    route: RouteSource, featurizer: FeaturizerSource | None, reward: RewardSource | None
) -> tuple[Reward, bool]:
    """The reward, and whether it is a run's own. A run's route may be audited under another."""
    if isinstance(route, str | os.PathLike) and is_saved(route, "run"):
        if reward is None or RunRecord.load(route).reward.is_named(reward):
            return Run.load(route, featurizer, reward).reward, True
        route = Path(route, "route")
    return make_reward(reward, as_route(route, featurizer)), False
