"""Which featurizer suits a game, and fitting one to videos for a route."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from playalong.core.budget import Budget
from playalong.featurizers.avatar.control import PLAY_STEPS, ControlFeaturizer, NoAvatarError
from playalong.featurizers.base import Featurizer
from playalong.featurizers.motion.moments import NoMoversError
from playalong.featurizers.scenery import SceneryFeaturizer
from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.games.adapter import Game
from playalong.games.probing import has_momentum, replays_exactly, scrolls_when_played
from playalong.games.snapshots import ReplayedSnapshots


def choose_featurizer(game: Game, effort: float, starts: Sequence[Any] = ()) -> Featurizer:
    if has_momentum(game):
        return StateFeaturizer.for_game(game.env)
    return _of_place(game, effort, starts)


def _of_place(game: Game, effort: float, starts: Sequence[Any] = ()) -> Featurizer:
    """Control where its avatar can be found by trying several actions from one state."""
    if scrolls_when_played(game) or not (game.has_snapshots or replays_exactly(game)):
        return SceneryFeaturizer()
    control = ControlFeaturizer.for_game(game.env, play_steps=math.ceil(effort * PLAY_STEPS))
    control.starts = starts
    return control


def fit_chosen(
    featurizer: Featurizer,
    videos: list[np.ndarray],
    game: Game,
    budget: Budget,
    **options: Any,
) -> Featurizer:
    """Fit a new featurizer, with `fit`'s `options`.

    One that finds nothing to track gives way to a simpler one.
    """
    replays = featurizer.avatar is not None and not game.has_snapshots
    env = ReplayedSnapshots(game.env) if replays else game.env
    try:
        featurizer.fit(videos, budget.steps, minutes=budget.minutes, env=env, **options)
    except NoMoversError as error:
        other = _of_place(game, 1.0)
        warnings.warn(f"{error}, so the route does not see speed", stacklevel=3)
        return fit_chosen(other, videos, game, budget.up_to(other.tuning.default_steps), **options)
    except NoAvatarError:
        warnings.warn(
            f"{game.name}: found no small avatar that the actions move, so the route follows "
            "the picture as a whole (the scenery featurizer)",
            stacklevel=3,
        )
        return SceneryFeaturizer()
    if isinstance(env, ReplayedSnapshots):
        featurizer.game_steps += env.replayed_steps
    return featurizer
