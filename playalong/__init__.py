"""Turn a gameplay video, with no actions or rewards in it, into a reward for an agent."""

from importlib import import_module
from typing import Any

from playalong.envs.registration import register_envs

__version__ = "0.1.0"

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "InputError": "core.errors",
    "Clip": "datasets.video.clip",
    "generate_dataset": "datasets.dataset",
    "Featurizer": "featurizers.base",
    "ControlFeaturizer": "featurizers.avatar.control",
    "SceneryFeaturizer": "featurizers.scenery",
    "MomentsFeaturizer": "featurizers.motion.moments",
    "TDCFeaturizer": "featurizers.tdc",
    "CMCFeaturizer": "featurizers.cmc",
    "VAEFeaturizer": "featurizers.vae",
    "ForwardModelFeaturizer": "featurizers.forward_model",
    "TCCFeaturizer": "featurizers.tcc",
    "TCNFeaturizer": "featurizers.tcn",
    "ModuleFeaturizer": "featurizers.module",
    "FunctionFeaturizer": "featurizers.function",
    "visualize_embeddings": "visualize.embeddings",
    "load_featurizer": "featurizers.loading",
    "Route": "routes.route",
    "Rule": "routes.rule",
    "make_game": "games.names",
    "ImitationWrapper": "envs.wrapper",
    "VectorImitationWrapper": "envs.vector_wrapper",
    "VecImitationWrapper": "envs.sb3_wrapper",
    "GoalWrapper": "envs.goals",
    # The other three seams.
    "Game": "games.adapter",
    "Controls": "games.controls",
    "AvatarFinder": "featurizers.avatar.protocol",
    "Reward": "rewards.base",
    "CheckpointReward": "rewards.checkpoints",
    "PathReward": "rewards.path",
    "Progress": "routes.progress",
    "FollowTask": "search.follower",
    "Demonstration": "search.demonstration",
    # The commands.
    "imitate": "workflows.imitate",
    "follow": "workflows.follow",
    "follow_all": "workflows.follow_all",
    "export": "workflows.export",
    "audit": "workflows.audit",
    "rollout": "workflows.rollout",
    "distil": "workflows.distil",
    "load_agent": "workflows.rollout",
    "sweep": "workflows.sweep",
    "record": "workflows.record",
    "train": "workflows.train",
    "evaluate": "workflows.evaluate",
    "AgentSettings": "agents.settings",
    # For a training loop of your own.
    "make_agent": "agents.stock",
    "AgentObservations": "agents.vector_env",
    "ImitationLogger": "agents.logger",
    # Rewards to compare with.
    "OrcaReward": "rewards.orca",
    "TransportReward": "rewards.transport",
    "ProgressReward": "rewards.time_progress",
    "GoalReward": "rewards.goal",
    "GaifoReward": "rewards.gaifo",
    "CuriosityReward": "rewards.curiosity",
    # What the notebooks use.
    "demo_actions": "workflows.demo",
    "register_video": "datasets.registration.register",
    "NoiseFeaturizer": "featurizers.baselines",
    "PixelFeaturizer": "featurizers.baselines",
    "plot_alignment": "visualize.alignment",
    "plot_neighbours": "visualize.strips",
    "plot_reconstructions": "visualize.strips",
    "plot_featurizer_saliency": "visualize.saliency",
    "plot_saliency": "visualize.saliency",
    "saliency": "visualize.saliency",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'playalong' has no attribute {name!r}")
    return getattr(import_module(f"playalong.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


register_envs()
