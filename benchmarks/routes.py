"""The routes that following.py leaves: their audits, and whether they pay when they should.

    python benchmarks/routes.py [--jobs N]     (after following.py)

The game's score is used here, for evaluation only: to confirm that the search's run really took
the key and the door, and to forbid the key to a second search that tries to pass without it.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import tyro
from footage import FINAL_SCORES
from harness import ROOT, Row, measure, playalong

import playalong as pa
from playalong import CheckpointReward, FollowTask, Route, make_game
from playalong.core.budget import Budget
from playalong.followers.explore.go_explore import GoExplore
from playalong.games.maker import GameMaker
from playalong.rewards.trials import run_trial

KEYLESS_STEPS = 15_000  # fewer than it takes the search to waive the key


@dataclass
class Options:
    follows: Path = ROOT / "runs" / "following"
    results: Path = ROOT / "benchmarks" / "results" / "routes.json"
    jobs: int = 1


class KeyIsFatal(gym.Wrapper):
    def step(self, action: int) -> tuple[Any, ...]:
        observation, reward, over, truncated, info = self.env.step(action)
        return observation, reward, over or reward != 0, truncated, info


def route_folder(options: Options, clip: Path) -> Path:
    return options.follows / "montezuma" / clip.name.replace(".", "-") / "route"


def judge(options: Options, clip: Path) -> Row:
    folder = route_folder(options, clip)
    audit = playalong("audit", folder, log=options.follows / "audit.log", jobs=options.jobs)
    runs = {run["name"]: run for run in audit["runs"]}
    route, game = Route.load(folder), make_game("montezuma", exact=True)
    actions = pa.load_demonstration(folder).in_whole_steps.actions
    game.reset(seed=0)
    rewards = [float(game.step(action)[1]) for action in actions]
    before_key = next((step for step, reward in enumerate(rewards) if reward), len(rewards))
    maker = GameMaker(lambda: KeyIsFatal(make_game("montezuma")))
    task = FollowTask(maker, CheckpointReward(route), Budget(), workers=1)
    keyless = GoExplore(task, maker(exact=True), actions=actions[:before_key])
    keyless.run(lambda: keyless.steps > KEYLESS_STEPS)
    return {
        "checkpoints": audit["checkpoints"],
        "first_room": audit["first_room"],
        "lasting_changes": audit["lasting_changes"],
        "passed": audit["passed"],
        **{name: runs[name]["first_room_share"] for name in ("idle", "random", "die repeatedly")},
        "random_reached": runs["random"]["reached"],
        "own_way_reached": runs["the search's run"]["reached"],
        "own_way_score": sum(rewards),
        "keyless_reached": keyless.best.progress.reached,
    }


def judge_merged(options: Options) -> Row:
    """What each clip's demonstration earns on its own route, and on one made of them all."""
    routes = {name: Route.load(route_folder(options, Path(name))) for name in FINAL_SCORES}
    merged, maker, earned = Route.merged(list(routes.values())), GameMaker("montezuma"), {}
    for name, own in routes.items():
        demonstration = pa.load_demonstration(route_folder(options, Path(name)))
        with maker(exact=True) as game:
            trials = (
                run_trial(CheckpointReward(r), demonstration.replay(game)) for r in (own, merged)
            )
            earned[name] = [sum(trial.pay) for trial in trials]
    audited = pa.audit(merged)
    shares = {run["name"]: run["first_room_share"] for run in audited.runs}
    return {"earned": earned, "passed": audited.passed, "shares": shares}


def main(options: Options) -> None:
    cases = {name: partial(judge, options, Path(name)) for name in FINAL_SCORES}
    rows = measure(
        options.results, {"merged": partial(judge_merged, options), **cases}, options.jobs
    )
    merged = rows.pop("merged")
    print(
        "| Clip | Checkpoints | In room 1 | Audit | Idle | Random | Dying | "
        "Own way: reached (score) | No key: reached | Earns alone, merged |\n" + "|---" * 10 + "|"
    )
    for name, row in rows.items():
        print(
            f"| `{name}` | {row['checkpoints']} | {row['first_room']} | "
            f"{'passes' if row['passed'] else 'fails'} | {row['idle']:.0%} | {row['random']:.0%} | "
            f"{row['die repeatedly']:.0%} | {row['own_way_reached']:.0f} "
            f"({row['own_way_score']:,.0f}) | {row['keyless_reached']} | "
            f"{', '.join(f'{pay:.0f}' for pay in merged['earned'][name])} |"
        )
    print("Merged:", "passes" if merged["passed"] else "fails", merged["shares"])


if __name__ == "__main__":
    main(tyro.cli(Options))
