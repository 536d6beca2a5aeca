"""The training loop that every method shares."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from playalong.core.budget import Budget, Timer
from playalong.core.errors import InputError, require_count
from playalong.core.locks import sole_use_of
from playalong.core.process import keeping_freed_memory
from playalong.core.progress import PERCENTAGE, Bar
from playalong.core.scalars import ScalarLog
from playalong.core.storage import PathLike, check_folder_is_free
from playalong.featurizers.training.devices import choose_device, seed_device, seeded
from playalong.featurizers.training.distributed import Team, own_rank, process_group
from playalong.featurizers.training.protocol import Scalars, Task, Trainable
from playalong.featurizers.training.resuming import (
    flatten_optimizer,
    is_unfinished,
    require_same,
    restore_optimizer,
    resume_optimizer,
    resume_weights,
)
from playalong.featurizers.training.validation import has_collapsed

__all__ = ["choose_device", "flatten_optimizer", "is_unfinished", "restore_optimizer", "train"]

_SAVE_EVERY_SECONDS = 60
_LOG_EVERY_STEPS = 10
_VALIDATE_EVERY_STEPS = 250


def train(
    featurizer: Trainable,
    make_task: Callable[[np.random.Generator], Task],
    budget: Budget,
    *,
    seed: int = 0,
    device: str = "auto",
    log_dir: PathLike | None = None,
    save_to: PathLike | None = None,
    progress: bool = True,
    batches_per_step: int = 1,
    distributed: bool = False,
    inputs: dict[str, Any] | None = None,
) -> None:
    """Minimise a task's loss. Each step draws from (seed, step), so a resumed run is the same.

    `inputs` are what the task is made from, which a resumed run must repeat.
    """
    require_count(batches_per_step=batches_per_step)
    network = featurizer.network
    with (
        sole_use_of(None if distributed and own_rank() else save_to),
        process_group(choose_device(device), distributed) as target,
        seeded(target, seed),
        keeping_freed_memory(),
    ):
        resuming = save_to is not None and is_unfinished(save_to)
        if save_to is not None and resuming:
            require_same(featurizer, save_to, seed, inputs or {})
            resume_weights(featurizer, save_to)
        elif save_to is not None:
            check_folder_is_free(save_to, "featurizer")
        if featurizer.steps_trained == 0:
            _initialise(featurizer._untrained_part())
        network.to(target)
        task = make_task(np.random.default_rng(seed))
        budget = budget.rest()  # so that own play does not use up the start of the schedule
        parameters = [p for p in network.parameters() if p.requires_grad]
        optimizer = torch.optim.Adam(parameters, featurizer.tuning.learning_rate, fused=True)
        step = resume_optimizer(optimizer, save_to) if save_to and resuming else 0
        team = Team(network, batches_per_step, distributed)
        if team.leaders(step) != step:
            raise InputError(f"{save_to}: every machine must see this folder, to resume from it")
        if team.rank:
            log_dir, save_to, progress = None, None, False
        log = None if log_dir is None else ScalarLog(log_dir)
        title = f"Training {featurizer.method}"
        bar = Bar(desc=title, total=100, bar_format=PERCENTAGE, disable=not progress)
        saving = Timer(_SAVE_EVERY_SECONDS)

        def save_unfinished(path: PathLike) -> None:
            unfinished = {"step": step, "seed": seed, "inputs": inputs or {}}
            featurizer._write(path, True, unfinished, flatten_optimizer(optimizer))

        try:
            while (share := team.leaders(budget.share_spent(step))) < 1:
                losses = _step(featurizer, task, team, optimizer, [seed, step], share)
                step += 1
                featurizer.steps_trained += 1
                bar.n = 100 * budget.share_spent(step)
                if step % _LOG_EVERY_STEPS == 1:
                    # Only now, since reading a value waits for the GPU.
                    scalars = {name: value.item() for name, value in losses.items()}
                    bar.set_postfix({"step": str(step), **scalars}, refresh=False)
                    if log:
                        log.add("train", scalars, featurizer.steps_trained)
                if log and step % _VALIDATE_EVERY_STEPS == 0:
                    _validate(featurizer, task, log)
                if save_to and saving.rings():
                    save_unfinished(save_to)
            _validate(featurizer, task, log)
        except KeyboardInterrupt:
            if save_to:
                save_unfinished(save_to)
            raise
        finally:
            network.eval()
            bar.close()
            if log:
                log.close()
        if save_to:
            featurizer._write(save_to, True)
    if featurizer.steps_trained == 0:
        warnings.warn("time ran out before the first training step; allow more", stacklevel=3)
    elif featurizer.validation and has_collapsed(
        featurizer.validation, featurizer.tuning.validation
    ):
        warnings.warn(
            f"the {featurizer.method} embedding has collapsed: different frames get nearly the "
            "same vector. Train for longer, and check that the videos show movement",
            stacklevel=3,
        )


def _validate(featurizer: Trainable, task: Task, log: ScalarLog | None) -> None:
    """Record a task's validation figures, if it has any."""
    if not hasattr(task, "validate"):
        return
    featurizer.network.eval()
    featurizer.validation = task.validate()
    if log:
        log.add("validation", featurizer.validation, featurizer.steps_trained)


def _initialise(network: torch.nn.Module) -> None:
    """Draw fresh weights, so that the seed alone decides the result."""
    for module in network.modules():
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()  # type: ignore[operator]


def _step(
    featurizer: Trainable,
    task: Task,
    team: Team,
    optimizer: torch.optim.Optimizer,
    entropy: list[int],
    share_done: float,
) -> Scalars:
    def draw(batch: int) -> Scalars:
        rng = np.random.default_rng([*entropy, batch])
        seed_device(featurizer.device, int(rng.integers(2**31)))
        return task(rng, share_done)

    warm_up = min(1.0, (entropy[1] + 1) / featurizer.tuning.warm_up_steps)
    floor = featurizer.tuning.final_rate_share
    decay = floor + (1 - floor) * (1 + math.cos(math.pi * share_done)) / 2
    optimizer.param_groups[0]["lr"] = featurizer.tuning.learning_rate * warm_up * decay
    featurizer.network.train()
    optimizer.zero_grad()
    scalars = team.backward(draw)
    optimizer.step()
    return scalars
