"""The baseline: the same PPO, network and view, paid by the game alone and told no route.

    python benchmarks/game_reward.py VIDEO MINUTES EPISODES SEED

The video serves only to fit the avatar detector that centres the agent's view.
"""

import json
import sys
from collections.abc import Sequence

import numpy as np

from playalong import Route, make_game
from playalong.agents.arena import Arena
from playalong.agents.evaluation import play_episodes
from playalong.agents.learning import Supervisor
from playalong.agents.models import make_model
from playalong.agents.settings import AgentSettings
from playalong.budget import Budget

LONGEST_EPISODE = 1000


class GameRewardArena(Arena):
    def __init__(self, route: Route, count: int, seed: int) -> None:
        super().__init__([make_game("montezuma") for _ in range(count)], route, 0, seed)

    def observe(self, indices: Sequence[int]) -> dict[str, np.ndarray]:
        seen = super().observe(indices)
        seen["checkpoint"][:] = 0
        seen["hints"][:, 2 : -int(self.action_space.n)] = 0  # all but velocity and last action
        return seen

    def play(self, indices: Sequence[int], actions: Sequence[int]) -> np.ndarray:
        before = [self.episodes[index].score for index in indices]
        super().play(indices, actions)
        return np.sign(np.subtract([self.episodes[index].score for index in indices], before))

    def early_ending(self, index: int) -> str:
        return "time limit" if self.episodes[index].steps >= LONGEST_EPISODE else ""


def main(video: str, minutes: float, episodes: int, seed: int) -> None:
    budget, settings = Budget(minutes), AgentSettings()
    route = Route.from_video(video, env=make_game("montezuma"), seed=seed)
    arena = GameRewardArena(route, settings.envs, 1009 * seed)
    model = make_model(arena, settings, seed)
    Supervisor(settings, budget, [], len(route), save=lambda: None).train(model)
    scores = [episode.score for episode in play_episodes(model, arena, episodes, 100 + seed)]
    steps = {"agent_steps": model.num_timesteps}
    print(
        json.dumps(
            {**steps, "featurizer_game_steps": route.featurizer.game_steps, "scores": scores}
        )
    )


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
