"""`--recipe auto`: choosing a recipe by playing the game a little."""

from typing import NamedTuple

from playalong.core.errors import wrong_kind
from playalong.featurizers.loading import FeaturizerSource, featurizer_class
from playalong.games.adapter import Game
from playalong.games.probing import has_momentum, scrolls_when_played
from playalong.recipes.game import GameRecipe
from playalong.recipes.paper import PaperRecipe
from playalong.recipes.pixels import PixelsRecipe
from playalong.recipes.recipe import Recipe
from playalong.recipes.state import StateRecipe

AUTO = "auto"
GAME, STATE, PIXELS = GameRecipe(), StateRecipe(), PixelsRecipe()
RECIPES = {recipe.name: recipe for recipe in (PaperRecipe(), GAME, STATE, PIXELS)}


class Choice(NamedTuple):
    recipe: Recipe
    reason: str


def require_recipe(name: str) -> None:
    if name not in (AUTO, *RECIPES):
        raise wrong_kind("recipe", f"one of {', '.join([AUTO, *RECIPES])}", name)


def choose_recipe(name: str, game: Game, featurizer: FeaturizerSource | None) -> Choice:
    """The recipe of this name or, for `auto`, the one that suits the game and any featurizer."""
    if name != AUTO:
        return Choice(RECIPES[name], "it was asked for")
    if embeds_speed(featurizer):
        return Choice(STATE, "the featurizer embeds speed")
    if featurizer is None and has_momentum(game):
        return Choice(STATE, "the env has a state vector, and its actions have lasting effects")
    if game.has_snapshots:
        return Choice(GAME, "the game has snapshots")
    if featurizer is not None or scrolls_when_played(game):
        return Choice(PIXELS, "the game has no snapshots")
    return Choice(GAME, "the screen does not scroll, so an avatar may be found")


def embeds_speed(featurizer: FeaturizerSource | None) -> bool:
    return getattr(featurizer_class(featurizer), "sees_motion", False)
