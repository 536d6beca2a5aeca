"""`playalong distil`: from a run, an agent that needs no route."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from playalong.agents.distilled.dagger import DistilSettings, Teaching, teach
from playalong.agents.distilled.saved import KIND, ONNX_FILE, STOCK_FILE, Distilled
from playalong.agents.distilled.student import Student
from playalong.agents.run import AGENT_FILE, Run, require_agent
from playalong.core.budget import Budget, Timer
from playalong.core.checksums import fingerprint
from playalong.core.errors import require_count, require_seed
from playalong.core.interrupts import deferring_interrupts
from playalong.core.locks import sole_use_of
from playalong.core.process import keeping_freed_memory
from playalong.core.progress import say, stage
from playalong.core.randomness import keeping_global_generators
from playalong.core.storage import PathLike, check_folder_is_free, is_saved
from playalong.core.workers import at_most_threads, worker_count
from playalong.featurizers.loading import FeaturizerSource
from playalong.featurizers.training.devices import choose_device
from playalong.games.maker import GameMaker, GameSource
from playalong.rewards.registry import RewardSource
from playalong.workflows.result import Result
from playalong.workflows.resuming import require_same

DEFAULT_MINUTES = 15.0
SAVE_EVERY_SECONDS = 30
_CLOSING_SECONDS = 6


@keeping_global_generators()
@stage("Distilling")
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
    """Train a stock `CnnPolicy` on uint8 (4, 84, 84) frame stacks to act as a run's agent does.

    Args:
        run: A folder that `imitate` wrote.
        out: The folder to write. The same call resumes a job that was interrupted or killed.
        minutes, steps: The budget, in time or in game steps, over all invocations.
        env, featurizer, reward: Your own code, if the run was made with any.

    Returns the paths of `policy` and `onnx`. Raises InputError if the run has no agent yet.
    """
    require_seed(seed)
    require_count(workers=workers)
    budget = Budget.requested(minutes, steps, DEFAULT_MINUTES)
    budget.charge(seconds_already_spent)
    target = choose_device(device)
    require_agent(run)
    with sole_use_of(out), at_most_threads(workers):
        begun = Distilled.load(out) if is_saved(out, KIND) and not force else None
        if begun is None or begun.request is None:
            check_folder_is_free(out, KIND, force)
        loaded = Run.load(run, featurizer, reward)
        record, camera = loaded.record, loaded.route.camera_arguments if env is None else {}
        maker = GameMaker.for_saved(loaded.route.game, env, camera)
        with maker() as game:
            loaded.route.require_game(game, run)
            actions = game.actions
        contents = {"run": fingerprint(Path(run, AGENT_FILE)), "env": maker.identity}
        request = {"contents": contents, "seed": seed, "settings": asdict(settings)}
        taught = {"video": loaded.route.name, "steps": record.steps, "minutes": record.minutes}
        interface = replace(record.interface, state=None)
        made = Distilled(maker.description, actions, interface, settings, seed, teacher=taught)
        teaching = Teaching(partial(Student, interface.space(actions)), target, seed)
        if begun is not None and begun.request is not None:
            require_same(out, "distillation", begun.request, request)
            begun.resume(out, teaching)
            budget.charge(60 * begun.minutes)
            say(f"Resuming {out} from step {begun.steps:,}")
        saving = Timer(SAVE_EVERY_SECONDS)

        def save(is_finished: bool) -> None:
            made.steps, made.minutes = teaching.steps, round(budget.seconds_spent / 60, 2)
            made.request = None if is_finished else request
            made.save(out, teaching, force=True)  # the folder is free, or is this job's own

        def after_round() -> bool:
            if saving.rings():
                save(is_finished=False)
            return interrupt.is_set()

        teacher = partial(replace(loaded, reward=loaded.reward.without_video()).agent, actions)
        terms = budget.less(_CLOSING_SECONDS), seed, worker_count(workers, teacher, maker)
        with deferring_interrupts() as interrupt, keeping_freed_memory():
            teach(teacher, maker, teaching, *terms, after_round, settings)
            save(is_finished=not interrupt.is_set())
    if interrupt.is_set():
        say(f"Saved {out} as it stands; the same command resumes it")
        raise KeyboardInterrupt
    spent = {"steps": made.steps, "minutes": made.minutes}
    files = {"policy": str(Path(out, STOCK_FILE)), "onnx": str(Path(out, ONNX_FILE))}
    return Result(run=str(out), **spent, **files, hold=interface.hold)
