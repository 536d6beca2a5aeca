"""A few settings of each published reward, in short Zelda runs on a seed that the tables lack.

python benchmarks/reward_tuning.py [--only NAME ...]
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import rewards
import tyro
from harness import ROOT, Row, measure, table, wanted

import playalong as pa
from playalong.agents.learning import LeaderCallback
from playalong.agents.settings import AgentSettings
from playalong.agents.training import Training
from playalong.core.budget import Budget
from playalong.core.workers import one_thread
from playalong.games.maker import GameMaker

STEPS, SEED, JUDGED_EPISODES = 50_000, 50, 64
TRIED = {
    pa.OrcaReward: [{"sharpness": 1, "scale": s} for s in (1, 4)] + [{"sharpness": 4, "scale": 4}],
    pa.TransportReward: [{"band": b, "scale": s} for b, s in ((0.12, 0.3), (0.12, 1), (0.4, 1))],
    pa.ProgressReward: [{"usual_gap": g, "scale": s} for g, s in ((0.1, 1), (0.1, 3), (0.03, 3))],
    pa.GoalReward: [{"scale": scale} for scale in (0.1, 0.3, 1)],
    pa.GaifoReward: [{"updates": u, "scale": s} for u, s in ((2, 0.1), (2, 0.4), (8, 0.4))],
    pa.CuriosityReward: [{"scale": scale} for scale in (0.03, 0.1, 0.3)],
}


@dataclass
class Options(rewards.Options):
    results: Path = ROOT / "benchmarks" / "results" / "reward_tuning.json"


def trial(options: Options, kind: type[pa.Reward], settings: dict[str, float]) -> Row:
    """Judged by the last training episodes, which all begin at the true start."""
    reward = kind(pa.Route.load(rewards.route_for(options, "zelda")), **settings)
    training = Training(GameMaker("zelda"), reward, AgentSettings(reward_only=True), seed=SEED)
    leader = LeaderCallback(training, training.learner(), [], Budget(steps=STEPS), [])
    with one_thread():
        leader.train()
    last = list(leader.latest)[-JUDGED_EPISODES:]
    names = ("won", "score", "checkpoint")
    return {name: float(np.mean([getattr(each, name) for each in last])) for name in names}


def main(options: Options) -> None:
    cases = {
        f"{kind.__name__} {settings}": partial(trial, options, kind, settings)
        for kind, tried in TRIED.items()
        for settings in tried
    }
    rows = measure(options.results, wanted(cases, options.only), jobs=1)
    table(rows, ("won", "score", "checkpoint"))


if __name__ == "__main__":
    main(tyro.cli(Options))
