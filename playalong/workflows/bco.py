"""`playalong imitate --algorithm bco`: from videos to an agent, by labelling their actions."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from playalong.agents.bco.inverse import InverseModel
from playalong.agents.bco.settings import BcoSettings
from playalong.agents.bco.training import clone
from playalong.agents.distilled.dagger import DistilSettings, Teaching
from playalong.agents.distilled.saved import KIND, PATIENCES_A_SCORE, Distilled
from playalong.agents.distilled.student import network_for
from playalong.agents.episodes import Episode, summarise
from playalong.agents.evaluation import PATIENCE, closing_episodes, closing_seconds
from playalong.agents.interface import Interface
from playalong.agents.run import REPORT_FILE
from playalong.agents.settings import AgentSettings
from playalong.core.budget import Budget, Timer
from playalong.core.errors import InputError
from playalong.core.interrupts import deferring_interrupts
from playalong.core.process import keeping_freed_memory
from playalong.core.progress import say
from playalong.core.storage import PathLike, check_folder_is_free, is_saved, write_page
from playalong.core.workers import worker_count
from playalong.featurizers.training.devices import choose_device
from playalong.recipes.choice import PIXELS, STATE, Choice, choose_recipe
from playalong.visualize.report import render_cloning
from playalong.workflows.inputs import Inputs
from playalong.workflows.label import INVERSE_FOLDER, observations_in
from playalong.workflows.planning import plan_for_training
from playalong.workflows.result import Result
from playalong.workflows.resuming import require_same

_SAVE_EVERY_SECONDS, _SAVING_SECONDS = 60, 6


def cloning_choice(
    inputs: Inputs, settings: AgentSettings, recipe: str, out: PathLike, start_from: PathLike | None
) -> Choice | None:
    """The recipe, if the videos are to be cloned: on request, or since no route would fit."""
    for_rewards = {
        "reward": inputs.reward,
        "follower": inputs.offers_demonstration,
        "start_from": start_from,
        "explore": settings.explore,
        "game_reward_weight": settings.game_reward_weight,
        "rule": inputs.rule_over(None),
    }
    given = [name for name, value in for_rewards.items() if value]
    if settings.algorithm == "bco" and given:
        raise InputError(f"bco has no reward, search or earlier agent, so it takes no {given[0]}")
    has_videos = all(one.clip for one in inputs.each())
    is_open = settings.algorithm == "ppo" and not (given or settings.reward_only)
    is_open &= inputs.featurizer is None and has_videos and not is_saved(out, "run")
    if not (is_open or settings.algorithm == "bco"):
        return None
    with inputs.game() as game:
        choice = choose_recipe(recipe, game, inputs.featurizer)
        if is_open:
            reason = "each reset makes a new course, which no route describes"
            return Choice(PIXELS, reason) if choice.recipe.clones_videos(game) else None
    if choice.recipe is STATE and settings.observe != "pictures":
        return choice
    if inputs.featurizer is not None or not has_videos:
        raise InputError("bco on pictures takes videos, and no featurizer or route")
    return Choice(PIXELS, "bco takes whole pictures")


def _watched(
    inputs: Inputs, settings: AgentSettings, choice: Choice, budget: Budget, tuned: BcoSettings
) -> tuple[InverseModel, list[np.ndarray]]:
    """An untrained model, and the videos as it takes them."""
    with inputs.game() as game:
        if choice.recipe is not STATE:
            rate = game.steps_per_second * game.is_continuous
            interface = Interface.on_pictures(game, max(1, int(rate / tuned.actions_a_second)))
            model = InverseModel(inputs.game.description, game.actions, interface)
            return model, _videos_for(model, inputs)
        route = plan_for_training(inputs, budget, settings, STATE.name)[1].route
        if route.reader is None:
            raise InputError(f"bco takes states from the state featurizer, not {route!r}")
        interface = Interface.of(game, route, replace(settings, observe="state"))
        assert interface.state is not None
        mean, deviation = interface.state
        # What the picture does not show cannot be learned from a video.
        interface = replace(
            interface, state=[mean, np.multiply(deviation, route.reader.shown).tolist()]
        )
        model = InverseModel(inputs.game.description, game.actions, interface, route.reader)
    return model, [video.astype(np.float32) for video in route.state_videos()]


def _videos_for(model: InverseModel, inputs: Inputs) -> list[np.ndarray]:
    with inputs.game() as game:
        clips = [one.clip for one in inputs.each()]
        return [observations_in(clip, model, game, inputs.steps_per_frame) for clip in clips]


def imitate_by_cloning(
    inputs: Inputs,
    out: PathLike,
    budget: Budget,
    settings: AgentSettings,
    choice: Choice,
    force: bool,
) -> Result:
    """The folder is a plain agent's, as `distil` writes, with the inverse model and a report."""
    tuned, maker = inputs.changes.to("bco", BcoSettings()), inputs.game.under(settings.protocol)
    request = inputs.request(recipe=choice.recipe.name, protocol=settings.protocol)
    begun = Distilled.load(out) if is_saved(out, KIND) and not force else None
    if begun is not None and begun.request is not None:
        require_same(out, "run", begun.request, request)
        budget.charge(60 * begun.minutes)
        say(f"Resuming {out} from step {begun.steps:,}")
    else:
        check_folder_is_free(out, KIND, force)
    say(f"Recipe: {choice.recipe.name} with bco, since {choice.reason}")
    if begun is None:
        inverse, videos = _watched(inputs, settings, choice, budget, tuned)
    else:
        inverse = InverseModel.load(Path(out, INVERSE_FOLDER))
        read = replace(inputs, featurizer=inverse.reader)
        videos = _watched(read, settings, choice, budget, tuned)[1]
    policy = partial(network_for, inverse.interface, inverse.actions)
    teaching = Teaching(policy, choose_device(inputs.device), inputs.seed)
    about = {"video": request["video"], "bco": asdict(tuned)}
    made = Distilled(
        inverse.game, inverse.actions, inverse.interface, DistilSettings(), inputs.seed
    )
    made = begun or replace(made, teacher=about, request=request)
    if begun is not None:
        begun.resume(out, teaching)
    episodes: list[Episode] = []
    saving = Timer(_SAVE_EVERY_SECONDS)

    def add_to(folder: Path) -> None:
        inverse.save(folder / INVERSE_FOLDER)
        page = render_cloning(made, inverse, videos[0], episodes)
        write_page(folder / REPORT_FILE, page)

    def save() -> None:
        made.steps, made.minutes = teaching.steps, round(budget.seconds_spent / 60, 2)
        made.save(out, teaching, True, add_to)  # the folder is free, or is this job's own

    def after_round(figures: dict[str, float]) -> bool:
        made.history.append({"steps": teaching.steps, **figures})
        if saving.rings():
            save()
        return interrupt.is_set()

    learning = budget.less(closing_seconds(budget) + _SAVING_SECONDS)
    terms: Any = learning, inputs.seed, worker_count(settings.workers, maker), after_round, tuned
    with deferring_interrupts() as interrupt, keeping_freed_memory():
        clone(videos, maker, inverse, teaching, *terms)
        save()
    if interrupt.is_set():
        say(f"Saved {out}; the same command resumes it")
        raise KeyboardInterrupt
    agent = partial(made.agent, out, greedy=False, game=None)
    limits = budget.less(_SAVING_SECONDS), PATIENCES_A_SCORE * PATIENCE
    episodes, made.request = closing_episodes(agent, maker, inputs.seed, *limits), None
    save()
    with maker() as game:
        protocol = game.member("protocol")
    return Result(
        run=str(out),
        report=str(Path(out, REPORT_FILE)),
        inverse_model=str(Path(out, INVERSE_FOLDER)),
        minutes=made.minutes,
        steps=made.steps,
        game_reward_weight=0.0,
        recipe=choice.recipe.name,
        algorithm="bco",
        protocol=protocol,
        reward=None,
        used=dict.fromkeys(("search", "cloning", "snapshot_starts"), False),
        observes=made.interface.observes,
        hold=made.interface.hold,
        **summarise(episodes),
    )
