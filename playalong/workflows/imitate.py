"""`playalong imitate`: from a video to a trained agent and its report."""

import warnings
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from playalong import __version__
from playalong.agents.averaging import learn_in_worker
from playalong.agents.episodes import summarise
from playalong.agents.evaluation import PATIENCE, closing_episodes, closing_seconds
from playalong.agents.failures import diagnose
from playalong.agents.interface import Interface, require_fit
from playalong.agents.learning import LeaderCallback
from playalong.agents.models import DOES_NOT_FIT, algorithm_class, untrained_model
from playalong.agents.observations import make_observer
from playalong.agents.run import (
    LOG_FOLDER,
    REPORT_FILE,
    Run,
    RunRecord,
    load_weights,
    require_agent,
)
from playalong.agents.settings import AgentSettings
from playalong.agents.timed.rehearsal import Rehearsal
from playalong.agents.training import Learner, Training
from playalong.agents.tuning import AgentTuning
from playalong.core.budget import Budget
from playalong.core.errors import InputError, require_path, wrong_kind
from playalong.core.locks import sole_use_of
from playalong.core.progress import say, stage
from playalong.core.randomness import keeping_global_generators
from playalong.core.scalars import ScalarLog
from playalong.core.storage import PathLike, check_folder_is_free, is_saved, write_page
from playalong.core.workers import at_most_threads, one_thread, standing_by, worker_count, working
from playalong.demos.demonstration import Demonstration
from playalong.featurizers.loading import FeaturizerSource
from playalong.featurizers.training.loop import choose_device
from playalong.followers.beyond import Explored
from playalong.followers.completion import SEARCH_IMPORTS
from playalong.games.maker import GameMaker, GameSource
from playalong.recipes.choice import (
    AUTO,
    RECIPES,
    choose_recipe,
    require_recipe,
)
from playalong.recipes.recipe import Recipe
from playalong.rewards.base import Reward
from playalong.rewards.identity import SavedReward
from playalong.rewards.registry import RewardSource
from playalong.rewards.trials import Trial
from playalong.timing.preparation import make_timetable
from playalong.visualize.report import render_report
from playalong.workflows.audit import quick_audit, replayed
from playalong.workflows.bco import cloning_choice, imitate_by_cloning
from playalong.workflows.beyond import extended, require_explorable
from playalong.workflows.given import Planned, needs_own_code
from playalong.workflows.inputs import Inputs, VideoSources
from playalong.workflows.planning import plan_for_training
from playalong.workflows.rereading import reread
from playalong.workflows.result import Result
from playalong.workflows.resuming import require_same
from playalong.workflows.route import route_figures

DEFAULT_MINUTES = 20.0
_EXPLORING_SHARE = 0.25
_REPORT_SECONDS = 4


class _Asked(NamedTuple):
    request: dict[str, Any]
    settings: AgentSettings
    tuning: AgentTuning
    start_from: PathLike | None
    earlier: RunRecord | None  # of the run to start from
    ignore_audit: bool
    recipe: str


@keeping_global_generators()
@stage("Imitating the video")
def imitate(
    video: VideoSources,
    env: GameSource | GameMaker | None = None,
    out: PathLike = "",
    *,
    recipe: str = AUTO,
    minutes: float | None = None,
    steps: int | None = None,
    featurizer: FeaturizerSource | None = None,
    reward: RewardSource | None = None,
    settings: AgentSettings | None = None,
    tuning: AgentTuning = AgentTuning(),
    start_from: PathLike | None = None,
    ignore_audit: bool = False,
    device: str = "cpu",
    force: bool = False,
    seconds_already_spent: float = 0.0,
    **options: Any,
) -> Result:
    """Make a route from a video, audit its reward, train an agent on it, and judge that agent.

    Args:
        video: A video, a route or a demonstration, as an object or a path, or a list to merge.
        env: The game's name, an env to copy, or a function that makes one. A route or a
            demonstration may name its own.
        out: The run's folder. The same call resumes a run that was interrupted there.
        recipe: `auto`, `paper`, `game`, `state` or `pixels`. Other arguments override its parts.
        minutes, steps: The budget for the whole job, or in agent steps, over all invocations.
            With neither, training stops once the route is learned, or after 20 minutes.
        featurizer, reward: A name, or your own code, in place of the recipe's.
        settings, tuning: The learner's flags as one object, and its tuned numbers.
        start_from: A run whose agent is the starting point.
        options: The other flags, such as `seed`, `env_args`, `reward_only` and `set`.

    Returns the figures that `--json` prints. Raises InputError for bad input, and for a reward
    that fails its audit unless `ignore_audit`.
    """
    require_path(out=out)
    if not out:
        raise InputError("imitate needs `out`, the folder to write")
    require_recipe(recipe)
    budget = Budget.requested(minutes, steps, DEFAULT_MINUTES)
    budget.charge(seconds_already_spent)
    settings, device = agent_settings(settings, options), str(choose_device(device))
    if settings.algorithm != "bco":
        algorithm_class(settings.algorithm)
    inputs = Inputs.checked(video, env, featurizer=featurizer, reward=reward, **options)
    inputs = replace(inputs, device=device)
    with inputs.game.under(settings.protocol)() as game:
        protocol = game.member("protocol")
        require_fit(game, settings)
        if settings.explore:
            require_explorable(game)
    if cloning := cloning_choice(inputs, settings, recipe, out, start_from):
        with sole_use_of(out), at_most_threads(settings.workers):
            return imitate_by_cloning(inputs, out, budget, settings, cloning, force)
    if start_from is not None:
        require_agent(start_from)
        if Path(out).resolve() == Path(start_from).resolve():
            raise InputError(f"{out}: a run cannot replace the one that it starts from")
    request = inputs.request(start_from, **({} if recipe == AUTO else {"recipe": recipe}))
    earlier = None if start_from is None else RunRecord.load(start_from)
    asked = _Asked(request, settings, tuning, start_from, earlier, ignore_audit, recipe)
    with sole_use_of(out), at_most_threads(settings.workers):
        run = None if force else _unfinished_run(out, inputs, request, settings)
        if run is None:
            check_folder_is_free(out, "run", force)
        imports = (SEARCH_IMPORTS, learn_in_worker.__module__)
        with standing_by(worker_count(settings.workers) - 1, *imports):
            if run is None:
                run, trial = _new_run(out, inputs, budget, asked, force)
            else:
                budget.charge(60 * run.record.minutes)
                say(f"Resuming {out} from step {run.record.steps:,}")
                trial = replayed(run.reward, run.demonstration, inputs.game)
            if run.record.exploring is not None:
                run, trial = _explored(run, inputs, budget, asked)
            if run.record.keeps_time and run.timetable is None:
                _make_timetable(run, inputs, budget)
            with inputs.game() as game:
                shares = _recipe_of(run.record).rereadings(game) if run.route.reader else ()
            for share in shares[run.record.rereadings :]:
                part = budget.part(share, run.record.steps)
                learner = _train(run, inputs, part, device, start_from, trial)
                run = reread(run, learner.model, inputs, budget)
            rehearses = run.record.keeps_time and protocol != "sticky"
            kept_back = rehearses * run.record.tuning.timed.rehearsal.share
            part = budget.less(kept_back * 60 * (budget.rest().minutes or 0))
            learner = _train(run, inputs, part, device, start_from, trial)
        if rehearses:
            _rehearse(run, inputs, budget.less(closing_seconds(budget)))
        judging = inputs.game.under(settings.protocol), inputs.seed, budget.less(_REPORT_SECONDS)
        run.record.episodes = closing_episodes(run.agent, *judging, PATIENCE)
        _write_report(run, trial)
        run.record.finished, run.record.minutes = True, budget.seconds_spent / 60
        run.save(learner.model)
    return Result(
        run=str(out),
        report=str(run.folder / REPORT_FILE),
        minutes=round(run.record.minutes, 2),
        steps=run.record.steps,
        game_reward_weight=settings.game_reward_weight,
        recipe=run.record.recipe,
        algorithm=settings.algorithm,
        protocol=protocol,
        reward="timed" if run.record.keeps_time else run.record.reward.name,
        survey_steps=run.record.survey_steps,
        rehearsal_steps=run.record.rehearsal_steps,
        used=run.record.used,
        observes=run.record.interface.observes,
        hold=run.record.interface.hold,
        route=route_figures(Planned(run.route, run.demonstration)),
        audit=run.record.audit,
        failures=[asdict(stretch) for stretch in run.record.failures],
        **summarise(run.record.episodes),
    )


def agent_settings(settings: AgentSettings | None, options: dict[str, Any]) -> AgentSettings:
    """`settings`, changed by those `options` that are its fields. They are taken out."""
    if not isinstance(settings, AgentSettings | None):
        raise wrong_kind("settings", "an AgentSettings", settings)
    changes = {f.name: options.pop(f.name) for f in fields(AgentSettings) if f.name in options}
    return AgentSettings(**changes) if settings is None else replace(settings, **changes)


def _unfinished_run(
    out: PathLike, inputs: Inputs, request: dict[str, Any], settings: AgentSettings
) -> Run | None:
    if not is_saved(out, "run") or (record := RunRecord.load(out)).finished:
        return None
    settings = settings.with_defaults(**record.settings.chosen._asdict())
    began, asked = record.request | record.settings.as_dict(), request | settings.as_dict()
    if "contents" not in began:  # version 1 had no flag for it
        asked["cloning"] = settings.cloning and not settings.true_start_only
    require_same(out, "run", began, asked)
    own = inputs.featurizer if needs_own_code(Path(out, "route")) else None
    run = Run.load(out, own, inputs.reward)
    if run.record.recipe is None:
        say(f"{out}: an earlier release began it; it goes on under today's trainer")
        with inputs.game() as game:
            recipe = choose_recipe(AUTO, game, run.route.featurizer).recipe
        run.record.recipe, run.record.tuning = recipe.name, recipe.tuning(run.record.tuning)
    return replace(run, reward=run.reward.fresh(run.route.detached()))


def _new_run(
    out: PathLike, inputs: Inputs, budget: Budget, asked: _Asked, force: bool
) -> tuple[Run, Trial | None]:
    """A folder with the audited route, and the demonstration as it was played against that."""
    settings = asked.settings
    (recipe, reason), (route, found) = plan_for_training(inputs, budget, settings, asked.recipe)
    say(f"Recipe: {recipe.name}, since {reason}")
    source = inputs.reward or route.featurizer.usual_reward
    reward = replace(inputs, reward=source).reward_for(route)
    tuning = inputs.changes.to("agent", recipe.tuning(asked.tuning))
    with inputs.game() as game:
        actions, interface = (
            game.actions,
            Interface.of(game, route, recipe.settings(game, settings, route)),
        )
    keeps_time = _keeps_time(recipe, inputs, asked, Planned(route, found))
    # Find out now, before a folder is written, whether an agent to start from fits.
    if (earlier := asked.earlier) is not None and keeps_time:
        if (earlier.actions, earlier.settings.algorithm) != (list(actions), settings.algorithm):
            raise InputError(f"{asked.start_from}: {DOES_NOT_FIT}")
        shapes = earlier.tuning.timed
        timed = replace(tuning.timed, hints=shapes.hints, network=shapes.network)
        tuning = replace(tuning, timed=timed)
    elif earlier is not None and asked.start_from is not None:
        tuning = replace(tuning, observation=earlier.tuning.observation)
        if interface.state and earlier.interface.state:
            interface = replace(interface, state=earlier.interface.state)
        choices = interface.space(actions)
        space = make_observer(reward, choices, interface, tuning.observation).space
        model = untrained_model(space, choices, settings, tuning)
        load_weights(asked.start_from, model, other_route=True)
    is_ignored = asked.ignore_audit or not recipe.obeys_audit
    audit, trial = _quick_audit(reward, found, inputs, is_ignored)
    saved = SavedReward.of(source, reward)
    record = RunRecord(
        asked.request, settings, __version__, audit, saved, recipe.name, tuning, actions
    )
    record.interface, record.minutes = interface, budget.seconds_spent / 60
    record.exploring, record.keeps_time = Explored() if settings.explore else None, keeps_time
    return Run.create(out, reward, record, found, force), trial


def _recipe_of(record: RunRecord) -> Recipe:
    assert record.recipe is not None
    return RECIPES[record.recipe]


def _explored(run: Run, inputs: Inputs, whole: Budget, asked: _Asked) -> tuple[Run, Trial | None]:
    """The run, on the route that exploring extends. Its progress is saved after each round."""
    record = run.record
    assert record.exploring is not None

    def save(explored: Explored) -> None:
        record.exploring, record.minutes = explored, whole.seconds_spent / 60
        run.save()

    budget = Budget(whole.minutes and _EXPLORING_SHARE * whole.minutes, whole.steps)
    source = inputs.reward or run.route.featurizer.usual_reward
    given, inputs = inputs, replace(inputs, reward=source)
    planned = Planned(run.route, run.demonstration)
    planned = extended(planned, inputs, budget, record.settings.workers, record.exploring, save)
    route, found = planned
    record.keeps_time = _keeps_time(_recipe_of(record), given, asked, planned)
    reward = inputs.reward_for(route)
    record.audit, trial = _quick_audit(reward, found, inputs, asked.ignore_audit)
    record.reward = SavedReward.of(source, reward)
    record.exploring, record.minutes = None, whole.seconds_spent / 60
    return Run.create(run.folder, reward, record, found, force=True), trial


def _keeps_time(recipe: Recipe, inputs: Inputs, asked: _Asked, planned: Planned) -> bool:
    """A named reward rules it out, and an agent to start from keeps its own design."""
    is_timed = asked.earlier is not None and asked.earlier.keeps_time
    if inputs.reward is None and (is_timed or asked.start_from is None):
        with inputs.game(exact=True) as game:
            if recipe.keeps_time(game, asked.settings, *planned):
                return True
    if is_timed:
        raise InputError(
            f"{asked.start_from}: its agent keeps time with a demonstration, and this run's cannot"
        )
    return False


def _make_timetable(run: Run, inputs: Inputs, budget: Budget) -> None:
    record, route, found = run.record, run.route, run.demonstration
    assert found is not None
    workers = worker_count(record.settings.workers, inputs.game, route.featurizer)
    settings, maker = record.tuning.timed.timing, inputs.game.under(record.settings.protocol)
    timetable, record.survey_steps = make_timetable(route, found, maker, workers, settings)
    record.minutes = budget.seconds_spent / 60
    run.keep_time(timetable)


def _quick_audit(
    reward: Reward, found: Demonstration | None, inputs: Inputs, is_ignored: bool
) -> tuple[dict[str, Any], Trial | None]:
    (audit, trial), route = quick_audit(reward, found, inputs), reward.route
    failure = f"{route.name}: its reward failed the audit. {' '.join(audit.problems)}"
    if audit.passed:
        say(f"{len(route)} checkpoints. {audit.verdict}")
    elif is_ignored:
        warnings.warn(f"{failure} Training goes on all the same.", stacklevel=1)
    else:
        raise InputError(
            f"{failure}\n`playalong route` with the same flags writes a report that shows this. "
            "To train all the same, pass --ignore-audit (ignore_audit=True)."
        )
    return asdict(audit), trial


def _train(
    run: Run,
    inputs: Inputs,
    budget: Budget,
    device: str,
    start_from: PathLike | None,
    trial: Trial | None,
) -> Learner:
    record, recipe, reward = run.record, _recipe_of(run.record), run.reward.without_video()
    with inputs.game() as game:
        settings = recipe.settings(game, record.settings, run.route)
    settings = recipe.timed_settings(settings) if record.keeps_time else settings
    record.settings = replace(record.settings, **settings.chosen._asdict())
    found = run.demonstration if recipe.trains_on_demonstrations else None
    # Workers are sent only what training reads, and so no frames.
    found = found and Demonstration(
        found.actions, found.seed, is_finer=found.is_finer, cursors=found.cursors
    )
    # Each worker needs two games to fill a batch, and a GPU is not shared.
    wanted = (
        min(worker_count(settings.workers), settings.chosen.envs // 2 or 1)
        if device == "cpu"
        else 1
    )
    workers = worker_count(wanted, inputs.game, reward)
    # Later invocations and other seeds must not replay the same games.
    seed = (inputs.seed * 1009 + record.steps) % 2**31
    terms = record.tuning, seed, workers, device, record.interface
    training = Training(
        inputs.game.under(settings.protocol), reward, settings, *terms, found, run.timetable
    )
    with working(workers - 1, partial(learn_in_worker, training)) as lines:
        learner = training.learner()
        model, curriculum = learner.model, learner.curriculum
        record.used = {
            "search": run.demonstration is not None,
            "cloning": learner.cloning is not None or record.keeps_time,
            "snapshot_starts": curriculum.uses_snapshots,
            **({"exploring_by_game_score": True} if run.route.source.beyond else {}),
        }
        if record.steps:
            load_weights(run.folder, model)
            model.num_timesteps = record.steps
        elif start_from is not None:
            load_weights(start_from, model, other_route=True)
        elif learner.cloning is not None:
            learner.cloning.pretrain(model.policy)

        def save() -> None:
            record.minutes = budget.seconds_spent / 60
            if reward.pays_for_checkpoints:
                record.failures = diagnose(leader.latest, run.route)
            run.save(model)

        learning = budget.less(closing_seconds(budget))
        log = ScalarLog(run.folder / LOG_FOLDER)
        leader = LeaderCallback(training, learner, lines, learning, record.history, save, log)
        try:
            leader.train()
        except KeyboardInterrupt:
            _write_report(run, trial)
            run.save()
            say(f"Saved {run.folder}; the same command resumes it")
            raise
        finally:
            curriculum.close()
            log.close()
    return learner


def _rehearse(run: Run, inputs: Inputs, budget: Budget) -> None:
    record, rng = run.record, np.random.default_rng(inputs.seed)
    with inputs.game.under(record.settings.protocol)() as game, one_thread():
        rehearsal = Rehearsal(run.agent(game.actions), game, rng, record.tuning.timed.rehearsal)
        rehearsal.run(lambda: budget.is_spent(rehearsal.steps))
    record.rehearsal_steps = rehearsal.steps
    run.remember(rehearsal.choices)


@stage("Writing the report")
def _write_report(run: Run, trial: Trial | None) -> None:
    page = render_report(run.route, run.record.audit, trial, run.record, None, run.demonstration)
    write_page(run.claim(REPORT_FILE), page, force=True)
