"""The `pixels` recipe: checkpoints on whole pictures, with no search.

It is for games with no snapshots to search from, or no avatar that the player visibly steers.

1. Featurizer. TDC learns an embedding from the videos, by classifying the time between two frames,
   with contrastive terms. If the game does have snapshots, TDC learns from random play too. In one
   level that scrolls from a fixed start, `scenery` takes its place. That embeds the blurred
   picture's gradients, which tell where the camera is, and needs no training.
2. Route. A checkpoint is placed wherever the video's embedding has become unlike the last one's.
3. Reward. Each checkpoint gives a reward of 1, once, in order, when a frame embeds close to it.
4. Training. PPO learns from that reward. Every episode starts at the game's own start. It ends
   with a penalty at a death that the video does not have, or after 60 steps without a checkpoint.

Nothing is cloned, unless the user gives a demonstration or names a follower to search for one. The
policy sees which checkpoint is next, and small pictures: around the point that the embedding
stands for if there is one, and otherwise of the whole screen, beside the embedding itself.

Where each reset makes a new course, as in CarRacing, no route describes the task. All four steps
then give way to behavioural cloning from observation (`agents/bco/training.py`).
"""

from dataclasses import replace

from playalong.agents.settings import AgentSettings
from playalong.featurizers.scenery import SceneryFeaturizer
from playalong.featurizers.tdc import TDCFeaturizer
from playalong.games.adapter import Game
from playalong.games.probing import has_no_fixed_course, has_one_start, scrolls_when_played
from playalong.recipes.recipe import Recipe
from playalong.routes.route import Route


class PixelsRecipe(Recipe):
    name = "pixels"

    def featurizer(self, game: Game) -> str:
        is_one_level = scrolls_when_played(game) and has_one_start(game)
        return (SceneryFeaturizer if is_one_level else TDCFeaturizer).method

    def clones_videos(self, game: Game) -> bool:
        return has_no_fixed_course(game)

    def settings(self, game: Game, flags: AgentSettings, route: Route) -> AgentSettings:
        return replace(flags, true_start_only=True)
