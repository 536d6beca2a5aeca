"""The seconds and peak memory of every command and public function, beside a peer or a floor.

python benchmarks/timings.py [--only NAME ...]

Each job runs once in a fresh process, with an empty cache of videos. A command's time is its whole
process's, and is set beside the whole of the floor's. A call's time leaves out imports on both
sides.
"""

import contextlib
import json
import os
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tyro
from harness import ROOT, Row, measure, python, wanted
from timed_jobs import JOBS, Command
from timing_inputs import Inputs

SIZES = (1, 10)


@dataclass
class Options:
    work: Path = ROOT / "runs" / "timings"
    results: Path = ROOT / "benchmarks" / "results" / "timings.json"
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def one_side(side: str, name: str, given: Inputs, out: Path, steps: int) -> Row:
    job = JOBS[name]
    work: Any = job.floor(given, out, steps) if side == "floor" else job.ours(given, out)
    if side == "prepare":
        job.floor(given, out, steps)
        return {"words": list(map(str, work.words())) if isinstance(work, Command) else None}
    work = work.work() if isinstance(work, Command) else work
    started = time.perf_counter()
    returned = work()
    seconds = round(time.perf_counter() - started, 3)
    return {"call": seconds, "steps": steps if side == "floor" else job.steps(returned)}


def compare(options: Options, name: str, size: int) -> Row:
    given = Inputs(options.work, size)

    def run(side: str, *arguments: object) -> Row:
        os.environ["PLAYALONG_CACHE"] = str(scratch / f"cache-{side}")
        started = time.perf_counter()
        # An exit code of 1 is a verdict, such as a failed audit.
        row = python(*arguments, log=options.work / "log", jobs=1, exit_codes=(0, 1))
        process = round(time.perf_counter() - started, 2)
        kept = {
            key: row[key] for key in ("call", "steps", "words") if side != "command" and key in row
        }
        return {**kept, "process": process, "peak_megabytes": row["cost"]["peak_megabytes"]}

    def run_side(side: str, steps: int = 0) -> Row:
        return run(side, __file__, "--side", side, name, options.work, size, scratch / side, steps)

    serving = given.serving() if name == "download" else contextlib.nullcontext()
    with TemporaryDirectory(dir=options.work) as folder, serving:
        scratch = Path(folder)
        words, row = run_side("prepare")["words"], {"python": run_side("python")}
        row["floor"] = run_side("floor", row["python"]["steps"])
        if words:
            row["command"] = run("command", "-m", "playalong", *words, "--json")
    return row


def print_table(rows: dict[str, Row]) -> None:
    print("| Job | Beside | Command: s | Ratio | Python: s | Ratio | Peak MB | Its MB |")
    print("|---" * 8 + "|")
    for name, job in JOBS.items():
        sized = [rows[case] for size in SIZES if (case := f"{name} ({size}x)") in rows]
        cells = [f"`{name}`", job.floor_name]
        for side, clock in (("command", "process"), ("python", "call")):
            pairs = [(row[side][clock], row["floor"][clock]) for row in sized if side in row]
            cells.append("; ".join(f"{ours:.{2 if ours < 1 else 1}f}" for ours, _ in pairs))
            cells.append("; ".join(f"{ours / max(floor, 1e-3):.1f}" for ours, floor in pairs))
        for side in ("python", "floor"):
            cells.append("; ".join(f"{row[side]['peak_megabytes']:,}" for row in sized))
        if sized:
            print("|", " | ".join(cells), "|")


def main(options: Options) -> None:
    options.work.mkdir(parents=True, exist_ok=True)
    cases = {
        f"{name} ({size}x)": partial(compare, options, name, size)
        for size in SIZES
        for name in JOBS
    }
    print_table(measure(options.results, wanted(cases, options.only), jobs=1))


if __name__ == "__main__" and sys.argv[1:2] == ["--side"]:
    side, name, work, size, out, steps = sys.argv[2:]
    with contextlib.redirect_stdout(sys.stderr):
        row = one_side(side, name, Inputs(Path(work), int(size)), Path(out), int(steps))
    print(json.dumps(row))
elif __name__ == "__main__":
    main(tyro.cli(Options))
