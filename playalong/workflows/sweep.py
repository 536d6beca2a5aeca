"""`playalong sweep`: an agent for every clip, featurizer, reward, rule and seed, and one table."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from playalong.agents.models import algorithm_class
from playalong.agents.settings import AgentSettings
from playalong.core.errors import InputError, require_count, require_positive, require_seed
from playalong.core.jobs import run_jobs
from playalong.core.locks import sole_use_of
from playalong.core.migrations import FORMAT_VERSIONS
from playalong.core.plugins import label
from playalong.core.progress import Bar, say, stage
from playalong.core.storage import (
    PathLike,
    atomic_folder,
    check_folder_is_free,
    is_saved,
    reading,
    write_description,
)
from playalong.datasets.sources import find_videos
from playalong.datasets.video.clip import Clip
from playalong.featurizers.loading import FeaturizerSource, as_featurizer, needs_fitting
from playalong.featurizers.registry import FEATURIZERS
from playalong.games.maker import GameMaker, GameSource
from playalong.rewards.registry import DEFAULT_REWARD, RewardSource, describe_reward, reward_code
from playalong.visualize.sweep_table import row_name, summarise_runs, write_plot, write_table
from playalong.workflows.imitate import agent_settings
from playalong.workflows.inputs import RULE_OPTIONS, checked_rule
from playalong.workflows.result import Result
from playalong.workflows.resuming import identity
from playalong.workflows.sweep_run import (
    DEFAULT_FEATURIZER,
    DEFAULT_RULE,
    Choice,
    SweepRun,
    carry_out,
    read_rows,
)

_TABLE_FILE, _PLOT_FILE = "table.csv", "plot.png"
_VERSION_1_BYTES = 2**20  # of each file, by which that version knew it


@stage("Running the sweep")
def sweep(
    videos: Clip | PathLike | Sequence[Clip | PathLike],
    env: GameSource,
    out: PathLike,
    *,
    env_args: Mapping[str, Any] | None = None,
    featurizers: Sequence[FeaturizerSource] = (DEFAULT_FEATURIZER,),
    rewards: Sequence[RewardSource] = (DEFAULT_REWARD,),
    seeds: Sequence[int] = (0, 1, 2),
    minutes: float | None = None,
    steps: int | None = None,
    featurizer_steps: int | None = None,
    episodes: int = 20,
    settings: AgentSettings | None = None,
    workers: int | None = None,
    ray: str | None = None,
    **options: Any,
) -> Result:
    """Train and judge an agent for each video, featurizer, reward and seed, on one core each.

    Args:
        out: The folder to write. The same call skips finished runs and resumes the others.
        env_args: Keywords for `gym.make`.
        minutes, steps: The budget of each run.
        episodes: Games on which each agent is judged.
        ray: The address of a Ray cluster to run on.
        options: The agent's settings, such as `reward_only`, or `rule` and its fields. Each of the
            latter may be a list, such as `threshold=[0.5, 0.65]`, and all are crossed.

    Returns `table` and `runs`. A run that fails is listed in `failed`, and raises nothing.
    """
    require_positive(minutes=minutes)
    require_count(
        steps=steps, featurizer_steps=featurizer_steps, episodes=episodes, workers=workers
    )
    settings = replace(agent_settings(settings, options), workers=1)
    algorithm_class(settings.algorithm)
    rules = _rules(options)
    if options:
        raise TypeError(f"unexpected keyword argument {next(iter(options))!r}")
    featurizers, rewards, seeds = _listed(featurizers), _listed(rewards), _listed(seeds)
    for seed in seeds:
        require_seed(seed)
    if not (featurizers and rewards and seeds):
        raise InputError("a sweep needs at least one featurizer, one reward and one seed")
    game = GameMaker(env, env_args or {})
    budgets = {"minutes": minutes, "steps": steps, "featurizer_steps": featurizer_steps}
    shared = {"env": game.name, "game": game.identity, **budgets, "episodes": episodes}
    shared |= settings.as_dict()
    with sole_use_of(out):
        version = _check_folder(out, shared)
        choices = (
            _clips(_listed(videos), version),
            [_featurizer(source, version) for source in featurizers],
            [_reward(source) for source in rewards],
            rules,
        )
        folder = Path(out).absolute()
        if not is_saved(out, "sweep"):
            with atomic_folder(out, "sweep") as scratch:
                write_description(scratch, "sweep", {"shared": shared}, [_TABLE_FILE, _PLOT_FILE])
        terms = (game, settings, minutes, steps, featurizer_steps, episodes)
        every = (
            SweepRun(folder, clip, featurizer, reward, rule, int(seed), *terms)
            for clip, featurizer, reward, rule, seed in product(*choices, seeds)
        )
        runs = list({run.name: run for run in every}.values())
        waiting = [run for run in runs if not run.row_file.exists()]
        failed = _carry_out(waiting, workers, ray)
        all_rows = read_rows(folder, runs)
        whole_table = summarise_runs(list(all_rows.values()))
        write_table(folder / _TABLE_FILE, whole_table)
        write_plot(folder / _PLOT_FILE, whole_table, list(all_rows.values()))
    rows = [all_rows[run.name] for run in runs if run.name in all_rows]
    return Result(
        table=summarise_runs(rows),
        runs=rows,
        failed=failed,
        skipped=len(runs) - len(waiting),
        table_file=str(Path(out, _TABLE_FILE)),
        plot=str(Path(out, _PLOT_FILE)),
    )


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | range) else [given]


def _carry_out(runs: list[SweepRun], workers: int | None, ray: str | None) -> list[dict[str, Any]]:
    failed = []
    finished = run_jobs(carry_out, runs, workers=workers, ray=ray)
    for count, (run, error) in enumerate(Bar(finished, "Sweeping", len(runs), unit="run"), 1):
        if error is not None:
            failed.append({**run.labels, "error": str(error) or type(error).__name__})
            outcome = "failed"
        else:
            passed = json.loads(run.row_file.read_bytes())["audit_passed"]
            outcome = "done" if passed else "trained, but its route failed the audit"
        say(f"{count} of {len(runs)}: {row_name(run.labels)}, seed {run.seed}: {outcome}")
    return failed


def _check_folder(out: PathLike, shared: dict[str, Any]) -> int:
    """Its format version."""
    if not is_saved(out, "sweep"):
        check_folder_is_free(out, "sweep")
        return FORMAT_VERSIONS["sweep"]
    with reading(out, "sweep") as saved:
        began, version = dict(saved["shared"]), saved["format_version"]
    if version == 1:
        began |= {"reward_only": False, "cloning": not began["true_start_only"]}
    else:
        del began["env"]  # `game` says the same by content
    if different := [name for name in began if began[name] != shared.get(name)]:
        raise InputError(
            f"{out}: holds a sweep with another {', '.join(different)}, so its runs could not be "
            "compared with these; repeat its options, or choose another folder"
        )
    return version


def _clips(videos: list[Any], version: int) -> list[Choice]:
    clips: list[Any] = []
    for video in videos:
        clip = video if isinstance(video, Clip) else Clip(video)
        clips += [clip] if is_saved(clip.path, "route") else find_videos(clip)
    if not clips or not all(isinstance(clip, Clip) for clip in clips):
        raise InputError("a sweep takes video files, folders of them, or saved routes")
    whole = [replace(clip, path=Path(clip.path).absolute()) for clip in clips]
    return [
        Choice(_file_id(Path(c.path), version, c.start, c.end, c.crop), Path(c.path).name, c)
        for c in whole
    ]


def _featurizer(source: Any, version: int) -> Choice:
    if isinstance(source, str) and (source == DEFAULT_FEATURIZER or source in FEATURIZERS):
        return Choice(_safe(source), source, source)
    if isinstance(source, str | os.PathLike) and is_saved(source, "featurizer"):
        path = Path(source).absolute()
        return Choice(_file_id(path, version), path.name, path)
    if not needs_fitting(source):
        as_featurizer(source)  # refuses what is none
    return Choice(_id(label(source), identity(source)), label(source), source)


def _reward(source: Any) -> Choice:
    name, installed = describe_reward(source).values()
    return Choice(
        _safe(name) if installed else _id(name, identity(reward_code(source))), name, source
    )


def _rules(options: dict[str, Any]) -> list[Choice]:
    """Every combination of the `options` that concern the rule. They are taken out."""
    given = {name: _listed(options.pop(name)) for name in RULE_OPTIONS if name in options}
    given = {name: values for name, values in given.items() if values}
    choices = []
    for values in product(*given.values()):
        chosen = dict(zip(given, values, strict=True))
        chosen = {name: value for name, value in chosen.items() if value not in (None, "default")}
        checked_rule(**chosen)
        name = " ".join(f"{name}={value}".removeprefix("rule=") for name, value in chosen.items())
        choices.append(
            Choice(_id(name, name) if name else DEFAULT_RULE, name or DEFAULT_RULE, chosen)
        )
    return choices


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name)[:40]


def _id(name: str, content: Any) -> str:
    return f"{_safe(name)}-{hashlib.sha256(json.dumps(content).encode()).hexdigest()[:8]}"


def _file_id(path: Path, version: int, *details: object) -> str:
    """A safe name that depends on contents, so that a sweep can move and still skip its runs."""
    if version > 1:
        return _id(path.stem, [identity(path), details])
    digest = hashlib.sha256(json.dumps(details).encode())
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                digest.update(b"%d" % file.stat().st_size + stream.read(_VERSION_1_BYTES))
    return f"{_safe(path.stem)}-{digest.hexdigest()[:8]}"
