"""The tuned numbers of behavioural cloning from observation, which `--set bco.NAME` changes."""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class BcoSettings(Settings):
    actions_a_second: float = 12.5
    """A continuous action is repeated for about this rate. One step's effect seldom shows."""
    games: int = 4
    """Number of games that each process plays at once."""
    round_steps: int = 32
    """Steps that each game plays between two rounds of training."""
    updates: int = 24
    """Gradient steps of the inverse model, for each process's round."""
    policy_updates: int = 6
    """Gradient steps of the policy, for each process's round. Many more overfit a few videos."""
    batch_size: int = 64
    learning_rate: float = 1e-3
    remembered: int = 10_000
    """Number of steps of own play that are kept. The latest are most like the videos."""
    random_share: float = 0.1
    """The first fraction of the budget, in which play is random."""
    noise: float = 0.5
    """The most by which a later episode strays from the policy: the deviation of a continuous
    action in halves of its range, or the chance of a random discrete one."""
    final_noise: float = 0.3
    """The noise falls to this fraction. Jerky actions have less effect than steady ones, so a model
    that knew only those would overstate the videos' actions."""
    level_noise: float = 2
    """Grey levels added to the inverse model's frames, since a video is compressed."""
