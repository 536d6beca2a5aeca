"""What the agent and route benchmarks share: running commands, and resumable results."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from filelock import FileLock

from playalong.core.jobs import run_jobs
from playalong.core.storage import atomic_file

ROOT = Path(__file__).resolve().parents[1]
Row = dict[str, Any]


def python(
    *arguments: object, log: Path, jobs: int, code: Path = ROOT, exit_codes: Sequence[int] = (0,)
) -> Row:
    """Run Python on `arguments`; return the JSON that it prints, with its time and memory.

    `code` is the copy of the project that it imports.
    """
    # Threads that spin while waiting would slow every other job.
    threads = {"OMP_NUM_THREADS": "1"} if jobs > 1 else {}
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    paths, started = [code, *(Path(each).resolve() for each in given)], time.monotonic()
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a") as errors:
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd=code,
            env={**os.environ, **threads, "PYTHONPATH": os.pathsep.join(map(str, paths))},
        )
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in exit_codes or not output:
        raise RuntimeError(f"failed; see {log}")
    cost = {
        "wall_minutes": round((time.monotonic() - started) / 60, 2),
        "cpu_minutes": round((usage.ru_utime + usage.ru_stime) / 60, 2),
        "peak_megabytes": round(usage.ru_maxrss / 1024),
    }
    return {**json.loads(output), "cost": cost}


def playalong(*arguments: object, log: Path, jobs: int, code: Path = ROOT) -> Row:
    return python("-m", "playalong", *arguments, "--json", log=log, jobs=jobs, code=code)


def search_steps(route: Row) -> int:
    """From a route's figures. A frozen copy of release e7b3225 reports them under `scouting`."""
    if "scouting" in route["source"]:
        return route["source"]["scouting"]["game_steps"]
    return (route.get("demonstration") or {"steps": 0})["steps"]


def measure(
    results: Path, cases: dict[str, Callable[[], Row]], jobs: int, ray: str | None = None
) -> dict[str, Row]:
    """Run the cases that `results` lacks, `jobs` at a time, saving each as it ends.

    `ray` is the address of a cluster to run them on. Its machines must share this checkout, and
    have `benchmarks` on their PYTHONPATH.
    """
    lock = ROOT / "runs" / f"{results.name}.lock"

    def saved() -> dict[str, Row]:
        return json.loads(results.read_text()) if results.exists() else {}

    def run(name: str) -> None:
        row = {**cases[name](), "jobs": jobs}
        with FileLock(lock), atomic_file(results, force=True) as scratch:
            rows = sorted({**saved(), name: row}.items())
            lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in rows)
            scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    lacking = [name for name in cases if name not in saved()]
    if ray is None:
        with ThreadPoolExecutor(jobs) as pool:
            errors = [job.exception() for job in [pool.submit(run, name) for name in lacking]]
    else:
        errors = [error for _, error in run_jobs(run, lacking, ray=ray)]
    for error in filter(None, errors):
        raise error
    return saved()


def wanted(cases: dict[str, Any], only: Sequence[str]) -> dict[str, Any]:
    """The cases whose names contain one of `only`, or all of them."""
    return {name: case for name, case in cases.items() if any(p in name for p in only or [""])}


def table(rows: dict[str, Row], columns: Sequence[str]) -> None:
    print(" | ".join(["| Case", *columns]), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name, row in rows.items():
        cells = ("" if row.get(column) is None else row[column] for column in columns)
        shown = (cell if isinstance(cell, str) else f"{round(cell, 2):,.10g}" for cell in cells)
        print(" | ".join([f"| {name}", *shown]), "|")
