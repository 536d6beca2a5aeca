"""Featurizers trained on videos alone, and agents taught by their reward alone.

python benchmarks/video_only.py [--only NAME ...] [--jobs N]
"""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from filelock import FileLock
from footage import FINAL_SCORES, video_for
from harness import ROOT, Row, measure, playalong, table, wanted

import playalong as pa

EPISODES, SOLVER_VIDEOS, VIDEO_SETS = 100, 4, 3
MONTEZUMA_STEPS = {"kapturowski.gif": 400_000, "kerkhoff.gif": 400_000, "michalnand.gif": 300_000}
DOOR_SCORE = 400  # Montezuma's key and first door


@dataclass
class Options:
    work: Path = ROOT / "runs" / "video-only"
    results: Path = ROOT / "benchmarks" / "results" / "video_only.json"
    zelda_steps: int = 200_000
    jobs: int = 2
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def videos_of(game: str, folder: Path, number: int) -> list[Path]:
    """No two sets of Zelda's videos share a game or a look."""
    if game == "montezuma":
        return [video_for(name)[0] for name in FINAL_SCORES]
    seeds = range(number * SOLVER_VIDEOS, (number + 1) * SOLVER_VIDEOS)
    paths = [folder / f"{game}-{seed}.mp4" for seed in seeds]
    with FileLock(folder / f"{game}.lock"):
        for seed, path in zip(seeds, paths, strict=True):
            if not path.exists():
                pa.record(game, path, solver=True, look="uploaded", seed=seed)
    return paths


def model_for(work: Path, game: str, method: str, seed: int) -> tuple[Path, list[Path], Row]:
    """With default settings and no play. Each seed has its own set of videos."""
    model, videos = work / f"{game}-{method}-{seed}", videos_of(game, work, seed)
    with FileLock(model.with_suffix(".lock")):
        if not (note := model.with_suffix(".json")).exists():
            flags = ("--env", game, "--seed", seed, "--out", model)
            flags += ("--play-steps", 0) * (method == "tdc")
            log = model.with_suffix(".log")
            note.write_text(
                json.dumps(playalong("train", method, *videos, *flags, log=log, jobs=2))
            )
    return model, videos, json.loads(note.read_text())


def teach(options: Options, game: str, method: str, clip: str | None, seed: int) -> Row:
    model, videos, fitted = model_for(options.work, game, method, seed)
    run = options.work / f"{game}-{method}-{Path(clip or 'solver').stem}-{seed}"
    command = partial(playalong, log=run.with_suffix(".log"), jobs=options.jobs)
    steps = MONTEZUMA_STEPS[clip] if clip else options.zelda_steps
    flags = ("--featurizer", model, "--reward-only", "--steps", steps, "--seed", seed)
    video = video_for(clip)[0] if clip else videos[0]
    trained = command("imitate", video, "--env", game, *flags, "--workers", 1, "--out", run)
    episodes = EPISODES // (2 if clip else 1)
    judged = command("rollout", run, "--episodes", episodes, "--seed", 100 + seed, "--no-sharpen")
    left_room = np.array(judged["checkpoints"]) > trained["route"]["first_room"]
    left_room &= np.array(judged["scores"]) >= DOOR_SCORE
    return {
        "success": float(left_room.mean()) if clip else judged["win_rate"],
        "mean_score": judged["mean_score"],
        "audit_passed": trained["audit"]["passed"],
        "steps": trained["steps"],
        "featurizer_steps": fitted["steps"],
        "featurizer_game_steps": fitted["game_steps"],
        "featurizer_minutes": fitted["cost"]["wall_minutes"],
        **trained["cost"],
    }


def main(options: Options) -> None:
    cases = {
        f"zelda/{method} set {seed}": partial(teach, options, "zelda", method, None, seed)
        for seed in range(VIDEO_SETS)
        for method in ("tdc", "vae", "forward")
    }
    for clip in MONTEZUMA_STEPS:
        cases[f"montezuma/tdc {clip}"] = partial(teach, options, "montezuma", "tdc", clip, 0)
    options.work.mkdir(parents=True, exist_ok=True)
    rows = measure(options.results, wanted(cases, options.only), options.jobs)
    table(rows, ("success", "mean_score", "audit_passed", "steps", "wall_minutes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
