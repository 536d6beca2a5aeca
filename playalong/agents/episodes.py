"""What is recorded of one episode, in training and in judging."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playalong.envs.endings import GAME_OVER, LIFE_LOST, STALLED, TIME_LIMIT
from playalong.games.adapter import won_in
from playalong.routes.progress import Progress


@dataclass
class Episode:
    """Running totals. `score` is the game's own, whatever the agent is paid."""

    from_start: bool = True
    first_checkpoint: int = 0
    score: float = 0.0
    imitation_return: float = 0.0
    steps: int = 0
    checkpoint: int = 0
    cursor: int = 0  # below `checkpoint` if a lost life has sent it back
    deaths: list[int] = field(default_factory=list)  # the checkpoint missed at each death
    ending: str = ""
    won: bool | None = None  # None if the game does not say
    unpaid: int = 0  # checkpoints whose places it has passed since the last that counted
    frames: tuple[int, int] | None = None  # the first and last with which it kept time
    revisions: tuple[float, ...] = ()  # to its last steps' rewards, all paid on the very last
    survived: bool = False  # its last step won or, if the game does not say, cost no life

    def add_step(self, score: float, pay: float, progress: Progress, info: dict[str, Any]) -> None:
        self.score += score
        self.imitation_return += pay
        self.steps += 1
        self.checkpoint, self.cursor = progress.reached, progress.cursor
        # By Meta-World's convention a `success` at any step counts, and by the others' the last.
        self.won = (self.won and "success" in info) or won_in(info)
        has_lives = bool(progress.lives) and not progress.life_lost
        self.survived = has_lives if self.won is None else self.won
        if progress.died_off_route:
            self.deaths.append(progress.cursor)

    @property
    def has_failed(self) -> bool:
        is_lost = self.ending == GAME_OVER and not self.survived
        return (is_lost or self.ending in (LIFE_LOST, STALLED)) and not self.won

    @property
    def was_cut(self) -> bool:
        return self.ending not in (GAME_OVER, TIME_LIMIT)


def summarise(episodes: Sequence[Episode]) -> dict[str, Any]:
    scores = [episode.score for episode in episodes]
    # A game may say `won` only when it is, and one that never said so must still count.
    has_wins = any(episode.won is not None for episode in episodes)
    return {
        "win_rate": float(np.mean([bool(e.won) for e in episodes])) if has_wins else None,
        "scores": scores,
        "mean_score": float(np.mean(scores)),
        "checkpoints": [episode.checkpoint for episode in episodes],
        "endings": [episode.ending for episode in episodes],
        "lengths": [episode.steps for episode in episodes],
        "cut": sum(episode.was_cut for episode in episodes),
    }
