"""Peak memory and time of `playalong dataset`, for a 6-minute video and a 60-minute one.

python benchmarks/memory.py     (Linux)
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MINUTES = (6, 60)
SOURCE = "-f lavfi -i testsrc2=s=160x120:r=30:d=10 -f lavfi -i sine=d=10 -pix_fmt yuv420p"
DATASET = "--framerate 15 --width 64 --height 64 --grey"


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)


def measure(video: Path, out: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak resident megabytes, in a fresh process."""
    command = [sys.executable, "-m", "playalong", "dataset", str(video), "--out", str(out)]
    environment = {**os.environ, "PLAYALONG_CACHE": str(out.parent / "cache")}
    started = time.perf_counter()
    child = subprocess.Popen(command + DATASET.split(), env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("playalong dataset failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    print("| Video | Dataset | Peak memory | Time | CPU time |\n|---|---|---|---|---|")
    for minutes in MINUTES:
        with tempfile.TemporaryDirectory() as scratch:
            piece, video, out = (Path(scratch) / name for name in ("10s.mp4", "long.mp4", "out"))
            ffmpeg(*SOURCE.split(), piece)
            ffmpeg("-stream_loop", minutes * 6 - 1, "-i", piece, "-c", "copy", video)
            wall, cpu, memory = measure(video, out)
            size = sum(file.stat().st_size for file in out.iterdir()) / 2**20
            print(
                f"| {minutes} min | {size:.0f} MB | {memory:.0f} MB | {wall:.1f} s | {cpu:.1f} s |"
            )


if __name__ == "__main__":
    main()
