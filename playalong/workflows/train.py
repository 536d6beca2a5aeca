"""`playalong train`: fit a featurizer and save it."""

from pathlib import Path
from typing import Any

from playalong.core.budget import Budget
from playalong.core.errors import InputError, require_path, require_seed
from playalong.core.locks import sole_use_of
from playalong.core.plugins import names_code
from playalong.core.progress import stage
from playalong.core.storage import PathLike, check_folder_is_free, is_saved
from playalong.featurizers.loading import FeaturizerSource, as_featurizer
from playalong.featurizers.registry import FEATURIZERS
from playalong.featurizers.training.devices import choose_device
from playalong.featurizers.training.distributed import own_rank, under_torchrun
from playalong.featurizers.training.resuming import is_unfinished
from playalong.games.maker import GameMaker, GameSource
from playalong.workflows.result import Result
from playalong.workflows.viewings import open_game, open_videos

_LEAST_MINUTES = 1e-4


@stage("Training the featurizer")
def train(
    method: FeaturizerSource,
    videos: Any,
    out: PathLike,
    *,
    env: GameSource | GameMaker | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    framerate: float | None = None,
    batches_per_step: int = 1,
    force: bool = False,
    **settings: Any,
) -> Result | None:
    """Fit a featurizer on videos, and save it.

    Args:
        method: A method's name, such as `tdc`, or your own class or module.
        videos: Anything that `generate_dataset` takes.
        out: The folder to write. An unfinished one resumes, unless `force`.
        env: The game to register the videos onto, which some methods also play.
        steps, minutes: The budget in gradient steps or in time, whichever ends first.
        settings: Keywords for the method's constructor.

    Returns the figures; under torchrun, only in the first process. Raises InputError for unreadable
    videos, or a setting that the method does not take.
    """
    require_seed(seed)
    budget = Budget(minutes, steps)
    require_path(out=out)
    if isinstance(method, str):  # a name, even if a saved model's folder is called the same
        method = _named(method)
    choose_device(device)
    with sole_use_of(None if own_rank() else out), open_game(env) as game:
        resumed = not force and is_unfinished(out)
        featurizer = as_featurizer(method, game, **settings)
        if own_rank() and not featurizer.learns_from_videos:
            return None
        if not resumed:
            check_folder_is_free(out, "featurizer", force)
        opened = [v.video for v in open_videos(videos, featurizer.frame_format, game, framerate)]
        if minutes is not None:
            minutes = max(_LEAST_MINUTES, minutes - budget.seconds_spent / 60)
        # A model that is being replaced stays whole until its successor is finished.
        replacing = force and is_saved(out, "featurizer")
        logs = Path(f"{Path(out).resolve()}-logs")
        featurizer.fit(
            opened,
            steps,
            env=game,
            minutes=minutes,
            seed=seed,
            device=device,
            log_dir=logs,
            save_to=None if replacing else out,
            batches_per_step=batches_per_step,
            distributed=under_torchrun(),
        )
        if own_rank():
            return None
        if replacing:
            featurizer.save(out, force=True)
    figures = {
        "model": str(out),
        "method": featurizer.method,
        "videos": len(opened),
        "frames": sum(map(len, opened)),
        "steps": featurizer.steps_trained,
        "game_steps": featurizer.game_steps,
        "seconds": budget.seconds_spent,
        "resumed": resumed,
        "validation": featurizer.validation,
        "logs": str(logs) if featurizer.steps_trained else None,
    }
    return Result(figures)


def _named(method: str) -> Any:
    if method == "module":
        raise InputError("module: give your own module as module:name, or train it from Python")
    if method not in FEATURIZERS and not names_code(method):
        raise InputError(
            f"{method}: no such method; choose from {', '.join(FEATURIZERS.names)}, "
            "or give your own as module:name"
        )
    return FEATURIZERS.load(method)
