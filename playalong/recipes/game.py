"""The `game` recipe: recover the demonstration, build the route from it, clone it, and practise.

It is for games in which the player steers an avatar, and the emulator has snapshots.

1. Featurizer. From one snapshot, different actions are played. The pixels that then differ are the
   avatar, and those labels train a detector. A frame's embedding is the avatar's position.
2. Demonstration. The `auto` follower searches, from snapshots, for actions whose replay shows
   what the video shows. It never reads the game's score.
3. Route. Checkpoints are placed along the replay wherever the avatar has moved on. An event, such
   as a key that vanishes, is a checkpoint that cannot be skipped. If the search recovers too
   little, the checkpoints come from the video instead, and the search only corrects them.
4. Reward. Each checkpoint is rewarded once, in order.
5. Training. PPO first clones the demonstration, and goes on cloning it wherever the agent mostly
   fails. Most episodes start from a snapshot just before such a place. An episode ends at a death
   that the video does not have, or when no checkpoint has been reached for a while.

The policy sees small views around the avatar, and where the next checkpoints are. The game's own
reward is never used. Without snapshots, steps 2 and 5 reduce to PPO on the video's checkpoints.
"""

from playalong.followers.auto import auto
from playalong.followers.follower import Follower
from playalong.games.adapter import Game
from playalong.games.probing import has_momentum
from playalong.recipes.recipe import Recipe
from playalong.rewards.checkpoints import CheckpointReward


class GameRecipe(Recipe):
    name = "game"
    reward = CheckpointReward

    def featurizer(self, game: Game) -> str | None:
        # The default is the avatar detector, and it gives way to `scenery` if it finds no avatar.
        # With momentum the default would be `moments`, which does not place an avatar.
        return "control" if has_momentum(game) else None

    def follower(self) -> Follower:
        return auto
