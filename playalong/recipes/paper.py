"""The `paper` recipe: Aytar et al. (2018), "Playing hard exploration games by watching YouTube".

It is a baseline, with none of this project's changes, and it needs millions of steps.

1. Videos. Each is aligned with the game's screen by scaling and shifting. Its colours stay.
2. Featurizer. The paper's encoder takes four 128x128 frames, cropped at random from 140x140. It
   learns to classify the time between two such stacks (TDC) and, if the videos have sound, between
   a stack and a snippet of that (CMC). It never sees the game. The VAE or the forward model may be
   named in its place, and then has no focus.
3. Route. The first video gives a checkpoint every 16 frames. The others only train the featurizer.
4. Reward. A frame earns 0.5 if the cosine between its centred embedding and that of one of the next
   two checkpoints exceeds 0.5.
5. Training. A convolutional policy takes the last four frames, and those two cosines. Every episode
   is a whole game from the true start, and a death costs nothing. There is no search or cloning.

The paper's learner is IMPALA with 100 actors. Here it is PPO, with DQN's network.
"""

from dataclasses import replace
from typing import Any

from playalong.agents.settings import AgentSettings
from playalong.agents.tuning import UNAIDED_PLAY, AgentTuning
from playalong.featurizers.base import Featurizer
from playalong.featurizers.loading import FeaturizerSource, as_featurizer
from playalong.featurizers.tdc import TDCTuning
from playalong.featurizers.training.settings import CROPS_ALONE
from playalong.games.adapter import Game
from playalong.recipes.recipe import Recipe
from playalong.routes.route import Route
from playalong.routes.rule import Rule

_ENCODER = {"encoder": "paper", "play_steps": 0}
_PUBLISHED: dict[Any, dict[str, Any]] = {
    "tdc": _ENCODER,
    "cmc": _ENCODER,
    "vae": {"focus": False},
    "forward": {"focus": False},
}


class PaperRecipe(Recipe):
    name = "paper"
    rule = Rule.paper()
    changes = {"route.registration.recolours": False}  # noqa: RUF012
    obeys_audit = False  # a baseline's faults are part of its result

    def featurizer(self, game: Game) -> None:
        """`untrained` chooses, since that depends on the videos' sound."""

    def untrained(self, method: FeaturizerSource | None, has_sound: bool) -> Featurizer:
        """A new featurizer, of any `method` that the user named."""
        method = method or ("cmc" if has_sound else "tdc")
        made = as_featurizer(method, **_PUBLISHED.get(method, {}))
        if method in _PUBLISHED:
            made.tuning = replace(made.tuning, augmentation=CROPS_ALONE)
        if isinstance(made.tuning, TDCTuning) and method in _PUBLISHED:
            made.tuning = replace(made.tuning, embeds_in_bfloat16=True)
        return made

    def settings(self, game: Game, flags: AgentSettings, route: Route) -> AgentSettings:
        # The usual settings of PPO on Atari, which the paper has no need to give.
        usual = {"learning_rate": 2.5e-4, "gamma": 0.99, "gae_lambda": 0.95, "entropy": 0.01}
        return replace(flags.with_defaults(death_penalty=0.0, **usual), true_start_only=True)

    def tuning(self, usual: AgentTuning) -> AgentTuning:
        return replace(
            usual,
            observation=replace(usual.observation, whole_frames=4),
            curriculum=replace(usual.curriculum, ends_early=False),
            play=UNAIDED_PLAY,
        )
