"""The names of Atari's kinds of randomness. The command line reads them without loading a game."""

from typing import Literal

Protocol = Literal["sticky", "noop"]
