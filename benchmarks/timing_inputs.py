"""What timings.py's jobs work on. Each input is made by the first job that needs it, and kept.

Nothing was tuned on this game or this robot.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np

import playalong as pa

GAME, ROBOT = "ALE/Bowling-v5", "Swimmer-v5"
VIDEO_STEPS, ROBOT_STEPS, AGENT_STEPS, BATCHES = 200, 100, 20_000, 100


@dataclass
class Inputs:
    work: Path
    size: int
    """It multiplies the video's length, or else the steps or episodes."""

    @property
    def small(self) -> "Inputs":
        return Inputs(self.work, 1)

    def _once(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (path := self.work / f"x{self.size}-{name}").exists():
            make(path)
        return path

    def video(self, seed: int = 0, look: str = "native") -> Path:
        asked: Any = {"steps": self.size * VIDEO_STEPS, "seed": seed, "look": look}
        return self._once(f"{look}-{seed}.mp4", lambda path: pa.record(GAME, path, **asked))

    @property
    def uploads(self) -> list[Path]:
        return [self.video(seed, "uploaded") for seed in (1, 2)]

    @property
    def robot_video(self) -> Path:
        return self._once("robot.mp4", self._film_robot)

    def _film_robot(self, path: Path) -> None:
        from playalong.datasets.video.encode import write_video

        with pa.make_game(ROBOT) as env:
            env.reset(seed=0)
            strokes = np.sin(np.arange(self.size * ROBOT_STEPS)[:, None] / 4 + (0, 1.5))
            frames = ((env.render(), env.step(stroke))[0] for stroke in strokes)
            write_video(path, frames, env.metadata["render_fps"])

    def model(self, method: str = "tdc") -> Path:
        asked: Any = {"steps": BATCHES, "focus": False}
        return self.small._once(
            method, lambda out: pa.train(method, self.small.uploads, out, **asked)
        )

    @property
    def followed(self) -> Path:
        return self._once("follow", lambda out: pa.follow(self.video(), GAME, out))

    @property
    def route(self) -> Path:
        return self._once("route", self._plan)

    def _plan(self, out: Path) -> None:
        from playalong.workflows.route import route

        route(self.video(), GAME, out)

    @property
    def run(self) -> Path:
        asked: Any = {"steps": AGENT_STEPS, "ignore_audit": True}
        return self.small._once("run", lambda out: pa.imitate(self.small.route, GAME, out, **asked))

    @property
    def cloned(self) -> Path:
        video, asked = self.small.video(), {"algorithm": "bco", "steps": 2000}
        return self.small._once("cloned", lambda out: pa.imitate(video, GAME, out, **asked))

    @property
    def url_list(self) -> Path:
        """Two videos for each unit of size, which `serving` offers."""
        names = [self.small.video(seed).name for seed in range(2 * self.size)]
        address = (self.work / "address").read_text()
        (path := self.work / "urls.txt").write_text("".join(f"{address}/{n}\n" for n in names))
        return path

    @contextmanager
    def serving(self) -> Iterator[None]:
        handler = partial(SimpleHTTPRequestHandler, directory=str(self.work))
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            (self.work / "address").write_text(f"http://127.0.0.1:{server.server_port}")
            yield
            server.shutdown()
