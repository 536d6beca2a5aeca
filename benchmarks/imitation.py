"""Agents from one video each: `playalong imitate`, then whole games on fresh seeds.

python benchmarks/imitation.py [--only NAME ...]
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from footage import video_for
from harness import ROOT, Row, measure, playalong, python, search_steps, table, wanted

from playalong import make_game

RANDOM_EPISODES = 200
HARDEST_STRETCHES = 3


@dataclass(frozen=True)
class Case:
    video: str  # as `video_for` takes it
    minutes: float
    seed: int = 0
    episodes: int = 50
    flags: tuple[str, ...] = ()

    @property
    def folder(self) -> str:
        return f"{Path(self.video).stem}-{self.minutes:g}-{self.seed}"


CASES = [
    Case("michalnand.gif", 10),
    *(Case(clip, 3) for clip in ("coach.gif", "victorsun.mp4", "kapturowski.gif", "hauf3n.mp4")),
    Case("zelda", 3, episodes=100),
    *(Case(game, 2, episodes=100) for game in ("zelda-maze", "doorkey")),
    Case("coinrun", 1.25, episodes=100),
]
BASELINES = [case for case in CASES if case.video.startswith("zelda")] + [Case("kerkhoff.gif", 6)]


@dataclass
class Options:
    work: Path = ROOT / "runs" / "imitation"
    results: Path = ROOT / "benchmarks" / "results" / "imitation.json"
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def failed(stretch: Row) -> int:
    return stretch["died"] + stretch["stalled"] + stretch["unpaid"]


def imitation(options: Options, case: Case) -> Row:
    run, (video, env) = options.work / case.folder, video_for(case.video)
    command = partial(playalong, log=run.with_suffix(".log"), jobs=1)
    flags = ("--env", env, "--minutes", case.minutes, "--seed", case.seed, "--out", run)
    trained = command("imitate", video, *flags, *case.flags)
    judged = command("rollout", run, "--episodes", case.episodes, "--seed", 100 + case.seed)
    route = trained["route"]
    left_room = np.array(judged["checkpoints"]) > route["first_room"]
    row = {
        "minutes": case.minutes,
        **trained["cost"],
        "agent_steps": trained["steps"],
        "route_minutes": route["source"]["minutes"],
        "checkpoints": route["checkpoints"],
        "featurizer_game_steps": route["featurizer_game_steps"],
        "scouting_game_steps": search_steps(route),
        "beyond": route["source"].get("beyond"),
        "audit_passed": trained["audit"]["passed"],
        "failures": sorted(trained["failures"], key=failed, reverse=True)[:HARDEST_STRETCHES],
        **{name: judged[name] for name in ("mean_score", "win_rate", "cut", "scores")},
    }
    if env == "montezuma":  # the door's 300 points confirm what the route believes
        row["left_room_1"] = float(np.mean(left_room & (np.array(judged["scores"]) >= 400)))
    if env == "coinrun":
        row["random_win_rate"] = random_win_rate(env)
    return row


def random_win_rate(env: str) -> float:
    game, rng, wins = make_game(env), np.random.default_rng(0), 0
    for episode in range(RANDOM_EPISODES):
        game.reset(seed=episode)
        terminated = truncated = False
        while not (terminated or truncated):
            _, _, terminated, truncated, info = game.step(int(rng.integers(game.action_space.n)))
        wins += info["won"]
    return wins / RANDOM_EPISODES


def baseline(options: Options, case: Case) -> Row:
    arguments = (*video_for(case.video), case.minutes, case.episodes, case.seed)
    script, log = Path(__file__).with_name("game_reward.py"), options.work / "game-reward.log"
    row = python(script, *arguments, log=log, jobs=1)
    return {"minutes": case.minutes, **row.pop("cost"), **row}


def main(options: Options) -> None:
    cases = {f"{c.video} seed {c.seed}": partial(imitation, options, c) for c in CASES}
    cases |= {f"game reward: {c.video}": partial(baseline, options, c) for c in BASELINES}
    rows = measure(options.results, wanted(cases, options.only), jobs=1)
    steps = ("agent_steps", "featurizer_game_steps", "scouting_game_steps")
    table(rows, ("minutes", "mean_score", "win_rate", "left_room_1", *steps, "peak_megabytes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
