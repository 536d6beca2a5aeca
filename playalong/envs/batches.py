"""What the two vector wrappers share: the reward's part of batched observations, and snapshots."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from playalong.core.errors import InputError
from playalong.envs.episode_tracker import EpisodeTracker
from playalong.games.adapter import Game
from playalong.games.pictures import Keys, find_picture, newest_frame, newest_frames, part_at
from playalong.games.snapshots import Snapshot, layers_of, plain_state
from playalong.games.states import flat_state, is_state_space
from playalong.routes.route import Route

_RESCALING = ("NormalizeObservation", "RescaleObservation", "VecNormalize")


def pick(batch: Any, index: int) -> Any:
    """One env's part of a batched observation."""
    if isinstance(batch, Mapping):
        return {key: pick(value, index) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(pick(value, index) for value in batch)
    return batch[index]


def _takes_states(route: Route, space: gym.Space, layers: Sequence[Any]) -> bool:
    """Whether the reward compares these observations themselves. `layers` are those beneath it."""
    if route.reader is None or not is_state_space(space):
        return False
    if rescaling := [type(each).__name__ for each in layers if type(each).__name__ in _RESCALING]:
        raise InputError(
            f"this route compares the env's own states, and {rescaling[0]} changes them; "
            "put the imitation wrapper beneath it"
        )
    return True


def reward_input(route: Route, game: Game) -> Callable[[Any], np.ndarray]:
    """For one env: the function from an observation to the state or picture that is rewarded."""
    env = game.env
    return (
        flat_state if _takes_states(route, env.observation_space, layers_of(env)) else game.picture
    )


class RewardInputs:
    """A vector env cannot render a terminal step, so it must observe states or pictures."""

    def __init__(self, route: Route, space: gym.Space, layers: Sequence[Any]) -> None:
        self._are_states = _takes_states(route, space, layers)
        self._keys = () if self._are_states else self._find(space.sample())

    def check(self, batch: Any) -> None:
        """Only a real observation shows whether it holds codes in a picture's shape."""
        if not self._are_states:
            self._keys = self._find(pick(batch, 0))

    @staticmethod
    def _find(observation: Any) -> Keys:
        if (keys := find_picture(observation)) is None:
            raise InputError(
                "a vector wrapper needs observations that are uint8 pictures; wrap each env in "
                "gymnasium.wrappers.AddRenderObservation, or use ImitationWrapper on each"
            )
        return keys

    def of_batch(self, batch: Any) -> np.ndarray:
        if self._are_states:
            return flat_state(batch)
        return newest_frames(np.asarray(part_at(batch, self._keys)))  # type: ignore[return-value]

    def of_one(self, observation: Any) -> np.ndarray:
        if self._are_states:
            return flat_state(observation)
        return newest_frame(np.asarray(part_at(observation, self._keys)))  # type: ignore[return-value]


class BatchSnapshot(NamedTuple):
    layers: list[dict[str, Any]]
    games: list[Snapshot]
    books: list[Any]


def _games(base: Any) -> list[Game]:
    games = [Game(env) for env in getattr(base, "envs", ())]
    if not games or not all(game.has_snapshots for game in games):
        raise InputError(
            "snapshots need a SyncVectorEnv or a DummyVecEnv, of games that have clone_state and "
            "restore_state"
        )
    return games


def clone_batch(layers: Sequence[Any], tracker: EpisodeTracker) -> BatchSnapshot:
    """`layers` are the vector env's, from the outermost wrapper in."""
    games = [game.snapshot() for game in _games(layers[-1])]
    books = [tracker.clone_state(index) for index in range(len(games))]
    return BatchSnapshot([plain_state(vars(layer)) for layer in layers], games, books)


def restore_batch(layers: Sequence[Any], tracker: EpisodeTracker, snapshot: BatchSnapshot) -> None:
    for index, game in enumerate(_games(layers[-1])):
        game.restore(snapshot.games[index])
        tracker.restore_state(index, snapshot.books[index])
    for layer, state in zip(layers, snapshot.layers, strict=True):
        vars(layer).update(plain_state(state))
