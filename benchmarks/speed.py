"""Each stage's speed as a ratio to what a user would otherwise run, with peak memory.

python benchmarks/speed.py [--only NAME ...]

Every contender runs in a fresh process, straight after its baseline. Imports are not timed.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from harness import ROOT, Row, measure, python, table, wanted

# For each stage, the functions of contenders.py: ours, then its baselines.
STAGES = {
    "video to dataset": ("build_dataset", "seek_per_frame", "ffmpeg_command"),
    "featurizer training": ("fit_featurizer", "plain_float32_loop"),
    "vector env": ("rewarded_vector_env", "bare_vector_env"),
    "16 envs": ("rewarded_16_envs", "bare_16_envs"),
    "rl training": ("train_agent", "stock_ppo", "bare_emulators"),
    "own loop": ("own_loop", "one_worker"),
}
SIZES, ROUNDS = (1, 10), 3
ONE_SIZE = ("rl training",)  # hard_games.py gives its rate on long demonstrations


@dataclass
class Options:
    work: Path = ROOT / "runs" / "speed"
    results: Path = ROOT / "benchmarks" / "results" / "speed.json"
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def compare(options: Options, contenders: tuple[str, ...], size: int) -> Row:
    script = Path(__file__).with_name("contenders.py")
    run = partial(python, script, log=options.work / "log", jobs=1)
    run("prepare", options.work, size)
    ours, *baselines = contenders
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    megabytes = {}
    for _ in range(ROUNDS):
        for name in (*baselines, ours):
            result = run(name, options.work, size)
            own, *paired = result["rates"]
            rates[name].append(own)
            megabytes[name] = result["cost"]["peak_megabytes"]
            if paired:  # timed turn about with the baseline, which is fairer
                rates[baselines[0]][-1] = paired[0]
    return {"ours": ours, "per_second": rates, "peak_megabytes": megabytes}


def lines(rows: dict[str, Row]) -> dict[str, Row]:
    """One for each baseline, with the median and range of the rounds' ratios."""
    found = {}
    for case, row in rows.items():
        rates, ours = row["per_second"], row["ours"]
        for baseline in (name for name in rates if name != ours):
            ratios = np.divide(rates[ours], rates[baseline])
            found[f"{case} against {baseline}"] = {
                "ratio": np.median(ratios),
                "range": f"{ratios.min():.2f} to {ratios.max():.2f}",
                "our rate": round(np.median(rates[ours])),
                "its rate": round(np.median(rates[baseline])),
                "our MB": row["peak_megabytes"][ours],
                "its MB": row["peak_megabytes"][baseline],
            }
    return found


def main(options: Options) -> None:
    cases = {
        f"{stage} ({size}x)": partial(compare, options, contenders, size)
        for stage, contenders in STAGES.items()
        for size in SIZES[: 1 if stage in ONE_SIZE else None]
    }
    rows = measure(options.results, wanted(cases, options.only), jobs=1)
    table(lines(rows), ("ratio", "range", "our rate", "its rate", "our MB", "its MB"))


if __name__ == "__main__":
    main(tyro.cli(Options))
