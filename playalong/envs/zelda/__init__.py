"""An independent implementation of GVGAI's Zelda, with its own art and levels."""

from playalong.envs.zelda.generator import generate_level

__all__ = ["generate_level"]
