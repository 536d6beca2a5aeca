"""The interface that every featurizer has."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from safetensors.torch import save_file

from playalong.core.budget import Budget
from playalong.core.errors import InputError, require_seed, wrong_kind
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.core.progress import stage
from playalong.core.settings import changed
from playalong.core.storage import PathLike, atomic_folder, write_description
from playalong.datasets.dataset import as_videos
from playalong.featurizers.avatar.protocol import AvatarFinder
from playalong.featurizers.description import as_saved
from playalong.featurizers.registry import FEATURIZERS
from playalong.featurizers.training.loop import train
from playalong.featurizers.training.protocol import OPTIMIZER_FILE, WEIGHTS_FILE, Task
from playalong.featurizers.training.resuming import describe_inputs
from playalong.featurizers.training.settings import Tuning
from playalong.games.maker import GameSource, opened

if TYPE_CHECKING:
    from playalong.featurizers.state.featurizer import StateFeaturizer

_CHUNK = 128


class Featurizer(ABC):
    """Turns frames into embeddings.

    A method sets `network` and `frame_format` in its constructor, whose arguments `settings`
    returns, and supplies `_task` and `_embed`. Its tuned numbers are its `tuning`.
    """

    method: ClassVar[str]
    tuning: Tuning = Tuning()
    # Whether routes subtract the video's mean embedding, unless their rule says otherwise.
    wants_centring: ClassVar[bool] = True
    learns_from_videos: ClassVar[bool] = True
    # Whether it embeds speed too, from the first and last frames of a stack and no others.
    sees_motion: ClassVar[bool] = False
    # The reward for its routes, unless another is named.
    usual_reward: ClassVar[str] = "checkpoints"
    # Whether it embeds where the camera is, and hardly sees what is in front of it.
    embeds_background: ClassVar[bool] = False

    network: torch.nn.Module
    frame_format: FrameFormat
    feature_vector_size: int
    frame_stack: int = 1
    _play_budget = Budget()

    def __init__(self) -> None:
        self.steps_trained = 0
        self.game_steps = 0
        self.validation: dict[str, float] = {}  # figures from the end of the latest `fit`

    def __init_subclass__(cls) -> None:
        if getattr(cls, "method", None) in (None, *(base.__name__ for base in cls.__bases__)):
            cls.method = cls.__name__  # it names none of its own

    @classmethod
    def with_tuning(cls, tuning: Tuning, /, *arguments: Any, **settings: Any) -> Self:
        """As the constructor, with other tuned numbers, such as `replace(cls.tuning, ...)`."""
        if not isinstance(tuning, type(cls.tuning)):
            raise wrong_kind("tuning", f"a {type(cls.tuning).__name__}", tuning)
        made = cls.__new__(cls)
        made.tuning = tuning  # first, since it may size the network
        made.__init__(*arguments, **settings)  # type: ignore[misc]
        return made

    def retuned(self, changes: Mapping[str, Any]) -> Self:
        """An unfitted one like this, with the tuned settings at these dotted paths changed."""
        return self.with_tuning(changed(self.tuning, changes, "featurizer"), **self.settings())

    @classmethod
    def for_game(cls, env: gym.Env | None, **settings: Any) -> Self:
        """A new one for this game. Most methods are the same for any."""
        return cls(**settings)

    @property
    def avatar(self) -> AvatarFinder | None:
        """What places the avatar, if this method can."""
        return None

    @property
    def reader(self) -> "StateFeaturizer | None":
        """What reads frames as the env's states, if this method can."""
        return None

    @property
    def hold(self) -> int:
        """The steps over which it sees motion, and so for which an agent may repeat an action."""
        return max(1, self.frame_stack - 1) if self.sees_motion else 1

    def points(self, embeddings: np.ndarray) -> np.ndarray | None:
        """If each embedding stands for one point of the prepared frame, its x and y."""
        return None

    def installed_name(self) -> str | None:
        """The name that makes this very class again. The user's own code has none."""
        return FEATURIZERS.name_of(type(self))

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON values."""

    @abstractmethod
    def _task(self, videos: list[Any], env: gym.Env | None, rng: np.random.Generator) -> Task:
        """Gather training data. `videos` are array-likes of frames, not yet prepared."""

    @abstractmethod
    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        """Embed prepared uint8 stacks: (batch, frame_stack, height, width, channels)."""

    def _untrained_part(self) -> torch.nn.Module:
        """The layers whose weights the first `fit` draws from its seed."""
        return self.network

    @property
    def device(self) -> torch.device:
        parameter = next(self.network.parameters(), None)
        return torch.device("cpu") if parameter is None else parameter.device

    def fit(
        self,
        videos: Any,
        steps: int | None = None,
        *,
        env: GameSource | None = None,
        minutes: float | None = None,
        seed: int = 0,
        device: str = "auto",
        log_dir: PathLike | None = None,
        save_to: PathLike | None = None,
        progress: bool = True,
        batches_per_step: int = 1,
        distributed: bool = False,
    ) -> Self:
        """Train on `videos` (a dataset, or anything `generate_dataset` takes).

        `env` is for methods that also play. `log_dir` receives TensorBoard scalars. `save_to` is
        saved every minute and on Ctrl-C, and the same call then resumes from it.

        With `distributed`, every process that torchrun started must make this call. Each draws
        its own `batches_per_step` batches, and only the first logs and saves.
        """
        require_seed(seed)
        if steps is None and minutes is None:
            steps = self.tuning.default_steps
        budget = Budget(minutes, steps)
        self._play_budget = Budget(minutes and minutes * self.tuning.play_share)
        sequences = as_videos(videos, self.frame_format)
        with stage(f"Fitting {self.method}", progress), opened(env) as made:
            game = None if made is None else made.env
            train(
                self,
                lambda rng: self._task(sequences, game, rng),
                budget,
                seed=seed,
                device=device,
                log_dir=log_dir,
                save_to=save_to,
                progress=progress,
                batches_per_step=batches_per_step,
                distributed=distributed,
                inputs=None if save_to is None else describe_inputs(sequences, game),
            )
        return self

    def embed(self, stacks: np.ndarray) -> np.ndarray:
        """Embed stacks of prepared frames, newest last, as float32 (batch, size)."""
        if self.network.training:
            self.network.eval()
        with torch.inference_mode():
            return self._embed(stacks).float().cpu().numpy()

    def featurize(self, frames: Any) -> np.ndarray:
        """Embed each frame of one video, of any size, as float32 (frames, size)."""
        features = [self.embed(stacks) for stacks in self._stacks(frames)]
        return np.concatenate(features or [np.empty((0, self.feature_vector_size), np.float32)])

    def _stacks(self, frames: Any) -> Iterator[np.ndarray]:
        """A video's prepared stacks, a chunk at a time. The first frame pads its own past."""
        if len(frames) and np.ndim(frames[0]) not in (2, 3):
            raise InputError("featurize takes one video: (frames, height, width, channels)")
        past = np.arange(1 - self.frame_stack, 1)
        for start in range(0, len(frames), _CHUNK):
            first, stop = max(0, start + past[0]), min(len(frames), start + _CHUNK)
            prepared = prepare_frames(frames[first:stop], self.frame_format)
            yield prepared[np.maximum(np.arange(start, stop)[:, None] + past, 0) - first]

    def copy(self) -> Self:
        return copy.deepcopy(self)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a folder that `load_featurizer` opens."""
        self._write(path, force)

    def description(self) -> dict[str, Any]:
        """What makes this one again, as `featurizer.json` holds it."""
        return as_saved(
            {
                "method": self.method,
                "installed_name": self.installed_name(),
                "class": type(self).__name__,
                "settings": self.settings(),
                "tuning": asdict(self.tuning),
            }
        )

    def _weights(self) -> dict[str, torch.Tensor]:
        # Cloned, because safetensors refuses tied weights.
        state = self.network.state_dict()
        return {name: tensor.cpu().contiguous().clone() for name, tensor in state.items()}

    def _take_weights(self, weights: dict[str, torch.Tensor]) -> None:
        shapes = [{n: t.shape for n, t in w.items()} for w in (weights, self.network.state_dict())]
        if shapes[0] != shapes[1]:
            raise InputError("was saved from a module with other layers than this one")
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise InputError("its weights are not finite; did its training diverge?")
        self.network.load_state_dict(weights)

    def _write(
        self,
        path: PathLike,
        force: bool,
        unfinished: dict[str, Any] | None = None,
        optimizer_state: dict[str, torch.Tensor] | None = None,
    ) -> None:
        with atomic_folder(path, "featurizer", force) as folder:
            save_file(self._weights(), folder / WEIGHTS_FILE)
            if optimizer_state is not None:
                save_file(optimizer_state, folder / OPTIMIZER_FILE)
            fields = {
                **self.description(),
                "steps_trained": self.steps_trained,
                "game_steps": self.game_steps,
                "unfinished": unfinished,
            }
            write_description(folder, "featurizer", fields)
