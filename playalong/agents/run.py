"""A run's folder: its route, its agent, and the record of how it was trained."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import safetensors.numpy
import torch
from safetensors.torch import load, save_file
from stable_baselines3.common.base_class import BaseAlgorithm

from playalong.agents.agent import Agent, Episodes
from playalong.agents.episodes import Episode
from playalong.agents.failures import Stretch
from playalong.agents.interface import Interface
from playalong.agents.models import saved_tensors, take_tensors, untrained_model
from playalong.agents.observations import make_observer
from playalong.agents.settings import AgentSettings
from playalong.agents.timed.episodes import TimedEpisodes
from playalong.agents.tuning import UNAIDED_PLAY, AgentTuning
from playalong.core.errors import InputError
from playalong.core.storage import (
    PathLike,
    atomic_folder,
    files_in,
    reading,
    replacing,
    write_description,
)
from playalong.demos.demonstration import Demonstration
from playalong.demos.saved import load_beside
from playalong.featurizers.loading import FeaturizerSource
from playalong.followers.beyond import Explored
from playalong.games.adapter import Game
from playalong.rewards.base import Reward
from playalong.rewards.identity import SavedReward
from playalong.rewards.registry import RewardSource
from playalong.routes.route import Route
from playalong.timing.timetable import Timetable

AGENT_FILE, REPORT_FILE, LOG_FOLDER = "agent.safetensors", "report.html", "tensorboard"
_REWARD_FILE, _TIMETABLE_FILE = "reward.safetensors", "timetable.safetensors"
_REHEARSAL_FILE = "rehearsal.safetensors"


@dataclass
class RunRecord:
    """The contents of `run.json`."""

    request: dict[str, Any]  # what a resumed run must repeat
    settings: AgentSettings
    version: str
    audit: dict[str, Any]
    reward: SavedReward = SavedReward()
    recipe: str | None = None  # None before format 3
    tuning: AgentTuning = AgentTuning()
    actions: list[int] | None = None  # the game's, in the policy's order; not in version 1
    interface: Interface = Interface()
    used: dict[str, bool] = field(default_factory=dict)  # the search, cloning and snapshot starts
    exploring: Explored | None = None  # until `--explore` has made its longer route
    rereadings: int = 0  # of the video, after the featurizer has seen the agent's episodes
    keeps_time: bool = False
    survey_steps: int = 0  # that making the timetable took
    rehearsal_steps: int = 0
    finished: bool = False
    minutes: float = 0.0
    steps: int = 0
    history: list[dict[str, int | float]] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)  # the closing evaluation
    failures: list[Stretch] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, path: PathLike) -> "RunRecord":
        with reading(path, "run") as saved:
            return msgspec.convert(saved, cls, strict=False)


@dataclass
class Run:
    folder: Path
    reward: Reward
    record: RunRecord
    demonstration: Demonstration | None = None
    timetable: Timetable | None = None
    """If the agent keeps time. The reward then serves only the audit."""
    rehearsed: dict[int, int] | None = None

    @property
    def route(self) -> Route:
        return self.reward.route

    @classmethod
    def create(
        cls,
        path: PathLike,
        reward: Reward,
        record: RunRecord,
        found: Demonstration | None,
        force: bool,
        model: BaseAlgorithm | None = None,
    ) -> "Run":
        with atomic_folder(path, "run", force) as folder:
            reward.route.save(folder / "route", demonstration=found)
            record.files = files_in(folder)
            cls(folder, reward, record).save(model)
        return cls(Path(path), reward, record, found)

    @classmethod
    def load(
        cls,
        path: PathLike,
        featurizer: FeaturizerSource | None = None,
        reward: RewardSource | None = None,
    ) -> "Run":
        """`featurizer` and `reward` are the user's own code, if the run was made with any."""
        record = RunRecord.load(path)
        route = Route.load(Path(path, "route"), featurizer=featurizer)
        made = record.reward.remade(reward, route, path)
        if made.network is not None and _REWARD_FILE in record.files:
            with reading(path, "run"):
                made.network.load_state_dict(load(Path(path, _REWARD_FILE).read_bytes()))
        if record.recipe is None and route.featurizer.sees_motion:  # which its JSON does not say
            record.tuning = replace(record.tuning, play=UNAIDED_PLAY)
        run = cls(Path(path), made, record, load_beside(Path(path, "route")))
        if _TIMETABLE_FILE in record.files:
            with reading(path, "run"):
                arrays = safetensors.numpy.load(Path(path, _TIMETABLE_FILE).read_bytes())
                run.timetable = Timetable.from_arrays(arrays)
        if _REHEARSAL_FILE in record.files:
            with reading(path, "run"):
                run.rehearsed = dict(
                    load(Path(path, _REHEARSAL_FILE).read_bytes())["pairs"].tolist()
                )
        return run

    def keep_time(self, timetable: Timetable) -> None:
        self.timetable = timetable
        self._write(
            _TIMETABLE_FILE, {k: torch.from_numpy(v) for k, v in timetable.arrays().items()}
        )
        self.save()

    def remember(self, rehearsed: dict[int, int]) -> None:
        self.rehearsed = rehearsed
        self._write(_REHEARSAL_FILE, {"pairs": torch.tensor(list(rehearsed.items()))})
        self.save()

    def claim(self, name: str) -> Path:
        """The path of a file that belongs to the run, and so goes when the run is replaced."""
        self.record.files = sorted({*self.record.files, name})
        return self.folder / name

    def save(self, model: BaseAlgorithm | None = None) -> None:
        if model is not None:
            self._write(AGENT_FILE, saved_tensors(model, with_optimizer=not self.record.finished))
            self.record.steps = model.num_timesteps
        if self.reward.network is not None:
            state = self.reward.network.state_dict()
            self._write(_REWARD_FILE, {k: v.cpu().contiguous().clone() for k, v in state.items()})
        for log in (self.folder / LOG_FOLDER).glob("events.out.tfevents.*"):
            self.claim(f"{LOG_FOLDER}/{log.name}")
        fields = asdict(self.record)
        write_description(self.folder, "run", fields, fields.pop("files"))

    def _write(self, name: str, tensors: dict[str, Any]) -> None:
        with replacing(self.folder, "run", name) as scratch:
            save_file(tensors, scratch)
        self.claim(name)

    def agent(
        self,
        actions: list[int],
        greedy: bool = False,
        game: Game | None = None,
        sharpen: bool = True,
    ) -> Agent:
        """The agent as last saved, for a game with these actions."""
        tuning, interface = self.record.tuning, self.record.interface
        choices = interface.space(actions)
        episodes: Episodes | TimedEpisodes
        if self.timetable is None:
            observer = make_observer(self.reward, choices, interface, tuning.observation)
            episodes = Episodes(self.reward, observer)
        else:
            episodes = TimedEpisodes(
                self.timetable, self.route.featurizer, actions, tuning.timed, self.rehearsed
            )
        model = untrained_model(episodes.observer.space, choices, self.record.settings, tuning)
        load_weights(self.folder, model)
        play = tuning.play if sharpen and tuning.play != UNAIDED_PLAY else None
        return Agent(model.policy, episodes, actions, greedy, game, interface, play)


def require_agent(path: PathLike) -> None:
    if not RunRecord.load(path).steps:
        raise InputError(f"{path}: has no agent yet; resume it with `playalong imitate`")


def load_weights(path: PathLike, model: BaseAlgorithm, *, other_route: bool = False) -> None:
    """Give `model` a run's agent. For an `other_route`, all but what it knew of checkpoints."""
    require_agent(path)
    with reading(path, "run"):
        # From bytes, since Windows cannot replace a file that is mapped.
        take_tensors(model, load(Path(path, AGENT_FILE).read_bytes()), other_route)
