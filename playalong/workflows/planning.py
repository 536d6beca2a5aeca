"""Applying a recipe to the inputs, up to the point where training can begin."""

from dataclasses import replace

from playalong.agents.settings import AgentSettings
from playalong.core.budget import Budget
from playalong.core.settings import Changes
from playalong.featurizers.cmc import is_audible
from playalong.featurizers.loading import needs_fitting
from playalong.recipes.choice import AUTO, STATE, Choice, choose_recipe, embeds_speed
from playalong.recipes.paper import PaperRecipe
from playalong.routes.settings import RouteSettings
from playalong.workflows.given import Planned
from playalong.workflows.inputs import Inputs
from playalong.workflows.route import make_route
from playalong.workflows.viewings import open_videos

_FITTING_SHARE = 0.9
_AGENT_STEPS_A_BATCH = 200  # so that the featurizer gets about a third of the time


def _with_featurizer_fitted_apart(
    inputs: Inputs, recipe: PaperRecipe, budget: Budget, agent_steps: int | None
) -> Inputs:
    """The featurizer learns from all the videos and their sound. Only the first is followed."""
    if not needs_fitting(inputs.featurizer):
        return replace(inputs, more_videos=())
    size = recipe.untrained(inputs.featurizer, has_sound=False).frame_format
    registration = inputs.changes.to("route", RouteSettings()).registration
    with inputs.game() as game:
        clips = [one.clip for one in inputs.each()]
        opened = open_videos(clips, size, game.env, None, registration)
    videos = [viewing.video for viewing in opened]
    made = recipe.untrained(inputs.featurizer, all(map(is_audible, videos)))
    made = made.retuned(tuning) if (tuning := inputs.changes.of("featurizer")) else made
    left, steps = budget.rest().minutes, agent_steps and 1 + agent_steps // _AGENT_STEPS_A_BATCH
    minutes = left and _FITTING_SHARE * left
    made.fit(videos, steps, minutes=minutes, seed=inputs.seed, device=inputs.device)
    changes = {k: v for k, v in inputs.changes.values.items() if not k.startswith("featurizer.")}
    return replace(inputs, featurizer=made, more_videos=(), changes=Changes(changes))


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
    changes = Changes(recipe.changes | inputs.changes.values)
    inputs = replace(inputs, rule=inputs.rule or recipe.rule, changes=changes)
    if isinstance(recipe, PaperRecipe) and all(one.clip for one in inputs.each()):
        inputs = _with_featurizer_fitted_apart(inputs, recipe, budget, whole.steps)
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
