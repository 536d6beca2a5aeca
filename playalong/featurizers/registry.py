"""Featurizers by name: ours, and those of installed plug-ins."""

from playalong.core.plugins import Registry

_BUILT_IN = {
    "control": "avatar.control:ControlFeaturizer",
    "scenery": "scenery:SceneryFeaturizer",
    "state": "state.featurizer:StateFeaturizer",
    "moments": "motion.moments:MomentsFeaturizer",
    "tdc": "tdc:TDCFeaturizer",
    "cmc": "cmc:CMCFeaturizer",
    "vae": "vae:VAEFeaturizer",
    "forward": "forward_model:ForwardModelFeaturizer",
    "tcc": "tcc:TCCFeaturizer",
    "tcn": "tcn:TCNFeaturizer",
    "pixels": "baselines:PixelFeaturizer",
    "random": "baselines:RandomFeaturizer",
    "noise": "baselines:NoiseFeaturizer",
    "dinov2": "dinov2:DinoV2Featurizer",
    "resnet50": "resnet50:ResNet50Featurizer",
    "xirl": "xirl:XirlFeaturizer",
    "timerewarder": "timerewarder:TimeRewarderFeaturizer",
}
FEATURIZERS = Registry(
    "featurizer", {name: f"playalong.featurizers.{home}" for name, home in _BUILT_IN.items()}
)
