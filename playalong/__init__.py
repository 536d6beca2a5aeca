"""Turn a video, with no actions or rewards in it, into a reward for an agent."""

import lazy_loader

from playalong.envs.registration import register_envs

__version__ = "0.2.0"

# The names in __init__.pyi are imported on first use, so that a command starts without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_envs()
