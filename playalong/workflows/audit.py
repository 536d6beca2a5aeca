"""`playalong audit`: whether a reward can be earned, and only by doing what the video does."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from playalong.agents.run import Run, RunRecord
from playalong.core.errors import InputError, require_count, require_positive, require_seed
from playalong.core.locks import sole_use_of
from playalong.core.progress import stage
from playalong.core.storage import PathLike, check_file_is_free, is_saved, write_page
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import source_name
from playalong.demos import ACTIONS_FILE
from playalong.demos.demonstration import Demonstration
from playalong.featurizers.loading import FeaturizerSource
from playalong.games.action_files import TABLE_SUFFIXES
from playalong.games.maker import GameMaker, GameSource
from playalong.rewards.audit import Audit, AuditSettings, audit_route
from playalong.rewards.base import Reward
from playalong.rewards.registry import RewardSource, make_reward
from playalong.rewards.trials import Trial, as_played, run_trial, watched
from playalong.routes.footage import in_step_with, prepared_videos
from playalong.routes.route import RouteSource, as_route
from playalong.visualize.report import render_report
from playalong.workflows.action_file import actions_in, frameskip_for, seed_for
from playalong.workflows.given import Planned, for_game, opened_folder, route_folder
from playalong.workflows.inputs import Inputs
from playalong.workflows.result import Result

_QUICK_EPISODES, _QUICK_LENGTH = 3, 400
QUICK_STEPS = (_QUICK_EPISODES + 2) * _QUICK_LENGTH


def replayed(reward: Reward, found: Demonstration | None, maker: GameMaker) -> Trial | None:
    """The demonstration, played live against the reward."""
    if found is None or not len(found.actions):
        return None
    with maker(exact=True) as game:
        return run_trial(reward, found.replay(game, reward.route.draw_from))


@stage("Auditing the reward")
def quick_audit(
    reward: Reward, found: Demonstration | None, inputs: Inputs
) -> tuple[Audit, Trial | None]:
    """The short audit of `route` and `imitate`, and the demonstration's trial."""
    length = {"episodes": _QUICK_EPISODES, "steps": _QUICK_LENGTH}
    settings = inputs.changes.to("audit", AuditSettings())
    return _examine(reward, found, inputs.game, **length, seed=inputs.seed, settings=settings)


def _examine(
    reward: Reward, found: Demonstration | None, maker: GameMaker | None, **options: Any
) -> tuple[Audit, Trial | None]:
    trial = None if maker is None else replayed(reward, found, maker)
    with nullcontext() if maker is None else maker() as game:
        options |= {"reward": reward, "demonstration": found, "replayed": trial}
        return audit_route(reward.route, game, **options), trial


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
        if maker.can_change_frameskip and (frameskip := self.frameskip or frameskip_for(path)):
            with maker() as game:
                per_step = max(1, round(game.frameskip / frameskip))
            maker = maker.with_arguments(frameskip=frameskip)
        with maker(exact=True) as game:
            seed, draw_from = self.seed if seed is None else seed, self.reward.route.draw_from
            time_steps = game.replay(actions_in(path, game), seed, draw_from)
            return run_trial(self.reward, islice(time_steps, None, None, per_step))

    def video(self, video: Any) -> Trial:
        route = self.reward.route
        with nullcontext() if self.maker is None else self.maker() as game:
            ((frames, source),) = prepared_videos(
                [video], game, route.featurizer, self.steps_per_frame, route.settings
            )
        if route.featurizer.sees_motion:
            in_step_with([source], route.featurizer, may_change=False)
        if route.reader is None:
            return run_trial(self.reward, watched(frames))
        states = route.reader.read(frames)[:, : route.reader.observation_size]
        if np.isnan(states).all():
            raise InputError(f"{source.name}: none of its frames is like the simulator's drawings")
        return run_trial(self.reward, as_played(states[~np.isnan(states[:, 0])]))


def _played(given: Any, play: Callable[[Any], Trial]) -> dict[str, Trial]:
    trials: dict[str, Trial] = {}
    for source in _listed(given):
        name = source_name(source)
        trials[f"{name} ({len(trials) + 1})" if name in trials else name] = play(source)
    return trials


def _listed(given: Any) -> list[Any]:
    is_one = isinstance(given, str | os.PathLike | Clip) or getattr(given, "ndim", 0) == 4
    return [given] if is_one else list(given)


@stage("Auditing the reward")
def audit(
    route: RouteSource | Demonstration,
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
        paying, found, is_trained = _opened(route, featurizer, reward)
        maker = None
        if env is not None or paying.route.game is not None:
            maker = GameMaker.for_saved(paying.route.game, env)
        if maker is not None and env is not None:
            moved, found = for_game(Planned(paying.route, found), maker)
            paying = paying.fresh(moved)
        player = _Player(paying, maker, frameskip, steps_per_frame, seed)
        result, trial = _examine(
            paying,
            found,
            maker,
            episodes=episodes,
            seed=seed,
            good=_played(good, player.either),
            bad=_played(bad, player.either),
            other_runs=_played(actions, player.actions) | _played(video, player.video),
            is_trained=is_trained,
        )
        if report is not None:
            page = render_report(paying.route, asdict(result), trial, demonstration=found)
            write_page(report, page, force)
    return Result(asdict(result))


def _opened(
    given: RouteSource | Demonstration,
    featurizer: FeaturizerSource | None,
    reward: RewardSource | None,
) -> tuple[Reward, Demonstration | None, bool]:
    """The reward, any demonstration, and whether the reward is a run's own, as it was trained."""
    if isinstance(given, Demonstration):
        if given.route is None:
            raise InputError("this demonstration has no route to audit; `follow` gives it one")
        return make_reward(reward, given.route), given, False
    if not isinstance(given, str | os.PathLike):
        return make_reward(reward, as_route(given, featurizer)), None, False
    if is_saved(given, "run") and (reward is None or RunRecord.load(given).reward.is_named(reward)):
        run = Run.load(given, featurizer, reward)
        return run.reward, run.demonstration, True
    route, found = opened_folder(route_folder(given), featurizer)
    return make_reward(reward, route), found, False
