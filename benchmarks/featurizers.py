"""Every featurizer and baseline, on recorded runs and on other people's clips.

    python benchmarks/featurizers.py

Each row is stored as it finishes, so the command resumes. It then prints the tables in
docs/benchmarks.md. Delete the results file to measure afresh.
"""

import json
import time
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import tyro
from featurizer_tables import tables
from first_room_runs import FRAMESKIP, search_run

from playalong import Clip, InputError, Route, load_featurizer, make_game
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.core.storage import atomic_file
from playalong.datasets.video.array import Video
from playalong.featurizers.loading import as_featurizer
from playalong.featurizers.metrics.summary import alignment_figures
from playalong.games.action_files import frameskip_of
from playalong.games.adapter import Game
from playalong.rewards.audit import audit_route
from playalong.rewards.checkpoints import CheckpointReward
from playalong.rewards.trials import run_trial
from playalong.workflows.demo import demo_actions
from playalong.workflows.evaluate import MONTEZUMA_PLACE_BYTES, read_places, score
from playalong.workflows.record import record
from playalong.workflows.viewings import Viewing, open_videos

ROOT = Path(__file__).resolve().parents[1]
GAME = "montezuma"
SCREEN = FrameFormat(160, 210)
TRAINING_SEARCHES, HELD_OUT_SEARCHES = (0, 1, 2, 3), (5, 6, 7)
# Each log's steps in the first room.
LOGS = {"71500.skip1": 780, "100-slow.skip3": None, "100-deaths.skip3": None}
TRAINING_CLIPS = (
    "kazemipour.avi",
    "kapturowski.gif",
    "michalnand.gif",
    "hauf3n.mp4",
    "itsukara.mp4",
)
HELD_OUT_CLIPS = ("kerkhoff.gif", "victorsun.mp4", "coach.gif")
KERKHOFF_FIRST_ROOM_SECONDS = 6.0


@dataclass(frozen=True)
class Options:
    shared: Path = ROOT.parent / "shared"
    """The folder with footage/ and actions/."""
    work: Path = ROOT / "runs" / "featurizers"
    """Where recordings and models are kept."""
    results: Path = ROOT / "benchmarks" / "results" / "featurizers.json"
    only: tuple[str, ...] = ()
    """Measure only the rows with these names."""


@dataclass(frozen=True)
class Row:
    name: str
    method: str
    steps: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    plays: bool = False
    registered: bool = True
    seed: int = 0


ROWS = [
    Row("pixels, unregistered", "pixels", registered=False),
    Row("pixels", "pixels"),
    Row("random", "random"),
    Row("noise", "noise"),
    Row("dinov2", "dinov2"),
    Row("vae, no focus", "vae", 600, {"feature_vector_size": 32, "focus": False}),
    Row("vae", "vae", 600),
    Row("forward, no focus", "forward", 600, {"focus": False}),
    Row("forward", "forward", 600),
    Row("tdc, paper encoder", "tdc", 100, {"encoder": "paper"}),
    Row("tdc, variational", "tdc", 600, {"variational": True}),
    Row("tdc, no focus, unregistered", "tdc", 600, {"focus": False}, registered=False),
    Row("tdc, no focus", "tdc", 600, {"focus": False}),
    Row("tdc", "tdc", 600),
    Row("tcc", "tcc", 600),
    Row("tcn", "tcn", 600),
    Row("cmc, no focus", "cmc", 600, {"focus": False}),
    Row("tdc + own play", "tdc", 2000, plays=True),
    Row("control", "control", plays=True),
]


@dataclass(frozen=True)
class Videos:
    sources: tuple[Path | Clip, ...]
    framerate: float | None = None
    has_truth: bool = False

    def places(self) -> list[np.ndarray]:
        files = [s.with_suffix(".npz") for s in self.sources if isinstance(s, Path)]
        return [read_places(file, MONTEZUMA_PLACE_BYTES) for file in files if self.has_truth]


@dataclass(frozen=True)
class Data:
    training: Videos
    held_out: dict[str, Videos]
    route: Videos
    follower: list[int]  # an action a frame, along the route's way


def searched_actions(work: Path, seed: int) -> list[int]:
    file = work / f"search{seed}.txt"
    if not file.exists():
        with atomic_file(file) as scratch:
            scratch.write_text("".join(f"{action}\n" for action in search_run(seed)))
    return [int(line) for line in file.read_text().split()]


def recording(video: Path, actions: list[int], frameskip: int, look: int) -> Path:
    """Filmed at the game's full rate, so that no frame of the video repeats the one before."""
    if not video.exists():
        each_frame = np.repeat(actions, frameskip).tolist()
        style: dict[str, Any] = {"look": "uploaded", "seed": look, "sound": True, "force": True}
        record(
            GAME, video, actions=each_frame, frameskip=1, truth=video.with_suffix(".npz"), **style
        )
    return video


def recorded_data(options: Options) -> Data:
    def searches(seeds: tuple[int, ...]) -> Videos:
        work = options.work
        files = (
            recording(work / f"search{n}.mp4", searched_actions(work, n), FRAMESKIP, n)
            for n in seeds
        )
        return Videos(tuple(files), 15, has_truth=True)

    logs, scripts = [], []
    for look, (name, steps) in enumerate(LOGS.items(), 10):
        file = options.shared / "actions" / f"montezuma-{name}.txt"
        actions = [int(line) for line in file.read_text().split()[:steps]]
        scripts.append(actions)
        logs.append(recording(options.work / f"{name}.mp4", actions, frameskip_of(file) or 1, look))
    held_out = {"logs": Videos(tuple(logs), 15, True), "searches": searches(HELD_OUT_SEARCHES)}
    return Data(searches(TRAINING_SEARCHES), held_out, Videos((logs[0],), 15), scripts[0])


def clips_data(options: Options) -> Data:
    folder = options.shared / "footage" / "montezuma"
    training, held_out = (
        Videos(tuple(folder / name for name in names)) for names in (TRAINING_CLIPS, HELD_OUT_CLIPS)
    )
    first_room = Clip(folder / "kerkhoff.gif", end=KERKHOFF_FIRST_ROOM_SECONDS)
    follower = np.repeat(demo_actions(), FRAMESKIP).tolist()
    return Data(training, {"clips": held_out}, Videos((first_room,)), follower)


@cache
def registered(source: Path | Clip, framerate: float | None) -> Viewing:
    with make_game(GAME) as game:
        return open_videos(source, SCREEN, game, framerate)[0]


def opened(videos: Videos, size: FrameFormat, register: bool = True) -> list[Viewing]:
    if not register:
        return open_videos(videos.sources, size, None, videos.framerate)
    viewings = []
    for viewing in (registered(source, videos.framerate) for source in videos.sources):
        video = prepare_frames(viewing.video, size).view(Video)
        vars(video).update({n: getattr(viewing.video, n) for n in ("name", "times", "sound")})
        viewings.append(replace(viewing, video=video))
    return viewings


def reward_figures(row: Row, data: Data, model: Path) -> dict[str, Any]:
    """The audit of a route, and how far a run that does follow it gets in the real game."""
    featurizer = load_featurizer(model)
    frames = opened(data.route, featurizer.frame_format, row.registered)[0].video
    try:
        route = Route.from_video(frames, featurizer)
    except InputError as error:
        return {"checkpoints": 0, "passed": False, "verdict": str(error)}
    with make_game(GAME, exact=True, frameskip=1) as game:
        time_steps = islice(Game(game).replay(data.follower, 0), 0, None, FRAMESKIP)
        follower = run_trial(CheckpointReward(route), time_steps)
    with make_game(GAME) as game:
        audit = audit_route(route, game, episodes=3, steps=400)
    return {
        "checkpoints": len(route),
        "passed": audit.passed,
        "verdict": audit.verdict,
        "follower_reaches": follower.reached,
    }


def measure(row: Row, data: Data, model: Path) -> dict[str, Any]:
    with make_game(GAME) as game:
        featurizer = as_featurizer(row.method, game, **row.settings)
        size = featurizer.frame_format
        videos = [viewing.video for viewing in opened(data.training, size, row.registered)]
        started = time.process_time()
        env = game if row.plays else None
        featurizer.fit(videos, row.steps, env=env, seed=row.seed, device="cpu", progress=False)
        seconds = time.process_time() - started
    featurizer.save(model, force=True)
    figures: dict[str, Any] = {"steps": featurizer.steps_trained, "cpu_seconds": round(seconds, 1)}
    for name, held_out in data.held_out.items():
        figures[name] = score(featurizer, opened(held_out, size, row.registered), held_out.places())
    return figures


def true_position_figures(data: Data) -> dict[str, Any]:
    """The metrics when the embedding is the avatar's true position."""
    figures = {}
    for name, videos in data.held_out.items():
        viewings = [registered(source, videos.framerate) for source in videos.sources]
        places = [p[v.indices] for p, v in zip(videos.places(), viewings, strict=True)]
        rooms_apart = np.array([1.0, 1.0, 1000.0])
        figures[name] = alignment_figures([place * rooms_apart for place in places], places)
    return figures


def store(results: dict[str, Any], file: Path) -> None:
    with atomic_file(file, force=True) as scratch:
        scratch.write_text(json.dumps(results, indent=1) + "\n")


def main(options: Options) -> None:
    torch.set_num_threads(1)
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    for name, make_data in (("clips", clips_data), ("recorded", recorded_data)):
        done = results.setdefault(name, {})
        for row in ROWS:
            skipped = options.only and row.name not in options.only
            if (
                skipped
                or "reward" in done.get(row.name, {})
                or (name, row.method) == ("clips", "cmc")
            ):
                continue
            data, model = make_data(options), options.work / name / row.name.replace(" ", "_")
            if row.name not in done or not model.exists():
                done[row.name] = measure(row, data, model)
            if name == "recorded" and "true position" not in results:
                results["true position"] = true_position_figures(data)
            store(results, options.results)
            done[row.name]["reward"] = reward_figures(row, data, model)
            store(results, options.results)
    print(tables(results, [row.name for row in ROWS]))


if __name__ == "__main__":
    main(tyro.cli(Options, description=__doc__))
