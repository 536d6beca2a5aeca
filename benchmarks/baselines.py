"""Every method on Zelda, Montezuma's first room, Hopper and a Meta-World task, with equal steps.

python benchmarks/baselines.py [--only NAME ...] [--jobs N | --ray ADDRESS]

Meta-World needs `make .venv-robots/installed`, and then PYTHONPATH=.venv-robots.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rewards
import tyro
from filelock import FileLock
from footage import video_for
from harness import ROOT, Row, measure, playalong, python, table, wanted
from summaries import plot_curves, with_interval

SEEDS, TUNING_SEED, EPISODES = (0, 1, 2), 50, 50
STEPS = {"zelda": 150_000, "montezuma": 300_000, "hopper": 200_000, "door-close": 60_000}
GAMES = ("zelda", "montezuma")
EMBEDDINGS = {
    "orca": "resnet50",
    "ot": "resnet50",
    "progress": "timerewarder",
    "goal": "xirl",
    "gaifo": "state",
    "curiosity": "state",
}
"""On a robot. In a game, all rewards share the default featurizer."""
NAMES = {
    "default": "Our default",
    "default, reward alone": "Our reward alone",
    "orca": "ORCA",
    "ot": "TemporalOT",
    "progress": "TimeRewarder",
    "goal": "XIRL",
    "gaifo": "GAIfO",
    "curiosity": "RND",
    "bco": "BCO",
}
TUNED_ON = {"gaifo": ("hopper", 200_000), "bco": ("hopper", 100_000)}
"""A task of the kind that the method's paper uses, and its steps. The rest get `USUALLY`."""
USUALLY = "door-close", 50_000
TRIED: dict[str, list[dict[str, Any]]] = {
    "orca": [{"gamma": 0.9}, {"gamma": 0.9, "sharpness": 5, "scale": 4}],
    "ot": [],
    "progress": [{"gamma": 0.9, "scale": 0.3}, {"scale": 0.1}],
    "goal": [{"gamma": 0.9}, {"scale": 0.05}],
    "gaifo": [],
    "bco": [{"policy_updates": 24}, {"noise": 1.0, "remembered": 50_000}],
}
"""Each method gets its defaults and, if those fall short, these two settings, on another seed."""
CHOSEN: dict[str, dict[str, Any]] = {
    "orca": {"gamma": 0.9},
    "progress": {"scale": 0.1},
    "goal": {"scale": 0.05},
}
"""The best of those, for both robots."""
ON_TRUE_STATES = ("progress", "goal")
BCO_IN_GAMES = ("--algorithm", "bco", "--set", "bco.round_steps=256")
"""An eighth of its usual updates for each step, or it would take ten times the others' minutes."""


@dataclass
class Options:
    work: Path = ROOT / "runs" / "baselines"
    results: Path = ROOT / "benchmarks" / "results" / "baselines.json"
    curves: Path = ROOT / "docs" / "images" / "baselines.png"
    """Or a .pdf or .svg."""
    jobs: int = 2
    ray: str | None = None
    """The address of a Ray cluster to run on."""
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def curve_of(history: list[Row]) -> dict[str, list[float]]:
    scored = [row for row in history if "score" in row]
    scored = scored[:: 1 + len(scored) // 40]
    return {name: [round(row[name], 1) for row in scored] for name in ("steps", "score")}


def on_a_robot(options: Options, task: str, method: str, seed: int, **changes: Any) -> Row:
    reward, flags = method.partition(",")[0], {"true_start_only": method != "default"}
    asked = {
        "task": task,
        "reward": "states" if reward == "default" else reward,
        "embedding": EMBEDDINGS.get(method, "state"),
        "steps": STEPS[task],
        "seed": seed,
        "flags": flags | CHOSEN.get(method, {}),
    } | changes
    script, log = ROOT / "benchmarks" / "robot_baselines.py", options.work / f"{task}.log"
    row = python(script, json.dumps({**asked, "work": str(options.work)}), log=log, jobs=2)
    return {**asked, **row.pop("cost"), "curve": curve_of(row.pop("history")), **row}


def in_a_game(options: Options, task: str, method: str, seed: int) -> Row:
    run = options.work / f"{task}-{method.replace(', ', '-').replace(' ', '-')}-{seed}"
    command = partial(playalong, log=Path(f"{run}.log"), jobs=2)
    with FileLock(options.work / f"{task}.lock"):
        source: tuple[Any, ...] = (rewards.route_for(options.work, task),)
    flags = {"default": (), "default, reward alone": ("--reward-only",)}.get(method)
    if method in ("default", "bco"):  # from the video, as a user would
        video, end = video_for(rewards.TASKS[task].video)[0], rewards.TASKS[task].end
        source = (video, *("--end", end) * bool(end))
    if flags is None:
        rival = ("--reward", method, "--reward-only", "--ignore-audit")
        flags = BCO_IN_GAMES if method == "bco" else rival
    flags += ("--env", task, "--steps", STEPS[task], "--seed", seed, "--workers", 1)
    trained = command("imitate", *source, *flags, "--out", run, "--force")
    judged = command("rollout", run, "--episodes", EPISODES, "--seed", 100 + seed)
    left_room = float(np.mean(np.array(judged["scores"]) >= rewards.DOOR_SCORE))
    (described,) = (file for name in ("run", "distilled") for file in run.glob(f"{name}.json"))
    route = trained.get("route") or {"featurizer_game_steps": 0, "demonstration": None}
    return {
        "success": left_room if task == "montezuma" else judged["win_rate"],
        "mean_score": judged["mean_score"],
        "steps": trained["steps"],
        "featurizer_game_steps": route["featurizer_game_steps"],
        "search_steps": (route["demonstration"] or {"steps": 0})["steps"],
        **trained["cost"],
        "curve": curve_of(json.loads(described.read_text())["history"]),
    }


def all_cases(options: Options) -> dict[str, Any]:
    cases = {}
    for task in STEPS:
        run = partial(in_a_game if task in GAMES else on_a_robot, options, task)
        for player in () if task in GAMES else ("random", "expert"):
            cases[f"{task}/{player}"] = partial(run, player, 0)
        for seed in SEEDS:
            cases |= {f"{task}/{method}/{seed}": partial(run, method, seed) for method in NAMES}
    for method, tried in TRIED.items():
        task, steps = TUNED_ON.get(method, USUALLY)
        tune = partial(on_a_robot, options, task, method, TUNING_SEED, steps=steps)
        for number, flags in enumerate([{}, *tried]):
            cases[f"tuning/{method}/{number}"] = partial(tune, flags=flags)
    for method, seed in product(ON_TRUE_STATES, SEEDS):
        run = partial(on_a_robot, options, USUALLY[0], method, seed, embedding="true")
        cases[f"true states/{method}/{seed}"] = run
    return cases


def share_of_the_way(rows: dict[str, Row], task: str, row: Row) -> float:
    """From random play to the expert. Random play wins neither game."""
    key = "success" if "success" in row else "mean_score"
    if task in GAMES:
        return row[key]
    least, most = (rows[f"{task}/{player}"][key] for player in ("random", "expert"))
    return (row[key] - least) / (most - least)


def summarise(options: Options, rows: dict[str, Row]) -> None:
    curves: Any = defaultdict(dict)
    print("| Method |", " | ".join(STEPS), "| Interquartile mean |\n" + "|---" * 6 + "|")
    for method, title in NAMES.items():
        shares = {}
        for task in STEPS:
            runs = [rows[name] for seed in SEEDS if (name := f"{task}/{method}/{seed}") in rows]
            shares[task] = [share_of_the_way(rows, task, row) for row in runs]
            if drawn := [tuple(row["curve"].values()) for row in runs if row["curve"]["steps"]]:
                curves[task.capitalize()][title] = drawn
        cells = [", ".join(f"{100 * each:.0f}" for each in seeds) for seeds in shares.values()]
        is_whole = all(len(seeds) == len(SEEDS) for seeds in shares.values())
        whole = "{:.0f} ({:.0f} to {:.0f})"
        overall = whole.format(*100 * np.array(with_interval(*shares.values()))) if is_whole else ""
        print(f"| {title} |", " | ".join([*cells, overall]), "|")
    if curves:
        plot_curves(options.curves, curves)


def main(options: Options) -> None:
    options.work.mkdir(parents=True, exist_ok=True)
    cases = wanted(all_cases(options), options.only)
    rows = measure(options.results, cases, options.jobs, options.ray)
    table(rows, ("success", "mean_score", "proxy_error", "fitting_minutes", "wall_minutes"))
    summarise(options, rows)


if __name__ == "__main__":
    main(tyro.cli(Options))
