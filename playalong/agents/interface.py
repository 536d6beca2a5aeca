"""How an agent meets its game, beyond pictures and a list of actions. It is saved with a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import gymnasium as gym
import numpy as np

from playalong.agents.settings import AgentSettings
from playalong.core.errors import InputError
from playalong.games.action_spaces import bounds
from playalong.games.adapter import Game
from playalong.games.states import flat_state
from playalong.routes.route import Route

_SAMPLED_EPISODES, _SAMPLED_ACTIONS, _SAMPLED_HOLD = 12, 12, 16


@dataclass(frozen=True)
class Interface:
    bounds: list[Any] | None = None
    """The lows and highs of continuous actions."""
    state: list[list[float]] | None = None
    """The mean and deviation of the game's state vector, if the policy takes that."""
    hold: int = 1
    """The game's steps for each of the agent's."""
    vectors: list[Any] | None = None
    """For `MultiDiscrete` and `MultiBinary` actions, the array that each choice stands for."""
    dtype: str = "float32"
    """The dtype of the game's actions, if they are arrays."""

    @classmethod
    def of(cls, game: Game, route: Route, settings: AgentSettings) -> Self:
        takes_state = settings.observe == "state"
        if not takes_state and route.reader is not None and route.reader.camera is not None:
            raise InputError(
                f"{route.name}: a policy on pictures needs the video's camera; add "
                f"--env-arg camera_name={route.reader.camera}"
            )
        state = _state_statistics(game, route) if takes_state else None
        return replace(cls.on_pictures(game, route.hold), state=state)

    @classmethod
    def on_pictures(cls, game: Game, hold: int) -> Self:
        space = game.env.action_space
        limits = bounds(space).tolist() if isinstance(space, gym.spaces.Box) else None
        vectors = None if limits or game.vectors is None else game.vectors.tolist()
        return cls(limits, None, hold, vectors, str(space.dtype))

    @property
    def observes(self) -> str:
        return "pictures" if self.state is None else "state"

    def space(self, actions: Sequence[int]) -> gym.Space:
        """What the policy chooses from."""
        if self.bounds is None:
            return gym.spaces.Discrete(len(actions))
        exact = np.reshape(self.bounds, (2, -1))
        rounded = exact.astype(np.float32)
        # The policy is float32, in which a bound such as 0.1 would lie outside a float64 space.
        is_outside = np.array([rounded[0] < exact[0], rounded[1] > exact[1]])
        return gym.spaces.Box(*np.where(is_outside, np.nextafter(rounded, rounded[::-1]), rounded))

    def action(self, choice: Any, actions: Sequence[int]) -> Any:
        """The game's action for the policy's choice."""
        if self.vectors is not None:
            return np.array(self.vectors[choice], self.dtype)
        if self.bounds is None:
            return actions[choice]
        action = np.reshape(choice, np.shape(self.bounds)[1:]).clip(*self.bounds)
        return np.array(action if self.dtype.startswith("float") else action.round(), self.dtype)

    def choice(self, action: int, game: Game) -> Any:
        """The policy's choice for one of the game's `actions`."""
        return (
            game.actions.index(action) if self.bounds is None else game.own_action(action).ravel()
        )


def require_fit(game: Game, settings: AgentSettings) -> None:
    if settings.algorithm == ("dqn" if game.is_continuous else "sac"):
        kind, other = ("continuous", "sac") if game.is_continuous else ("discrete", "dqn")
        raise InputError(
            f"{game.name}: its actions are {kind}, so use ppo or {other}, not {settings.algorithm}"
        )
    if settings.observe == "state" and not game.has_state:
        raise InputError(
            f"{game.name}: --observe state needs a vector of floats, and its observations are "
            f"{game.env.observation_space}"
        )


def _state_statistics(game: Game, route: Route) -> list[list[float]]:
    """From random play, and any states of the video. The dimensions differ greatly in scale."""
    rng, states = np.random.default_rng(0), []
    for seed in range(_SAMPLED_EPISODES):
        actions = rng.choice(game.actions, _SAMPLED_ACTIONS).repeat(_SAMPLED_HOLD)
        states += [flat_state(m.observation).copy() for m in game.replay(actions, seed, None)]
    if videos := route.state_videos():
        read = np.vstack(videos)
        states += list(read[rng.integers(len(read), size=len(states))])
    deviation = np.std(states, axis=0)
    return [np.mean(states, axis=0).tolist(), np.where(deviation > 1e-6, deviation, 1).tolist()]
