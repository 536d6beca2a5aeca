"""The `game` recipe: recover the demonstration, build the route from it, clone it, and practise.

It is for games in which the player steers an avatar, and the emulator has snapshots.

1. Featurizer (`control`). From one state, different actions are played. The pixels that then
   differ are the avatar, and those labels train a detector. A frame's embedding is the avatar's
   position.
2. Demonstration. The `auto` follower searches, from snapshots, for actions whose replay shows
   what the video shows. It does not read the game's score.
3. Route. A checkpoint is placed along the replay each time the avatar has moved about its own
   size. If the search recovers too little, the checkpoints come from the video instead, less
   those that the search had to jump over.
4. Reward. Each checkpoint gives a reward of 1, once, in order. Two in a row may be missed, but
   not an event, such as a key that vanishes.
5. Training. PPO first clones the demonstration, and goes on cloning it wherever over half of the
   tries fail. Most episodes start from a snapshot just before such a place. An episode ends with a
   penalty at a death that the video does not have, or after 60 steps without a checkpoint.

The policy sees small views around the avatar, and where the next checkpoints are. The game's own
reward is not used. Without snapshots, step 1 returns to a state by replaying actions from a seed,
there is no search, and PPO learns from the video's checkpoints alone.
"""

from playalong.agents.settings import AgentSettings
from playalong.demos.demonstration import Demonstration
from playalong.followers.auto import auto
from playalong.followers.follower import Follower
from playalong.games.adapter import Game
from playalong.games.probing import has_momentum
from playalong.recipes.recipe import Recipe
from playalong.routes.route import Route


class GameRecipe(Recipe):
    name = "game"

    def featurizer(self, game: Game) -> str | None:
        # The default is `control`. If that finds no avatar, the picture as a whole is embedded.
        # In a control task the default would be the `state` recipe's, so `control` is named.
        return "control" if has_momentum(game) else None

    def follower(self) -> Follower:
        return auto

    def keeps_time(
        self, game: Game, flags: AgentSettings, route: Route, found: Demonstration | None
    ) -> bool:
        is_whole = found is not None and found.reached >= len(route) - route.rule.look_ahead
        is_allowed = flags.cloning and not flags.true_start_only and flags.observe != "state"
        is_possible = game.has_snapshots and not game.is_continuous and route.avatar is not None
        takes_chances = flags.algorithm in ("ppo", "a2c")
        return is_whole and is_allowed and is_possible and takes_chances and not route.branches

    def timed_settings(self, flags: AgentSettings) -> AgentSettings:
        # The network is small, so larger batches save more time. It explores little, since it
        # begins near a good policy, and one stray action can cost a life.
        return flags.with_defaults(envs=64, batch_size=1024, gamma=0.96, entropy=0.003)
