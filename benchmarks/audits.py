"""Rewards whose outcome is known, and what the audit says of each.

python benchmarks/audits.py [--only NAME ...] [--jobs N]

A sound reward is one of a kind that the other benchmarks' agents learn from. A broken one is
broken on purpose. Each gets the short audit that `imitate` runs, with no good or bad episodes.
Routes are kept in --work, so that a changed audit can be measured again in a few minutes.
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import tyro
from experts import Expert, land, planned_actions, rock, swing_up
from footage import SHARED, video_for
from harness import ROOT, Row, measure, python, wanted

import playalong as pa
from playalong.core.budget import Budget
from playalong.datasets.video.decode import read_frames
from playalong.datasets.video.encode import write_video
from playalong.games.probing import scrolls_when_played
from playalong.workflows.audit import quick_audit
from playalong.workflows.given import Planned
from playalong.workflows.inputs import Inputs
from playalong.workflows.planning import plan_for_training

STEPS, FILMED_SEED = 120_000, 1001
Frames = list[np.ndarray]


def scripted(name: str, expert: Expert) -> Frames:
    env = gym.make(name, render_mode="rgb_array")
    state, frames, is_over = env.reset(seed=FILMED_SEED)[0], [env.render()], False
    while not is_over:
        state, _, terminated, truncated, _ = env.step(expert(env, state))
        frames.append(env.render())
        is_over = terminated or truncated
    return frames


def gait(name: str, steps: int, hold: int, **camera: Any) -> Frames:
    actions = planned_actions(name, FILMED_SEED, steps, hold)
    with pa.Game(pa.make_game(name, width=240, height=240, **camera)) as game:
        return [time_step.picture for time_step in game.replay(actions, FILMED_SEED)]


def solved(name: str) -> Frames:
    return list(read_frames(video_for(name)[0]))


def drawer() -> gym.Env:
    import metaworld  # noqa: F401

    options = {"render_mode": "rgb_array", "camera_name": "corner", "width": 240, "height": 240}
    return gym.make("Meta-World/MT1", env_name="drawer-open-v3", seed=0, **options)


def opened_drawer() -> Frames:
    from metaworld.policies import SawyerDrawerOpenV3Policy

    env, policy = drawer(), SawyerDrawerOpenV3Policy()
    state, frames = env.reset(seed=FILMED_SEED)[0], [env.render()]
    for _ in range(120):
        state = env.step(policy.get_action(state))[0]
        frames.append(env.render())
    return frames


class Frozen(gym.Wrapper):
    """It draws only at a reset, as an env does whose renderer holds stale data."""

    def reset(self, **arguments: Any) -> Any:
        result, self._picture = super().reset(**arguments), self.env.render()
        return result

    def route_picture(self) -> np.ndarray:
        return self._picture


def frozen(name: str) -> gym.Env:
    return Frozen(pa.make_game(name))


def floor(frames: np.ndarray) -> np.ndarray:
    return frames[:, -20:].mean(axis=3).reshape(len(frames), -1)


@dataclass(frozen=True)
class Case:
    fault: str | None
    """None for a sound reward."""
    env: Any
    video: str | Path | Callable[[], Frames]
    """A name as `video_for` takes it, a file, or what makes the frames."""
    featurizer: Any = None
    end: float | None = None
    played_in: Any = None
    """The env that is audited, if it is not the one that the route was made for."""
    is_held_out: bool = False
    """Whether no check or limit of the audit was changed on account of it."""


def held(frames: Frames, stop: int) -> Frames:
    return frames[:stop] + frames[stop - 1 : stop] * (len(frames) - stop)


PENDULUM, CAR, LANDER = "Pendulum-v1", "MountainCar-v0", "LunarLanderContinuous-v3"
PUSHED_CAR = "MountainCarContinuous-v0"
LAYOUT_2, LAYOUT_3, LAYOUT_5 = (f"MiniGrid-DoorKey-8x8-v0@{number}" for number in (2, 3, 5))
swing, rocking = partial(scripted, PENDULUM, swing_up), partial(scripted, CAR, rock)
WRONG, LATE, NOISE, FLOOR = "wrong video", "late start", "noise", "floor"
FREEZE, EXIT = "frozen picture", "subject leaves"
small = partial(partial, pa.make_game, width=240, height=240)  # which MuJoCo draws sooner
new = partial(Case, is_held_out=True)
CASES = {
    "Montezuma, hauf3n.mp4": Case(None, "montezuma", "hauf3n.mp4"),
    "Private Eye": Case(None, "private-eye", "private-eye-100400.skip4"),
    "Zelda": Case(None, "zelda", "zelda"),
    "DoorKey": Case(None, "doorkey", "doorkey"),
    "CoinRun": Case(None, "coinrun", "coinrun"),
    "Pendulum": Case(None, PENDULUM, swing),
    "MountainCar": Case(None, CAR, rocking),
    "Acrobot, acrobot.gif": Case(None, "Acrobot-v1", SHARED / "footage/control/acrobot.gif"),
    "Montezuma, coach.gif": new(None, "montezuma", "coach.gif"),
    "Montezuma, victorsun.mp4": new(None, "montezuma", "victorsun.mp4"),
    "Zelda maze": new(None, "zelda-maze", "zelda-maze"),
    "DoorKey, layout 2": new(None, LAYOUT_2, LAYOUT_2),
    "CoinRun, level 3": new(None, "coinrun@3", "coinrun@3"),
    "Montezuma, michalnand.gif": new(None, "montezuma", "michalnand.gif"),
    "Pendulum, every third frame": new(None, PENDULUM, lambda: swing()[::3]),
    "MountainCarContinuous": new(None, PUSHED_CAR, partial(scripted, PUSHED_CAR, rock)),
    "LunarLander": new(None, LANDER, partial(scripted, LANDER, land)),
    "Zelda, level 0's video in level 1": Case(WRONG, "zelda", "zelda", played_in="zelda-1"),
    "Zelda maze, from half way": Case(LATE, "zelda-maze", lambda: solved("zelda-maze")[100:]),
    "MountainCar, from mid-swing": Case(LATE, CAR, lambda: rocking()[70:]),
    "Breakout, mid-game": Case(
        LATE, "ALE/Breakout-v5", SHARED / "footage/atari/mid-game/breakout.gif"
    ),
    "Zelda, noise": Case(NOISE, "zelda", "zelda", "noise"),
    "Hopper, flat colours": Case(FLOOR, small("Hopper-v5"), partial(gait, "Hopper-v5", 300, 10)),
    "Meta-World, flat colours": Case(FLOOR, drawer, opened_drawer),
    "Pendulum, frozen env": Case(FREEZE, PENDULUM, swing, played_in=partial(frozen, PENDULUM)),
    "MountainCar, frozen video": Case(FREEZE, CAR, lambda: held(rocking(), 55)),
    "HalfCheetah, runs out of view": Case(
        EXIT, small("HalfCheetah-v5"), partial(gait, "HalfCheetah-v5", 120, 1)
    ),
    "DoorKey, layout 2's video": Case(WRONG, LAYOUT_2, LAYOUT_2, played_in="doorkey"),
    "CoinRun, level 1's video in level 7": Case(WRONG, "coinrun", "coinrun", played_in="coinrun@7"),
    "Montezuma, from the rope": Case(
        LATE, "montezuma", lambda: list(read_frames(video_for("kazemipour.avi")[0]))[45:400]
    ),
    "Pendulum, noise": new(NOISE, PENDULUM, swing, "noise"),
    "Montezuma, the floor's pixels": new(FLOOR, "montezuma", "kerkhoff.gif", floor, end=6),
    "Hopper, a camera that follows": Case(
        FLOOR,
        small("Hopper-v5", camera_name="track"),
        partial(gait, "Hopper-v5", 300, 10, camera_name="track"),
    ),
    "DoorKey, layout 5's video in layout 3": new(WRONG, LAYOUT_5, LAYOUT_5, played_in=LAYOUT_3),
    "CoinRun, level 3's video in level 4": new(
        WRONG, "coinrun@3", "coinrun@3", played_in="coinrun@4"
    ),
    "Zelda, level 2 from a third of the way": new(LATE, "zelda-2", lambda: solved("zelda-2")[40:]),
    "Acrobot, frozen env": new(
        FREEZE,
        "Acrobot-v1",
        SHARED / "footage/control/acrobot.gif",
        played_in=partial(frozen, "Acrobot-v1"),
    ),
}


@dataclass
class Options:
    work: Path = ROOT / "runs" / "audits"
    results: Path = ROOT / "benchmarks" / "results" / "audits.json"
    jobs: int = 1
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""
    one: str | None = None
    """Audit this case in this process, and print its row."""


def planned(inputs: Inputs) -> Planned:
    return plan_for_training(inputs, Budget(steps=STEPS), pa.AgentSettings(workers=1))[1]


def make_route(case: Case, folder: Path) -> None:
    """As `imitate` makes it, search and all."""
    if not folder.exists():
        video = video_for(case.video)[0] if isinstance(case.video, str) else case.video
        if callable(video):
            write_video(path := folder.with_suffix(".mp4"), video(), 30, quality=0.6, force=True)
            video = path
        inputs = Inputs.checked(video, case.env, featurizer=case.featurizer, end=case.end)
        if inputs.reads_states:  # these cases are faults of pictures, which states do not have
            with inputs.game() as game:
                name = "scenery" if scrolls_when_played(game) else "moments"
            inputs = replace(inputs, featurizer=name)
        route, found = planned(inputs)
        route.save(folder, demonstration=found)


def audited(case: Case, folder: Path) -> Row:
    known = {"fault": case.fault, "held_out": case.is_held_out}
    try:
        make_route(case, folder)
        own = case.featurizer if callable(case.featurizer) else None
        inputs = Inputs.checked(folder, case.played_in or case.env, featurizer=own)
        route, found = planned(inputs)
    except pa.InputError as error:
        return {**known, "verdict": "refused", "causes": [str(error).partition(": ")[2]]}
    audit = quick_audit(inputs.reward_for(route), found, inputs)[0]
    shares = {run.name: run.share for run in audit.runs}
    verdict = "passed" if audit.passed else "failed"
    return {**known, "verdict": verdict, "causes": audit.problems, "shares": shares}


def main(options: Options) -> None:
    if options.one is not None:
        folder = options.work / "".join(c if c.isalnum() else "-" for c in options.one)
        output, sys.stdout = sys.stdout, sys.stderr
        print(json.dumps(audited(CASES[options.one], folder)), file=output)
        return
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    one = partial(
        python, __file__, "--work", options.work, "--one", log=options.work / "log", jobs=2
    )
    cases = {name: partial(one, name) for name in wanted(CASES, options.only)}
    rows = measure(options.results, cases, options.jobs)
    print("| Reward | Fault | Held out | Verdict | First cause |\n" + "|---" * 5 + "|")
    for name, row in ((name, rows[name]) for name in CASES if name in rows):
        cause = next(iter(row["causes"]), "").partition(". ")[0]
        held_out = "yes" if row["held_out"] else ""
        print(f"| {name} | {row['fault'] or ''} | {held_out} | {row['verdict']} | {cause} |")


if __name__ == "__main__":
    main(tyro.cli(Options))
