"""The checkpoint reward of Aytar et al. (2018)."""

from collections.abc import Sequence

from playalong.rewards.base import Reward
from playalong.routes.progress import Progress


class CheckpointReward(Reward):
    """The rule's bonus, the first time that each checkpoint is reached."""

    def pay(self, episodes: Sequence[Progress]) -> list[float]:
        return [self.route.rule.bonus * progress.earned for progress in episodes]

    def worth(self, checkpoints: int) -> float:
        return self.route.rule.bonus * checkpoints
