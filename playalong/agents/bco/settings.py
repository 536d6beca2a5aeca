"""The tuned numbers of behavioural cloning from observation, which `--set bco.NAME` changes."""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class BcoSettings(Settings):
    actions_a_second: float = 12.5
    """A continuous action is repeated for about this rate. One step's effect seldom shows."""
    games: int = 4
    """For each process that plays."""
    round_steps: int = 32
    """Steps that each game plays between two rounds of training."""
    updates: int = 24
    """Gradient steps a round, for the inverse model and for the policy."""
    batch_size: int = 64
    learning_rate: float = 1e-3
    remembered: int = 60_000
    """Steps of own play, at 7 kB each."""
    random_share: float = 0.1
    """The first fraction of the budget, in which play is random."""
    noise: float = 0.5
    """The most by which a later episode strays from the policy: the deviation of a continuous
    action in halves of its range, or the chance of a random discrete one."""
    level_noise: float = 2
    """Grey levels added to the inverse model's frames, since a video is compressed."""
