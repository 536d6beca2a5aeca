"""`imitate --explore`: a route made longer by what a search finds past its end."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from playalong.core.budget import Budget
from playalong.core.errors import InputError
from playalong.core.progress import say
from playalong.datasets.registration.register import DrawnVideo
from playalong.demos.demonstration import Demonstration
from playalong.followers.beyond import BeyondSettings, Explored, go_beyond
from playalong.followers.completion import demonstrate
from playalong.followers.explore.follower import explore
from playalong.followers.follower import FollowTask
from playalong.games.adapter import Game
from playalong.games.probing import idle_action
from playalong.routes.route import Route
from playalong.routes.source import Extension
from playalong.workflows.given import Planned
from playalong.workflows.inputs import Inputs
from playalong.workflows.route import with_minutes

_FINDING_SHARE = 0.75  # the rest is for a tidier run along the new route


def require_explorable(game: Game) -> None:
    if not game.has_snapshots:
        raise InputError(f"{game.name}: --explore needs a game with snapshots")


def extended(
    planned: Planned,
    inputs: Inputs,
    budget: Budget,
    workers: int | None,
    begun: Explored = Explored(),
    save: Callable[[Explored], None] = lambda _: None,
) -> Planned:
    """Planned afresh from the best run's own pictures. If none scores more, the route is kept.

    `save` is called after each round of exploring, with what comes back as `begun`.
    """
    finding = budget.part(_FINDING_SHARE, 0)
    for each in (budget, finding):
        each.charge(60 * begun.minutes)
    (route, found), settings = planned, inputs.changes.to("beyond", BeyondSettings())
    earlier = found or Demonstration([], inputs.seed)
    seed, run = earlier.seed, list(earlier.actions)
    run = run if earlier.is_finer else run[: len(earlier.cursors or ())]
    with inputs.game(exact=True) as game:
        before = sum(each.reward for each in replace(earlier, actions=run).replay(game, None))
    begun = begun if begun.rounds else Explored(run, is_finer=earlier.is_finer)
    best = go_beyond(route, inputs.game, begun, seed, finding, workers, save)
    steps = best.steps
    beyond = Extension(before, max(before, best.score), steps, asdict(settings))
    if best.score <= before:
        say("Exploring found no higher score, so the route is the video's")
        noted = replace(route, source=replace(route.source, beyond=beyond))
        return with_minutes(Planned(noted, found), budget, route)
    with inputs.game(exact=True) as game, inputs.game() as usual:
        settling = settings.settling_steps * (game.frameskip if best.is_finer else 1)
        actions = best.actions + [idle_action(game)] * settling
        wandering = Demonstration(actions, seed, is_finer=best.is_finer)
        pictures = lambda: (each.picture for each in wandering.replay(game))  # noqa: E731
        frames = np.arange(len(wandering.by_step(actions, game)) + 1)
        video = DrawnVideo(route.name, pictures, frames, {"beyond": asdict(beyond)})
        rule, kept = route.rule, route.settings
        longer = Route.from_video(video, route.featurizer, env=usual.env, rule=rule, settings=kept)
    longer = replace(longer, game=inputs.game.description, video_frames=None)
    # The run wanders, so it is a poor one to copy. It stands in if the search falls short, as a
    # search in whole steps would where the demonstration acts between them.
    reward = inputs.reward_for(longer)
    left = Budget(budget.rest().minutes, budget.steps and max(1, budget.steps - steps))
    task = FollowTask(inputs.game, reward, left, seed, workers=workers, is_for_a_route=True)
    task = replace(task, changes=inputs.changes)
    tidy = demonstrate((lambda _: wandering) if best.is_finer else explore, task)
    if tidy.stopped != "finished":
        tidy = demonstrate(lambda _: replace(wandering, steps=tidy.steps), task)
    assert tidy.route is not None
    return with_minutes(
        Planned(tidy.route, replace(tidy, steps=tidy.steps + earlier.steps)), budget, route
    )
