"""One run of a sweep, as a worker carries it out, and the row that it leaves."""

import json
import re
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import msgspec

from playalong.agents.cues import Cues
from playalong.agents.run import Run, RunRecord
from playalong.agents.settings import AgentSettings
from playalong.core.errors import InputError
from playalong.core.storage import atomic_file, is_saved
from playalong.core.workers import one_thread
from playalong.featurizers.loading import load_featurizer, needs_fitting
from playalong.featurizers.registry import FEATURIZERS
from playalong.featurizers.training.loop import is_unfinished
from playalong.games.maker import GameMaker
from playalong.rewards.registry import DEFAULT_REWARD
from playalong.routes.route import Route
from playalong.workflows.given import needs_own_code
from playalong.workflows.imitate import imitate
from playalong.workflows.rollout import rollout
from playalong.workflows.train import train

DEFAULT_FEATURIZER = DEFAULT_RULE = "default"
_COLUMNS = ("clip", "featurizer", "reward", "rule")
_VERSION_1_NAME = re.compile(r"(.*?-[0-9a-f]{8})-(.+)-(\d+)")


class Choice(NamedTuple):
    """One clip, featurizer, reward or rule."""

    id: str
    label: str
    source: Any


class _Row(TypedDict):
    mean_score: float
    win_rate: float | None
    steps: float
    minutes: float
    audit_passed: bool


@dataclass(frozen=True)
class SweepRun:
    sweep: Path
    clip: Choice
    featurizer: Choice
    reward: Choice
    rule: Choice
    seed: int
    game: GameMaker
    settings: AgentSettings
    minutes: float | None
    steps: int | None
    featurizer_steps: int | None
    episodes: int

    @property
    def choices(self) -> dict[str, Choice]:
        return {column: getattr(self, column) for column in _COLUMNS}

    @property
    def name(self) -> str:
        reward = "" if self.reward.id == DEFAULT_REWARD else f"-{self.reward.id}"
        rule = "" if self.rule.id == DEFAULT_RULE else f"-{self.rule.id}"
        return f"{self.clip.id}-{self.featurizer.id}{reward}{rule}-{self.seed}"

    @property
    def labels(self) -> dict[str, Any]:
        return {**{name: choice.label for name, choice in self.choices.items()}, "seed": self.seed}

    @property
    def row_file(self) -> Path:
        """It exists once the run is finished and judged."""
        return self.sweep / "rows" / f"{self.name}.json"


def read_rows(sweep: Path, asked: Sequence[SweepRun]) -> dict[str, dict[str, Any]]:
    """Every finished run's row, by its name. Those `asked` for come first, and name things."""
    files = dict.fromkeys(
        [*(run.row_file for run in asked), *sorted(sweep.glob("rows/[!.]*.json"))]
    )
    rows = {file.stem: _read_row(file) for file in files if file.exists()}
    for column in _COLUMNS:
        labels = {row["ids"][column]: row[column] for row in rows.values()}
        labels |= {run.choices[column].id: run.choices[column].label for run in asked}
        for row in rows.values():
            key = row["ids"][column]
            is_shared = list(labels.values()).count(labels[key]) > 1
            row[column] = f"{labels[key]} ({key[-8:]})" if is_shared else labels[key]
    return rows


def _read_row(file: Path) -> dict[str, Any]:
    try:
        row = dict(json.loads(file.read_bytes()))
        msgspec.convert(row, _Row)
        if "ids" not in row:
            clip, featurizer, seed = _VERSION_1_NAME.fullmatch(file.stem).groups()  # type: ignore[union-attr]
            ids = {"clip": clip, "featurizer": featurizer, "reward": DEFAULT_REWARD}
            row |= {**ids, "clip": clip[:-9], "seed": int(seed), "ids": ids}
        row = {"rule": DEFAULT_RULE, **row, "ids": {"rule": DEFAULT_RULE, **row["ids"]}}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{file}: is damaged; delete it to judge that run again") from error
    return row


def carry_out(job: SweepRun) -> None:
    if not is_saved(job.sweep, "sweep"):
        raise InputError(f"{job.sweep}: the worker's machine must see this folder at this path")
    log = job.sweep / "logs" / f"{job.name}.log"
    log.parent.mkdir(exist_ok=True)
    with (
        log.open("a", buffering=1, errors="backslashreplace") as stream,
        redirect_stdout(stream),
        redirect_stderr(stream),
        one_thread(),
    ):
        row = _train_and_judge(job)
    with atomic_file(job.row_file, force=True) as scratch:
        scratch.write_text(json.dumps(row) + "\n")


def _train_and_judge(job: SweepRun) -> dict[str, Any]:
    folder, reward = job.sweep / "runs" / job.name, job.reward.source
    featurizer, fitting_seconds = _featurizer(job)
    if not (is_saved(folder, "run") and RunRecord.load(folder).finished):
        imitate(
            job.clip.source,
            job.game,
            folder,
            minutes=job.minutes,
            steps=job.steps,
            seed=job.seed,
            featurizer=featurizer,
            reward=reward,
            settings=job.settings,
            ignore_audit=True,  # its row says so
            seconds_already_spent=fitting_seconds,
            **job.rule.source,
        )
    own = {"featurizer": featurizer if needs_own_code(folder / "route") else None, "reward": reward}
    run = Run.load(folder, **own)
    judged = rollout(folder, job.episodes, env=job.game, seed=job.seed + 1, **own)
    return {
        "run": f"runs/{job.name}",
        **{name: judged[name] for name in ("mean_score", "win_rate", "scores", "cut")},
        "steps": run.record.steps,
        "curve": [[row["steps"], row["score"]] for row in run.record.history],
        "featurizer_game_steps": run.route.featurizer.game_steps,
        "search_steps": 0 if run.demonstration is None else run.demonstration.steps,
        "audit_passed": run.record.audit["passed"],
        "hints": Cues.for_reward(run.reward, run.record.tuning.observation).hints,
        "minutes": round(run.record.minutes, 2),
        **job.labels,
        "ids": {column: choice.id for column, choice in job.choices.items()},
    }


def _featurizer(job: SweepRun) -> tuple[Any, float]:
    """What `imitate` is to be given, and the seconds that fitting it took just now."""
    source, video, seconds = job.featurizer.source, job.clip.source, 0.0
    if source == DEFAULT_FEATURIZER:
        return None, seconds
    if not needs_fitting(source):
        return source, seconds
    model = job.sweep / "featurizers" / job.name
    if not is_saved(model, "featurizer") or is_unfinished(model):
        if is_saved(video.path, "route") and (video := Route.load(video.path).frames) is None:
            raise InputError(f"{job.clip.label}: has no frames to fit a featurizer on")
        options = {"env": job.game, "steps": job.featurizer_steps, "seed": job.seed}
        figures = train(source, [video], model, device="cpu", **options)  # type: ignore[arg-type]
        seconds = figures["seconds"] if figures else 0.0
    is_installed = isinstance(source, str) and source in FEATURIZERS
    return model if is_installed else load_featurizer(model, featurizer=source), seconds
