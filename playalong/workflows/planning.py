"""Applying a recipe to the inputs, up to the point where training can begin."""

from dataclasses import replace

from playalong.agents.settings import AgentSettings
from playalong.core.budget import Budget
from playalong.recipes.choice import AUTO, STATE, Choice, choose_recipe, embeds_speed
from playalong.workflows.given import Planned
from playalong.workflows.inputs import Inputs
from playalong.workflows.route import make_route


def plan_for_training(
    inputs: Inputs, whole: Budget, settings: AgentSettings, name: str = AUTO
) -> tuple[Choice, Planned]:
    """The recipe, and the route and demonstration that it makes from the inputs."""
    has_videos = all(one.clip or one.bare_demonstration for one in inputs.each())
    with inputs.game() as game:
        recipe = (choice := choose_recipe(name, game, inputs.featurizer)).recipe
        if inputs.featurizer is None and has_videos:
            inputs = replace(inputs, featurizer=recipe.featurizer(game))
    minutes = whole.minutes and recipe.route_share * whole.minutes
    budget = Budget(minutes, whole.steps and 1 + whole.steps // 4)
    search = recipe.trains_on_demonstrations and inputs.offers_demonstration
    if not search and (follower := recipe.follower()) is not None:
        inputs, search = replace(inputs, follower=follower), True
    planned = make_route(
        inputs,
        budget,
        settings.workers,
        search=search and not settings.reward_only,
        may_overrun=True,
    )
    # A saved route brings its own featurizer, and one that finds nothing gives way to another.
    if embeds_speed(featurizer := planned.route.featurizer) != (recipe is STATE):
        with inputs.game() as game:
            choice = choose_recipe(name, game, featurizer)
    return choice, planned
