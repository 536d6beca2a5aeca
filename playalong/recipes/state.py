"""The `state` recipe: control tasks, where speed matters and every reset starts somewhere else.

1. Featurizer. `moments` finds the flat-coloured objects that move, and embeds their positions,
   orientations and velocities. The video's pace, in steps a frame, is measured first.
2. Reward. `path` gives each step minus the fraction of the video that remains after its nearest
   frame, and minus the distance to that frame. So it rewards progress from any start.
3. Training. The policy takes the environment's state vector, while the reward sees only frames.
   Each action is repeated for the steps over which velocity is measured, and only the last of
   those is rendered. Episodes start at a reset, and last a little longer than the video.

There is no search, cloning or snapshot start: actions that work from one start fail from another.
"""

from dataclasses import replace
from typing import Any

from playalong.agents.settings import AgentSettings
from playalong.agents.tuning import UNAIDED_PLAY, AgentTuning
from playalong.featurizers.motion.moments import MomentsFeaturizer
from playalong.games.adapter import Game
from playalong.recipes.recipe import Recipe
from playalong.rewards.path import PathReward


class StateRecipe(Recipe):
    name = "state"
    reward = PathReward
    trains_on_demonstrations = False

    def featurizer(self, game: Game) -> str:
        return MomentsFeaturizer.method

    def settings(self, game: Game, flags: AgentSettings) -> AgentSettings:
        usual = AgentSettings(algorithm=flags.algorithm)
        wanted: dict[str, Any] = {
            "observe": "state" if game.has_state else "pictures",
            # A longer horizon, since a crash is set up seconds before it happens.
            "gamma": 0.99,
            "gae_lambda": 0.95,
            # More learning from each step, since rendering it costs far more than an update.
            "epochs": 32 if flags.algorithm == "sac" else 10,
            "batch_size": 128,
            "steps_per_update": min(16, usual.steps_per_update or 1),
        }
        left_alone = [name for name in wanted if getattr(flags, name) == getattr(usual, name)]
        return replace(flags, **{name: wanted[name] for name in left_alone})

    def tuning(self, usual: AgentTuning) -> AgentTuning:
        # An agent can do the task without passing the video's checkpoints. So a missed checkpoint
        # is no failure in training, and no sign that the agent is stuck when it plays.
        curriculum = replace(usual.curriculum, must_follow_route=False)
        return replace(usual, curriculum=curriculum, play=UNAIDED_PLAY)
