"""`playalong distil`: from a run, an agent that needs no route."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from playalong.agents.distilled.dagger import DistilSettings, teach
from playalong.agents.distilled.saved import KIND, ONNX_FILE, STOCK_FILE, Distilled
from playalong.agents.run import Run, require_agent
from playalong.core.budget import Budget
from playalong.core.errors import require_count, require_seed
from playalong.core.interrupts import deferring_interrupts
from playalong.core.locks import sole_use_of
from playalong.core.process import keeping_freed_memory
from playalong.core.storage import PathLike, check_folder_is_free
from playalong.core.workers import worker_count
from playalong.featurizers.loading import FeaturizerSource
from playalong.featurizers.training.devices import choose_device
from playalong.games.maker import GameMaker, GameSource
from playalong.rewards.registry import RewardSource
from playalong.workflows.result import Result

DEFAULT_MINUTES = 15.0
_CLOSING_SECONDS = 6


def distil(
    run: PathLike,
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    env: GameSource | None = None,
    featurizer: FeaturizerSource | None = None,
    reward: RewardSource | None = None,
    seed: int = 0,
    workers: int | None = None,
    device: str = "cpu",
    settings: DistilSettings = DistilSettings(),
    force: bool = False,
    seconds_already_spent: float = 0.0,
) -> Result:
    """Train a stock `CnnPolicy` to act as the run's agent does. Ctrl-C saves it as it stands."""
    require_seed(seed)
    require_count(workers=workers)
    budget = Budget.requested(minutes, steps, DEFAULT_MINUTES)
    budget.charge(seconds_already_spent)
    target = choose_device(device)
    require_agent(run)
    with sole_use_of(out):
        check_folder_is_free(out, KIND, force)
        loaded = Run.load(run, featurizer, reward)
        maker = GameMaker.for_saved(loaded.route.game, env)
        with maker() as game:
            actions = game.actions
        teacher = partial(replace(loaded, reward=loaded.reward.without_video()).agent, actions)
        terms = budget.less(_CLOSING_SECONDS), seed, worker_count(workers, teacher, maker), target
        with deferring_interrupts() as interrupt, keeping_freed_memory():
            student, played = teach(teacher, maker, *terms, interrupt.is_set, settings)
        record = loaded.record
        taught = {"video": loaded.route.name, "steps": record.steps, "minutes": record.minutes}
        spent = {"steps": played, "minutes": round(budget.seconds_spent / 60, 2)}
        interface = replace(record.interface, state=None)
        made = Distilled(
            maker.description, actions, interface, settings, seed, played, spent["minutes"], taught
        )
        made.save(out, student.folded(settings.sharpness), force)
    if interrupt.is_set():
        print(f"Saved {out} as it stands", file=sys.stderr)
        raise KeyboardInterrupt
    files = {"policy": str(Path(out, STOCK_FILE)), "onnx": str(Path(out, ONNX_FILE))}
    return Result(run=str(out), **spent, **files, hold=interface.hold)
