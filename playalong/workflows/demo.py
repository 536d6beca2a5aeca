"""`playalong demo`: record a video, learn from it alone, and show the two side by side."""

from collections.abc import Iterator
from importlib.resources import files
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from playalong.agents.run import Run, RunRecord
from playalong.core.budget import Budget
from playalong.core.errors import require_seed
from playalong.core.locks import sole_use_of
from playalong.core.progress import say
from playalong.core.randomness import keeping_global_generators
from playalong.core.storage import PathLike, atomic_file, check_folder_is_free, is_saved
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import read_frames
from playalong.datasets.video.encode import write_video
from playalong.games.maker import GameMaker
from playalong.visualize.side_by_side import in_step
from playalong.workflows.imitate import DEFAULT_MINUTES, imitate
from playalong.workflows.record import record
from playalong.workflows.result import Result
from playalong.workflows.rollout import film_episode, rollout

_EPISODES = 20
_CLOSING_SECONDS = 25
_KEY_SCORE, _DOOR_SCORE = 100, 400
_STEPS_PAST_THE_ROUTE = 15
_VIDEO, _COMPARISON = "demonstration.mp4", "side-by-side.mp4"


def demo_actions() -> list[int]:
    """A way through Montezuma's first room, four frames an action."""
    lines = files("playalong.workflows").joinpath("demo_actions.txt").read_text().splitlines()
    holds = [line.split("#")[0].split() for line in lines]
    return [int(action) for action, steps in filter(None, holds) for _ in range(int(steps))]


def _first_free_folder() -> Path:
    names = (Path("runs", "demo" if number == 1 else f"demo-{number}") for number in count(1))
    return next(folder for folder in names if not folder.exists() or _is_unfinished(folder))


def _is_unfinished(folder: Path) -> bool:
    return is_saved(folder, "run") and not RunRecord.load(folder).finished


@keeping_global_generators()
def demo(
    out: PathLike | None = None,
    *,
    env: str = "montezuma",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
) -> Result:
    """Run the whole job. The agent is given the video only, never the actions behind it."""
    require_seed(seed)
    budget = Budget.requested(minutes, steps, DEFAULT_MINUTES)
    folder = _first_free_folder() if out is None else Path(out)
    with sole_use_of(folder):
        return _demo(folder, env, budget, seed, force)


def _demo(folder: Path, env: str, budget: Budget, seed: int, force: bool) -> Result:
    if not _is_unfinished(folder):
        check_folder_is_free(folder, "run", force)
    with TemporaryDirectory() as scratch:
        video = Path(scratch, _VIDEO)
        script = demo_actions() if env == "montezuma" else None
        record(env, video, actions=script, solver=script is None, look="uploaded", seed=seed)
        say("Recorded a demonstration; learning from its pictures alone")
        figures = imitate(
            Clip(video, name=_VIDEO),
            env,
            folder,
            minutes=None if budget.is_default else budget.less(_CLOSING_SECONDS).minutes,
            steps=budget.steps,
            seed=seed,
            force=force,
            seconds_already_spent=budget.seconds_spent,
        )
        run = Run.load(folder)
        with atomic_file(run.claim(_VIDEO), force=True) as kept:
            kept.write_bytes(video.read_bytes())
    shown, time_steps = read_frames(folder / _VIDEO), _to_the_routes_end(run, env, seed)
    write_video(
        run.claim(_COMPARISON), in_step(run.route, shown, time_steps, "agent"), 15, force=True
    )
    run.save()
    figures.update(rollout(folder, _EPISODES, env=env, seed=seed + 1))
    if env == "montezuma":
        scores = np.array(figures["scores"])
        figures["key_rate"] = float(np.mean(scores >= _KEY_SCORE))
        figures["door_rate"] = float(np.mean(scores >= _DOOR_SCORE))
    minutes = round(budget.seconds_spent / 60, 2)
    return Result(figures, video=str(folder / _COMPARISON), minutes=minutes)


def _to_the_routes_end(run: Run, env: str, seed: int) -> Iterator[tuple[np.ndarray, float, int]]:
    steps_past = 0
    with GameMaker(env)() as game:
        for screen, score, cursor in film_episode(run.agent(game.actions), game, seed):
            yield screen, score, cursor
            steps_past += cursor == len(run.route)
            if steps_past > _STEPS_PAST_THE_ROUTE:
                return
