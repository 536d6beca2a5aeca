"""The `pixels` recipe: the checkpoint reward alone, for games that cannot be searched.

It needs no snapshots and no avatar.

1. Featurizer. If the screen scrolls, `scenery` embeds the blurred picture's gradients, which tell
   where the camera is, and needs no training. Otherwise TDC learns an embedding by classifying
   the time between two frames, from the videos and from the product's own random play.
2. Route. A checkpoint is placed wherever the video's embedding has moved on from the last one.
3. Reward. Each checkpoint is rewarded once, in order, when a frame's embedding is close to it.
4. Training. PPO learns from that reward, with every episode starting at the game's own start.

There is no search and no cloning, unless the user gives a demonstration or names a follower. The
policy sees small pictures of the screen, the frame's embedding, and which checkpoint is next.
"""

from dataclasses import replace

from playalong.agents.settings import AgentSettings
from playalong.featurizers.scenery import SceneryFeaturizer
from playalong.featurizers.tdc import TDCFeaturizer
from playalong.games.adapter import Game
from playalong.games.probing import scrolls_when_played
from playalong.recipes.recipe import Recipe
from playalong.rewards.checkpoints import CheckpointReward


class PixelsRecipe(Recipe):
    name = "pixels"
    reward = CheckpointReward

    def featurizer(self, game: Game) -> str:
        return (SceneryFeaturizer if scrolls_when_played(game) else TDCFeaturizer).method

    def settings(self, game: Game, flags: AgentSettings) -> AgentSettings:
        return replace(flags, true_start_only=True)
