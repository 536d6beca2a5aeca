"""The `state` recipe: control tasks, where speed matters and every reset starts somewhere else.

1. Featurizer. `moments` finds the flat-coloured objects that move, and embeds their positions,
   orientations and velocities. The video is first resampled to one frame for each step of the env.
2. Reward (`path`). The video's embeddings form a path. Each step's reward is -(r + d), where r is
   the fraction of the path that remains after its nearest points, and d is the distance to those.
   It is -4 when an object is out of sight. So progress is rewarded from any start.
3. Training. The policy takes the env's state vector, if it has one, while the reward sees only
   frames. Each action is repeated for the steps over which velocity is measured, and only the last
   of those is rendered. An episode starts at a reset, and has 60 more actions than the video has
   frames, unless the env ends it.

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
        # A flag at its default value is taken not to have been given.
        left_alone = [name for name in wanted if getattr(flags, name) == getattr(usual, name)]
        return replace(flags, **{name: wanted[name] for name in left_alone})

    def tuning(self, usual: AgentTuning) -> AgentTuning:
        # An agent can do the task without passing the video's checkpoints. So a missed checkpoint
        # is no failure in training, and no sign that the agent is stuck when it plays.
        curriculum = replace(usual.curriculum, must_follow_route=False)
        return replace(usual, curriculum=curriculum, play=UNAIDED_PLAY)
