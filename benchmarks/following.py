"""`playalong follow` on other people's clips, on 30 games filmed here, and on three long logs.

python benchmarks/following.py [--only NAME ...] [--held-out]
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from filming import HELD_OUT, LATER, TUNING, film_log_in_grey, filmed, stock_id, stock_score
from footage import ATARI_CLIPS, FINAL_SCORES, SHARED, video_for
from harness import ROOT, Row, measure, playalong, python, table, wanted

LOGS = {
    "montezuma-71500.skip1": ("montezuma_revenge", 71_500),
    "pitfall-48990.skip1": ("pitfall", 48_990),
    "private-eye-100400.skip4": ("private_eye", 100_400),
}
MINUTES = {"montezuma": 10, "whole": 4, "thinned": 10, "tuning": 4, "held-out": 4, "log": 20}
MINUTES |= {"television": 10, "grey": 10, "other-emulators": 4, "later": 4}
TELEVISED_MINUTES, EPISODES_BEFORE = 5, 2
LEAST_MATCHED = {"whole": 0.9, "tuning": 0.95, "held-out": 0.95, "later": 0}
PATHS = ("actions", "frame_actions", "video", "report", "route")


@dataclass
class Options:
    work: Path = ROOT / "runs" / "following"
    results: Path = ROOT / "benchmarks" / "results" / "following.json"
    control_steps: int = 60_000
    """For the shuffled control. It never gets to the route's end, so it spends them all."""
    held_out: bool = False
    """Also run the ten games that play no part in tuning."""
    jobs: int = 1
    """Cases at once. With more than one, each has one worker."""
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def follow(
    options: Options, case: str, video: Path, game: str, score: float, *flags: object
) -> Row:
    out = options.work / case.replace(" ", "-").replace(".", "-")
    if "--steps" not in flags:
        flags += ("--minutes", MINUTES[case.partition("/")[0]])
    flags += ("--workers", 1) * (options.jobs > 1)
    command = ("follow", video, "--env", stock_id(game), "--out", out, *flags)
    if (out / "search.json").exists() and json.loads((out / "search.json").read_text())["finished"]:
        command += ("--force",)
    found = playalong(*command, log=out.with_suffix(".log"), jobs=options.jobs)
    actions = Path(found["actions"]).read_text().split()
    frames, cost = found["length"] * found["frameskip"], found.pop("cost")
    return {
        "clip_score": score,
        "stock_score": stock_score(game, map(int, actions), found["frameskip"]),
        "speed": round(frames / 3600 / cost["wall_minutes"], 2),
        "frames_a_frame": round(4 * found["search_steps"] / frames, 1),
        **cost,
        **{key: value for key, value in found.items() if key not in PATHS},
    }


def follow_filmed(options: Options, case: str, game: str, episodes_before: int = 0) -> Row:
    video, rig, shown = filmed(game, options.work / "clips", episodes_before)
    row = follow(options, case, video, game, shown["score"])
    return {"rig": str(rig), "clip_seconds": round(shown["seconds"], 1), **row}


def follow_log(options: Options, case: str, name: str) -> Row:
    return follow(options, case, video_for(name)[0], *LOGS[name])


def follow_televised(options: Options, case: str, name: str) -> Row:
    """The log's first minutes, as Stella draws them."""
    game, log = LOGS[name][0], SHARED / "actions" / f"{name}.txt"
    if not (video := options.work / "clips" / f"television-{game}.mp4").exists():
        script = ROOT / "benchmarks" / "television.py"
        filming = (script, game, log, video, "--minutes", TELEVISED_MINUTES)
        assert not python(*filming, log=video.with_suffix(".log"), jobs=2)["bytes_unlike_ales"]
    return follow(options, case, video, game, stock_score(game, first_minutes(name), 1))


def follow_grey(options: Options, case: str, name: str) -> Row:
    game, actions = LOGS[name][0], first_minutes(name)
    if not (video := options.work / "clips" / f"grey-{game}.mp4").exists():
        video.parent.mkdir(parents=True, exist_ok=True)
        film_log_in_grey(game, actions, video)
    return follow(options, case, video, game, stock_score(game, actions, 1))


def first_minutes(name: str) -> list[int]:
    actions = (SHARED / "actions" / f"{name}.txt").read_text().split()
    return list(map(int, actions[: 3600 * TELEVISED_MINUTES]))


def all_cases(options: Options) -> dict[str, Callable[[], Row]]:
    cases: dict[str, Callable[[], Row]] = {}
    for name, score in FINAL_SCORES.items():
        clip = (video_for(name)[0], "montezuma_revenge", score)
        cases[case] = partial(follow, options, case := f"montezuma/{name}", *clip)
        control = ("--steps", options.control_steps, "--shuffle-checkpoints")
        cases[case] = partial(follow, options, case := f"shuffled/{name}", *clip, *control)
    for case, known in ATARI_CLIPS.items():
        cases[case] = partial(follow, options, case, video_for(case)[0], *known)
    for group, games in (("tuning", TUNING), ("held-out", HELD_OUT * options.held_out)):
        for game in games:
            cases[case] = partial(follow_filmed, options, case := f"{group}/{game}", game)
    for game in LATER:
        case = f"later/{game}"
        cases[case] = partial(follow_filmed, options, case, game, EPISODES_BEFORE)
    for name in LOGS:
        cases[case] = partial(follow_log, options, case := f"log/{name}", name)
        if name.endswith("skip1"):
            cases[case] = partial(follow_televised, options, case := f"television/{name}", name)
        if name.startswith("montezuma"):
            cases[case] = partial(follow_grey, options, case := f"grey/{name}", name)
    return cases


def summarise(rows: dict[str, Row]) -> None:
    for group, least in LEAST_MATCHED.items():
        if chosen := [row for name, row in rows.items() if name.startswith(group)]:
            exact = sum(
                r["stock_score"] == r["clip_score"] and r["matched"] >= least for r in chosen
            )
            print(f"{group}: {exact} of {len(chosen)} end on the clip's score")
    if made := [row for name, row in rows.items() if name.startswith(("tuning", "held-out"))]:
        speed, effort = np.median([[row["speed"], row["frames_a_frame"]] for row in made], axis=0)
        print(f"filmed games: median {speed:.2f} times real time, {effort:.0f} frames a frame")
    equal = [row["reproduced"] for row in rows.values() if row["stock_score"] == row["clip_score"]]
    short = [
        row["reproduced"]
        for row in rows.values()
        if row["stock_score"] < row["clip_score"] - 0.1 * abs(row["clip_score"])
    ]
    print(
        f"reproduced: {sum(equal)} of {len(equal)} equal scores, {sum(short)} of {len(short)} short"
    )


def main(options: Options) -> None:
    rows = measure(options.results, wanted(all_cases(options), options.only), options.jobs)
    columns = ("clip_score", "stock_score", "matched", "reproduced", "judged", "frameskip")
    table(rows, (*columns, "wall_minutes", "speed", "frames_a_frame", "peak_megabytes"))
    summarise(rows)


if __name__ == "__main__":
    main(tyro.cli(Options))
