"""`imitate --explore`: a route made longer by what a search finds past its end."""

import sys
from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from playalong.core.budget import Budget
from playalong.core.errors import InputError
from playalong.datasets.registration.register import DrawnVideo
from playalong.demos.demonstration import Demonstration
from playalong.followers.beyond import BeyondSettings, Explored, go_beyond
from playalong.followers.completion import demonstrate
from playalong.followers.explore.follower import explore
from playalong.followers.follower import FollowTask
from playalong.games.adapter import Game
from playalong.games.probing import idle_action
from playalong.rewards.registry import make_reward
from playalong.routes.route import Route
from playalong.workflows.inputs import Inputs
from playalong.workflows.route import with_minutes

_FINDING_SHARE = 0.75  # the rest is for a tidier run along the new route


def require_explorable(game: Game) -> None:
    if not game.has_snapshots:
        raise InputError(f"{game.name}: --explore needs a game with snapshots")


def extended(
    route: Route,
    inputs: Inputs,
    budget: Budget,
    workers: int | None,
    begun: Explored = Explored(),
    save: Callable[[Explored], None] = lambda _: None,
) -> Route:
    """Planned afresh from the best run's own pictures. If none scores more, `route` as it is.

    `save` is called after each round of exploring, with what comes back as `begun`.
    """
    finding = budget.part(_FINDING_SHARE, 0)
    for each in (budget, finding):
        each.charge(60 * begun.minutes)
    settings, searched = BeyondSettings(), route.source.get("scouting", {})
    seed = searched.get("seed", inputs.seed)
    run = [] if route.scouted_actions is None else route.scouted_actions.tolist()
    with inputs.game(exact=True) as game:
        before = sum(moment.reward for moment in game.replay(run, seed, len(run) + 1))
    begun = begun if begun.rounds else Explored(run)
    best = go_beyond(route, inputs.game, begun, seed, finding, workers, save)
    steps = best.steps
    figures = {"video_score": before, "score": max(before, best.score), "game_steps": steps}
    source = {"beyond": {**figures, "settings": asdict(settings)}}
    if best.score <= before:
        print("Exploring found no higher score, so the route is the video's", file=sys.stderr)
        return with_minutes(replace(route, source=route.source | source), budget, route)
    with inputs.game(exact=True) as game, inputs.game() as usual:
        actions = best.actions + [idle_action(game)] * settings.settling_steps
        pictures = lambda: (m.picture for m in game.replay(actions, seed))  # noqa: E731
        video = DrawnVideo(route.name, pictures, np.arange(len(actions) + 1), source)
        rule, kept = route.rule, route.settings
        longer = Route.from_video(video, route.featurizer, env=usual.env, rule=rule, settings=kept)
    longer = replace(longer, game=inputs.game.description, video_frames=None)
    # The run wanders, so it is a poor one to clone. It stands in only if the search falls short.
    reward = make_reward(inputs.reward, longer)
    left = Budget(budget.rest().minutes, budget.steps and max(1, budget.steps - steps))
    task = FollowTask(inputs.game, reward, left, seed, workers=workers, is_for_a_route=True)
    tidy = demonstrate(explore, task)
    if tidy.stopped != "finished":
        tidy = demonstrate(lambda _: Demonstration(actions, seed, steps=tidy.steps), task)
    assert tidy.route is not None
    tidy.route.source["scouting"]["game_steps"] += searched.get("game_steps", 0)
    return with_minutes(tidy.route, budget, route)
