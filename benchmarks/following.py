"""`playalong follow` on other people's clips and on three long recordings.

python benchmarks/following.py [--only NAME ...] [--long-minutes M]
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ale_py
import gymnasium as gym
import tyro
from footage import FINAL_SCORES, RECORDINGS, video_for
from harness import ROOT, Row, measure, playalong, table, wanted

ALE_IDS = {
    "montezuma": "ALE/MontezumaRevenge-v5",
    "pitfall": "ALE/Pitfall-v5",
    "private-eye": "ALE/PrivateEye-v5",
}
MONTEZUMA_LEVEL_BYTE = 57
CLIP_MINUTES, LONG_MINUTES = 10, {"montezuma": 10, "pitfall": 5, "private-eye": 2.5}


@dataclass
class Options:
    work: Path = ROOT / "runs" / "following"
    results: Path = ROOT / "benchmarks" / "results" / "following.json"
    long_minutes: float | None = None
    """For each long recording, in place of the short budgets above."""
    control_steps: int = 60_000
    """For the shuffled control. It never gets to the route's end, so it spends them all."""
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def stock_replay(env: str, found: Row) -> Row:
    """Play the action file in ALE's own Gymnasium env."""
    gym.register_envs(ale_py)
    game = gym.make(ALE_IDS[env], frameskip=found["frameskip"], repeat_action_probability=0)
    game.reset()
    actions = map(int, Path(found["actions"]).read_text().split())
    replay = {"stock_score": sum(float(game.step(action)[1]) for action in actions)}
    if env == "montezuma":
        replay["levels_finished"] = int(game.unwrapped.ale.getRAM()[MONTEZUMA_LEVEL_BYTE])
    return replay


def follow(options: Options, name: str, control: bool = False) -> Row:
    video, env = video_for(name)
    out = options.work / (Path(name).stem + "-shuffled" * control)
    long_minutes = options.long_minutes or LONG_MINUTES[env]
    budget = ("--minutes", long_minutes if name in RECORDINGS else CLIP_MINUTES)
    if control:
        video = options.work / Path(name).stem / "route"
        budget = ("--steps", options.control_steps, "--shuffle-checkpoints")
    flags = ("--env", env, "--out", out, *budget)
    found = playalong("follow", video, *flags, log=out.with_suffix(".log"), jobs=1)
    replay = stock_replay(env, found)
    for path in ("actions", "video", "report", "route"):
        del found[path]
    return {"budget": " ".join(map(str, budget[:2])), **found.pop("cost"), **found, **replay}


def main(options: Options) -> None:
    cases = {name: partial(follow, options, name) for name in (*FINAL_SCORES, *RECORDINGS)}
    cases |= {f"{name} shuffled": partial(follow, options, name, True) for name in FINAL_SCORES}
    rows = measure(options.results, wanted(cases, options.only), jobs=1)
    columns = ("budget", "stock_score", "checkpoint", "checkpoints", "stopped", "search_steps")
    table(rows, (*columns, "wall_minutes", "peak_megabytes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
