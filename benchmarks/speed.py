"""Each stage's speed as a ratio to what a user would otherwise run, with peak memory.

python benchmarks/speed.py [--only NAME ...]

Every contender runs in a fresh process, straight after its baseline. Imports are not timed.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import imitation
import tyro
from harness import ROOT, Row, measure, python, table, wanted

# For each stage, the functions of contenders.py: ours, then its baselines.
STAGES = {
    "video to dataset": ("build_dataset", "seek_per_frame", "ffmpeg_command"),
    "featurizer training": ("fit_featurizer", "plain_float32_loop"),
    "vector env": ("rewarded_vector_env", "bare_vector_env"),
    "rl training": ("train_agent", "stock_ppo"),
}
SIZES = (1, 10)
WHOLE_JOB = "video to agent"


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
    *baselines, ours = (run(name, options.work, size) for name in (*contenders[1:], contenders[0]))
    row = {"per_second": ours["rate"], "peak_megabytes": ours["cost"]["peak_megabytes"]}
    row["baselines"] = "; ".join(
        f"{ours['rate'] / theirs['rate']:.2f} x {name} ({theirs['rate']:,.0f}/s, "
        f"{theirs['cost']['peak_megabytes']:,} MB)"
        for name, theirs in zip(contenders[1:], baselines, strict=True)
    )
    return row


def main(options: Options) -> None:
    cases = {
        f"{stage} ({size}x)": partial(compare, options, contenders, size)
        for stage, contenders in STAGES.items()
        for size in SIZES
    }
    rows = measure(options.results, wanted(cases, options.only), jobs=1)
    table(rows, ("per_second", "peak_megabytes", "baselines"))
    if wanted({WHOLE_JOB: None}, options.only):
        imitation.main(imitation.Options(only=("kerkhoff.gif seed",)))


if __name__ == "__main__":
    main(tyro.cli(Options))
