"""`--set PATH=VALUE`: checking changes to tuned settings before any work is done."""

from playalong.agents.bco.settings import BcoSettings
from playalong.agents.tuning import AgentTuning
from playalong.core.errors import InputError
from playalong.core.settings import Changes, ChangesSource, changed, parsed_changes
from playalong.featurizers.avatar.control import ControlFeaturizer
from playalong.featurizers.loading import FeaturizerSource, code_of, featurizer_class, needs_fitting
from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.followers.auto import AutoSettings
from playalong.followers.beyond import BeyondSettings
from playalong.followers.explore.settings import SearchSettings
from playalong.followers.render.settings import RenderSettings
from playalong.followers.track import TrackSettings
from playalong.games.maker import GameMaker
from playalong.games.probing import has_momentum
from playalong.rewards.audit import AuditSettings
from playalong.rewards.registry import RewardSource, reward_code
from playalong.routes.settings import RouteSettings

GROUPS = {
    "route": RouteSettings(),
    "auto": AutoSettings(),
    "explore": SearchSettings(),
    "render": RenderSettings(),
    "track": TrackSettings(),
    "beyond": BeyondSettings(),
    "audit": AuditSettings(),
    "agent": AgentTuning(),
    "bco": BcoSettings(),
}


def checked_changes(
    given: ChangesSource,
    featurizer: FeaturizerSource | None,
    reward: RewardSource | None,
    game: GameMaker,
) -> Changes:
    """Raises InputError for a path that names no setting, or a value of the wrong type."""
    changes = parsed_changes(given)
    if changes.of("featurizer") and not needs_fitting(featurizer):
        raise InputError("--set: this featurizer is already made, so its settings cannot change")
    if featurizer is None and (changes.of("featurizer") or changes.of("reward")):
        with game() as made:
            featurizer = StateFeaturizer if has_momentum(made) else ControlFeaturizer
    usual_reward = getattr(featurizer_class(featurizer), "usual_reward", None)
    own = {
        "featurizer": getattr(code_of(featurizer), "tuning", None),
        "reward": getattr(reward_code(reward or usual_reward), "settings", None),
    }
    for group in {path.partition(".")[0] for path in changes.values}:
        if group not in GROUPS | own:
            raise InputError(
                f"--set: there is no {group}; the groups are {', '.join(GROUPS | own)}"
            )
        changed((GROUPS | own)[group], changes.of(group), group)
    return changes
