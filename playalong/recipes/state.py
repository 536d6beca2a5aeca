"""The `state` recipe: read the video as the env's own states, and learn without rendering.

It is for robots and other control tasks, whose observation is a vector of numbers.

1. Featurizer (`state`). The simulator draws its own play, which labels each frame with its state.
   A network learns from those frames to read the video. Each round then sets the simulator near
   what was read, and draws more. That also gives the camera, the dimensions that the picture
   shows, and the frames to distrust. A Kalman filter on the simulator's physics gives the pace.
2. Reward (`states`). Each step is rewarded for being near some state of the video, and more so for
   a later one. The dimensions that tell the video from random play, such as a forward speed or a
   drawer's position, are rewarded by themselves too. Where resets move objects or goals, states are
   compared relative to them.
3. Training. PPO takes the observation, and nothing is rendered. Most episodes start at one of the
   video's states. Each action is repeated for a few steps.

If the env's state cannot be set, every episode starts at a reset. Training then stops twice, so
that the network can learn from the agent's own episodes, and read the video again.
"""

from dataclasses import replace
from typing import Any

from playalong.agents.settings import AgentSettings
from playalong.agents.tuning import UNAIDED_PLAY, AgentTuning
from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.games.adapter import Game
from playalong.recipes.recipe import Recipe
from playalong.routes.route import Route


class StateRecipe(Recipe):
    name = "state"
    trains_on_demonstrations = False
    route_share = 0.45

    def featurizer(self, game: Game) -> str:
        return StateFeaturizer.method

    def rereadings(self, game: Game) -> tuple[float, ...]:
        return () if game.can_set_state else (0.25, 0.35)

    def settings(self, game: Game, flags: AgentSettings, route: Route) -> AgentSettings:
        wanted: dict[str, Any] = {
            "observe": "state" if game.has_state else "pictures",
            # A longer horizon, since a fall is set up a second before it happens.
            "gamma": 0.985,
            "gae_lambda": 0.95,
        }
        if route.reader is None or flags.observe == "pictures" or flags.algorithm != "ppo":
            # More learning from each step, where that must be rendered.
            wanted |= {"epochs": 32 if flags.algorithm == "sac" else 10, "batch_size": 128}
            wanted["steps_per_update"] = min(16, flags.chosen.steps_per_update)
        else:
            # A rollout lasts about 4,096 of the env's own steps, which take most of the time.
            wanted |= {"steps_per_update": 128 // route.hold, "epochs": 10}
            wanted["batch_size"] = max(256, 512 // route.hold)
            wanted["entropy"] = 0.0 if game.is_continuous else None
        return flags.with_defaults(**wanted)

    def tuning(self, usual: AgentTuning) -> AgentTuning:
        # An agent can do the task without passing the video's checkpoints. So a missed checkpoint
        # is no failure in training, and no sign that the agent is stuck when it plays.
        curriculum = replace(usual.curriculum, must_follow_route=False)
        return replace(usual, curriculum=curriculum, play=UNAIDED_PLAY)
