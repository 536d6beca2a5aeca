"""The `game` recipe: recover the demonstration, and then keep time with it.

It is for games in which the player steers an avatar, and the emulator has snapshots.

1. Featurizer (`control`). From one state, different actions are played. The pixels that then
   differ are the avatar, and those labels train a detector. A frame's embedding is the avatar's
   position.
2. Demonstration. The `auto` follower searches, from snapshots, for actions whose replay shows
   what the video shows. It does not read the game's score.
3. Route. A checkpoint is placed along the replay each time the avatar has moved about its own
   size. If the search recovers too little, the checkpoints come from the video instead.
4. Timetable. The demonstration is replayed, to record where the avatar is at each frame. Each
   room is filmed while the avatar stands still, to find its hazards' period and where to wait.
5. Training. PPO pays for being where the demonstration is at the same frame. The policy sees the
   demonstration's next positions and actions, and begins by copying those actions. Most episodes
   start from a snapshot just before a place that it fails. After a death or a slip, it waits until
   the picture shows the phase that the demonstration met.
6. Rehearsal. Without sticky actions, the agent then finds a run from each start, and memorises it.

Keeping time needs a world that repeats. Where enemies move at random, as in Zelda, steps 4 to 6
give way to a reward of 1 for each checkpoint, and a policy that sees small views around the avatar.
That policy first clones the demonstration. Without snapshots there is no search, and it learns
from the video's checkpoints alone. The game's own reward is never used.
"""

from dataclasses import replace
from itertools import islice

from playalong.agents.settings import AgentSettings
from playalong.demos.demonstration import Demonstration
from playalong.followers.auto import auto
from playalong.followers.follower import Follower
from playalong.games.adapter import Game
from playalong.games.probing import has_momentum
from playalong.recipes.recipe import Recipe
from playalong.routes.route import Route

_COMPARED_STEPS, _OTHER_SEEDS = 400, 2


def _repeats(game: Game, found: Demonstration) -> bool:
    """Whether the demonstration shows the same pictures from other seeds as from its own."""

    def film(seed: int) -> list[int]:
        time_steps = islice(replace(found, seed=seed).replay(game), _COMPARED_STEPS)
        return [hash(time_step.picture.tobytes()) for time_step in time_steps]

    own = film(found.seed)
    return all(film(found.seed + 1 + other) == own for other in range(_OTHER_SEEDS))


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
        if found is None or found.reached < len(route) - route.rule.look_ahead or route.branches:
            return False
        is_allowed = flags.cloning and not flags.true_start_only and flags.observe != "state"
        is_possible = game.has_snapshots and not game.is_continuous and route.avatar is not None
        takes_chances = flags.algorithm in ("ppo", "a2c")
        return is_allowed and is_possible and takes_chances and _repeats(game, found)

    def timed_settings(self, flags: AgentSettings) -> AgentSettings:
        # The network is small, so larger batches save more time. It has no entropy bonus, since it
        # begins near a good policy, and one stray action can cost a life.
        # A missed event shows some fifteen steps after the jump that missed it.
        credit = {"gamma": 0.96, "gae_lambda": 0.94, "learning_rate": 1.5e-3}
        return flags.with_defaults(envs=64, batch_size=1024, entropy=0.0, **credit)
