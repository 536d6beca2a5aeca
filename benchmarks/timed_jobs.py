"""Each command and public function as a job to time, beside its floor. timings.py runs them."""

import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import floors
import numpy as np
from floors import Work
from timing_inputs import AGENT_STEPS, BATCHES, GAME, ROBOT, VIDEO_STEPS, Inputs

import playalong as pa

ENV_STEPS, SWEEP_STEPS, DISTILLING_STEPS = 2000, 2000, 3000


class Command(NamedTuple):
    """One call, which is made both from the command line and from Python."""

    name: str
    positional: tuple[Any, ...]
    flags: dict[str, Any]

    def words(self) -> list[object]:
        words: list[object] = [self.name]
        for value in self.positional:
            words += value if isinstance(value, list) else [value]
        for name, value in self.flags.items():
            flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
            values = value if isinstance(value, list) else [value]
            words += [flag] if isinstance(value, bool) else [flag, *values]
        return words

    def work(self) -> Work:
        module = import_module(f"playalong.workflows.{self.name}")
        function = module.make_dataset if self.name == "dataset" else getattr(module, self.name)
        return partial(function, *self.positional, **self.flags)


def command(name: str, *positional: Any, **flags: Any) -> Command:
    return Command(name, positional, flags)


class Job(NamedTuple):
    ours: Callable[[Inputs, Path], Command | Work]
    """From the inputs and a path to write."""
    floor_name: str
    floor: Callable[[Inputs, Path, int], Work]
    """It also takes the game steps that ours played."""
    steps: Callable[[Any], int] = lambda _: 0
    """Those steps, from what ours returns."""


def route_steps(route: dict[str, Any]) -> int:
    return route["featurizer_game_steps"] + (route["demonstration"] or {"steps": 0})["steps"]


def steps_of_a_search(folder: str) -> int:
    return json.loads(Path(folder, "search.json").read_text())["search_steps"]


def on_emulators(ours: Callable[[Inputs, Path], Command | Work], steps: Callable) -> Job:
    return Job(ours, "bare emulators", lambda _, __, count: floors.emulators(count), steps)


def stepping(make: Callable[[Inputs], Any]) -> Job:
    def ours(given: Inputs, _: Path) -> Work:
        make(given)  # which imports what it needs
        return lambda: floors.played(make(given), given.size * ENV_STEPS)

    return Job(ours, "ALE's env", lambda given, *_: floors.one_emulator(given.size * ENV_STEPS))


def stable_baselines_games(given: Inputs, is_rewarded: bool) -> Work:
    from stable_baselines3.common.env_util import make_vec_env

    route, wrapper = given.route, pa.VecImitationWrapper

    def play() -> None:
        envs = make_vec_env(floors.stock_game(), 8)
        envs = wrapper(envs, route) if is_rewarded else envs
        envs.reset()
        for row in np.random.default_rng(0).integers(6, size=(given.size * ENV_STEPS // 8, 8)):
            envs.step(row)

    return play


def acting(given: Inputs, _: Path) -> Work:
    run, load = given.run, pa.load_agent

    def play() -> None:
        agent, env, is_over = load(run), pa.make_game(GAME), True
        for _ in range(given.size * ENV_STEPS):
            if is_over:
                agent.reset()
                observation, info = env.reset()
            observation, _, terminated, truncated, info = env.step(agent.act(observation, info))
            is_over = terminated or truncated

    return play


def steps_of_an_audit(given: Inputs) -> int:
    counted = given.work / f"x{given.size}-audit-steps"
    if not counted.exists():
        from playalong.games.atari import AtariGame

        with mock.patch.object(
            AtariGame, "step", autospec=True, side_effect=AtariGame.step
        ) as step:
            pa.audit(given.route)
        counted.write_text(str(step.call_count))
    return int(counted.read_text())


def one_run_after_another(given: Inputs, out: Path, _: int) -> Work:
    route, imitate, rollout = given.small.route, pa.imitate, pa.rollout
    asked = {"steps": given.size * SWEEP_STEPS, "reward": "checkpoints", "ignore_audit": True}
    runs = ((seed, Path(f"{out}-{seed}")) for seed in (0, 1))
    return lambda: [rollout(imitate(route, GAME, o, seed=s, **asked).run, 2) for s, o in runs]


def frames_of(given: Inputs, side: int = 84) -> list[np.ndarray]:
    return [floors.decoded(video, side) for video in given.uploads]


def embedding(given: Inputs, *_: object) -> Work:
    """With ffmpeg and a plain torch loop."""
    model = pa.load_featurizer(given.model())
    return floors.plain_embedding(model, partial(frames_of, given, model.crop_size))


def comparing(given: Inputs, *_: object) -> Work:
    embed = embedding(given)
    return lambda: np.inner(*embed()).argmax(1)


def drawing(name: str, arguments: Callable[[Inputs], tuple], floor: Callable[..., Work]) -> Job:
    """A function that returns a figure, which is then saved."""

    def ours(given: Inputs, out: Path) -> Work:
        draw = partial(getattr(pa, name), *arguments(given))
        return lambda: draw().savefig(f"{out}.png")

    return Job(ours, "UMAP" if name == "visualize_embeddings" else "matplotlib", floor)


def umap_plot(given: Inputs, embed: Work, out: Path) -> Work:
    """UMAP's first use, in which numba compiles it for a minute, is left out of its time."""
    if not (first := given.work / "first-umap.png").exists():
        floors.umap_plot(embed, first.with_suffix(""))()
    return floors.umap_plot(embed, out)


def embedded(given: Inputs) -> tuple:
    return embedding(given)(), frames_of(given), ["a", "b"]


def with_model(method: str) -> Callable[[Inputs], tuple]:
    return lambda given: (pa.load_featurizer(given.model(method)), frames_of(given), ["a", "b"])


def pictures(given: Inputs, out: Path, _: int, passes: int = 0) -> Work:
    """Twelve frames in a figure, after so many passes through the encoder."""
    frames, model = frames_of(given, 80)[0], pa.load_featurizer(given.model())
    embed = floors.plain_embedding(model, lambda: [frames[:1].repeat(passes, 0)] * bool(passes))
    return floors.picture_grid(frames, 12, out, embed)


def featurizing(given: Inputs, _: Path) -> Work:
    model, load, videos = given.model(), pa.load_featurizer, frames_of(given)
    load(model)
    return lambda: list(map(load(model).featurize, videos))


def plainly_featurizing(given: Inputs, *_: object) -> Work:
    videos = frames_of(given, 80)
    return floors.plain_embedding(pa.load_featurizer(given.model()), lambda: videos)


def registering(given: Inputs, _: Path) -> Work:
    from playalong.core.frames import FrameFormat

    return partial(pa.register_video, given.uploads[0], pa.make_game(GAME), FrameFormat(84, 84))


def opening(given: Inputs, _: Path) -> Work:
    route, load = given.route, pa.load_demonstration
    load(given.small.route)
    return lambda: len(load(route).route)


def reading_tensors(given: Inputs, *_: object) -> Work:
    files = [file for file in given.route.rglob("*") if file.suffix in (".npy", ".safetensors")]
    return lambda: [file.read_bytes() for file in files]


def exporting(form: str) -> Job:
    return Job(
        lambda given, out: command(
            "export",
            [given.followed],
            out=f"{out}{'.npz' if form == 'npz' else '-v0'}",
            format=form,
        ),
        "ALE's env and NumPy",
        lambda given, out, _: floors.replaying_into_a_file(given.size * VIDEO_STEPS, out),
    )


JOBS = {
    "record": Job(
        lambda given, out: command(
            "record", GAME, out=f"{out}.mp4", steps=given.size * VIDEO_STEPS
        ),
        "ALE's env and ffmpeg",
        lambda given, out, _: floors.filming(given.size * VIDEO_STEPS, out),
    ),
    "download": Job(
        lambda given, out: command("download", given.url_list, out=out),
        "yt-dlp",
        lambda given, out, _: floors.yt_dlp(given.url_list, out),
    ),
    "dataset": Job(
        lambda given, out: command("dataset", given.uploads, out=out, width=84, height=84),
        "ffmpeg",
        lambda given, *_: floors.decoding(given.uploads),
    ),
    "train": Job(
        lambda given, out: command(
            "train", "tdc", given.small.uploads, out=out, steps=given.size * BATCHES, focus=False
        ),
        "a plain torch loop",
        lambda given, *_: floors.plain_training(
            pa.TDCFeaturizer(focus=False), frames_of(given.small)[0], given.size * BATCHES
        ),
    ),
    "evaluate": Job(
        lambda given, _: command("evaluate", given.model(), given.uploads),
        "ffmpeg and torch",
        comparing,
    ),
    "plot": Job(
        lambda given, out: command("plot", given.model(), given.uploads, out=f"{out}.png"),
        "those and UMAP",
        lambda given, out, _: umap_plot(given, embedding(given), out),
    ),
    "follow": on_emulators(
        lambda given, out: command("follow", given.video(), env=GAME, out=out),
        lambda found: found.steps,
    ),
    "export, NumPy": exporting("npz"),
    "export, Minari": exporting("minari"),
    "route": on_emulators(
        lambda given, out: command("route", given.video(), env=GAME, out=out), route_steps
    ),
    "route, robot": Job(
        lambda given, out: command("route", given.robot_video, env=ROBOT, out=out),
        "MuJoCo's drawing",
        lambda _, __, frames: floors.drawing_a_robot(frames),
        route_steps,
    ),
    "audit": Job(
        lambda given, _: command("audit", given.route),
        "ALE's env",
        lambda given, *_: floors.one_emulator(steps_of_an_audit(given)),
    ),
    "imitate": on_emulators(
        lambda given, out: command(
            "imitate", given.small.route, out=out, steps=given.size * AGENT_STEPS, ignore_audit=True
        ),
        lambda figures: figures["steps"] + figures["survey_steps"] + sum(figures["lengths"]),
    ),
    "rollout": on_emulators(
        lambda given, _: command("rollout", given.run, episodes=2 * given.size),
        lambda figures: sum(figures["lengths"]),
    ),
    "distil": on_emulators(
        lambda given, out: command(
            "distil", given.run, out=out, steps=given.size * DISTILLING_STEPS
        ),
        lambda figures: figures["steps"],
    ),
    "label": Job(
        lambda given, out: command("label", given.cloned, given.uploads, out=out),
        "ffmpeg and torch",
        embedding,
    ),
    "sweep": Job(
        lambda given, out: command(
            "sweep",
            [given.small.route],
            env=GAME,
            out=out,
            seeds=[0, 1],
            steps=given.size * SWEEP_STEPS,
            episodes=2,
        ),
        "a loop over imitate",
        one_run_after_another,
    ),
    "follow_all": on_emulators(
        lambda given, out: partial(pa.follow_all, [given.video(0), given.video(1)], GAME, out),
        lambda figures: sum(steps_of_a_search(each["follow"]) for each in figures["follows"]),
    ),
    "generate_dataset": Job(
        lambda given, _: partial(pa.generate_dataset, given.uploads, None, 84, 84),
        "ffmpeg",
        lambda given, *_: floors.decoding(given.uploads),
    ),
    "register_video": Job(
        registering, "ffmpeg", lambda given, *_: floors.decoding(given.uploads[:1])
    ),
    "load_featurizer, featurize": Job(featurizing, "a plain torch loop", plainly_featurizing),
    "load_demonstration, Route.load": Job(opening, "reading the files", reading_tensors),
    "make_game": stepping(lambda _: pa.make_game(GAME)),
    "ImitationWrapper": stepping(
        lambda given: pa.ImitationWrapper(pa.make_game(GAME), given.route)
    ),
    "GoalWrapper": stepping(lambda given: pa.GoalWrapper(pa.make_game(GAME), given.route)),
    "VecImitationWrapper": Job(
        lambda given, _: stable_baselines_games(given, is_rewarded=True),
        "DummyVecEnv",
        lambda given, *_: stable_baselines_games(given, is_rewarded=False),
    ),
    "load_agent, act": Job(
        acting, "ALE's env", lambda given, *_: floors.one_emulator(given.size * ENV_STEPS)
    ),
    "visualize_embeddings": drawing(
        "visualize_embeddings",
        lambda given: embedded(given)[:1],
        lambda given, out, _: umap_plot(given, embedded(given)[0].copy, out),
    ),
    "plot_alignment": drawing("plot_alignment", embedded, pictures),
    "plot_neighbours": drawing("plot_neighbours", embedded, pictures),
    "plot_reconstructions": drawing("plot_reconstructions", with_model("vae"), pictures),
    "plot_featurizer_saliency": drawing(
        "plot_featurizer_saliency", with_model("tdc"), partial(pictures, passes=12 * 20**2)
    ),
}
