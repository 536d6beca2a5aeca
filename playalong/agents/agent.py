"""A trained agent that plays bare games, making its own observations from their pictures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from playalong.agents.cues import Memory
from playalong.agents.distilled.stacks import Stacks
from playalong.agents.guide import Guide
from playalong.agents.interface import Interface
from playalong.agents.observations import AnyObserver, StateObserver
from playalong.agents.timed.episodes import TimedEpisodes
from playalong.agents.tuning import PlaySettings
from playalong.core.errors import InputError
from playalong.games.adapter import NOT_DRAWN, Game, TimeStep, lives_in
from playalong.games.pictures import Keys, find_picture, newest_frame, part_at
from playalong.rewards.base import Reward
from playalong.routes.progress import NOTHING, Progress


class Episodes:
    """What the policy sees of any number of episodes, each known by a number."""

    def __init__(self, reward: Reward, observer: AnyObserver) -> None:
        self.reward, self.observer = reward.held(), observer
        self.memories: dict[int, Memory] = {}
        self.needs_pictures = reward.route.reader is None or not isinstance(observer, StateObserver)

    @property
    def has_memory(self) -> bool:
        """Whether the policy is shown anything that the reward keeps track of."""
        return any(self.observer.cues)

    def _input(self, time_step: TimeStep) -> np.ndarray:
        return time_step.picture if self.needs_pictures else self.reward.route.input_of(time_step)

    def begin(self, episode: int, time_step: TimeStep) -> None:
        self.reward.begin([episode], [self._input(time_step)], [time_step.lives])
        seen = self.reward.progress(episode).seen
        self.memories[episode] = self.observer.remember(seen, state=time_step.observation)

    def step(
        self, episodes: Sequence[int], choices: Sequence[Any], time_steps: Sequence[TimeStep]
    ) -> list[float]:
        """Take in what the policy's `choices` led to; return the pay."""
        pictures, lives = list(map(self._input, time_steps)), [m.lives for m in time_steps]
        paid = self.reward.step(episodes, pictures, lives)
        placed = self.observer.placed([self.progress(episode).seen for episode in episodes])
        for episode, seen, choice, time_step in zip(
            episodes, placed, choices, time_steps, strict=True
        ):
            before = self.memories[episode]
            self.memories[episode] = self.observer.remember(
                seen, choice, before, time_step.observation
            )
        return paid

    def observe(self, episodes: Sequence[int]) -> dict[str, np.ndarray]:
        progress = [self.reward.progress(episode) for episode in episodes]
        return self.observer.observe([self.memories[episode] for episode in episodes], progress)

    @property
    def checkpoints(self) -> int:
        return len(self.reward.route)

    def progress(self, episode: int) -> Progress:
        return self.reward.progress(episode)

    def pay_at_end(self, episode: int) -> float:
        return self.reward.end(self.progress(episode), truncated=False)


class Agent:
    """Call `reset()` with each of the game's, then `act(observation, info)` at every step.

    `game` is needed only to draw a game whose observations are not pictures.
    """

    def __init__(
        self,
        policy: Any,
        episodes: Episodes | TimedEpisodes | Stacks,
        actions: Sequence[int],
        greedy: bool = False,
        game: Game | None = None,
        interface: Interface = Interface(),
        play: PlaySettings | None = None,
    ) -> None:
        self.policy, self.episodes, self.actions, self.greedy = policy, episodes, actions, greedy
        self._game, self.interface, self.play = game, interface, play
        self._states: dict[int, np.ndarray] = {}  # a recurrent policy's: (2, layers, size)
        self._guides: dict[int, Guide] = {}
        self._keys: Keys | None = None
        self.reset()

    def reset(self) -> None:
        self._choice: Any = None
        self._steps = 0

    def act(self, observation: Any, info: dict[str, Any] | None = None) -> Any:
        """The game's next action."""
        if self._steps % self.interface.hold == 0:
            (self._choice,) = self._choose([0], self._observe(observation, info or {}))
        self._steps += 1
        return self.interface.action(self._choice, self.actions)

    def _observe(self, observation: Any, info: dict[str, Any]) -> Any:
        episodes, is_first = self.episodes, self._choice is None
        if is_first:
            self._forget(0)
        if isinstance(episodes, Episodes) and self.interface.state and not episodes.has_memory:
            memory = episodes.observer.remember(NOTHING, state=observation)
            return episodes.observer.observe([memory], [])
        picture = self._picture(observation) if self.needs_pictures else NOT_DRAWN
        time_step = TimeStep(picture, lives=lives_in(info), observation=observation)
        if is_first:
            episodes.begin(0, time_step)
        else:
            episodes.step([0], [self._choice], [time_step])
        return self._seen([0])

    @property
    def needs_pictures(self) -> bool:
        return self.episodes.needs_pictures

    def take(self, choice: Any, game: Game, draw: bool = True) -> TimeStep:
        return game.hold(self.interface.action(choice, self.actions), self.interface.hold, draw)

    def begin(self, episode: int, time_step: TimeStep) -> None:
        self.episodes.begin(episode, time_step)
        self._forget(episode)

    def _seen(self, episodes: Sequence[int]) -> Any:
        for episode in self._guides.keys() & episodes:
            self._guides[episode].help()
        return self.episodes.observe(episodes)

    def _forget(self, episode: int) -> None:
        if self.play and isinstance(self.episodes, Episodes) and self.episodes.observer.cues.hints:
            self._guides[episode] = Guide(self.episodes.reward, episode, self.play)
        if shape := getattr(self.policy, "lstm_hidden_state_shape", None):
            self._states[episode] = np.zeros((2, shape[0], shape[2]), np.float32)

    def choose(self, episodes: Sequence[int]) -> list[Any]:
        """For each episode, the number of one of `actions`, or a continuous action."""
        return self._choose(episodes, self._seen(episodes))

    def advise(self, episodes: Sequence[int]) -> tuple[list[Any], np.ndarray]:
        """Its choices, and what a student should learn: each action's chance, or the action."""
        seen, count = self._seen(episodes), len(self.actions)
        if not self._gives_chances:
            choices = self._choose(episodes, seen)
            return choices, np.array(choices) if self.interface.bounds else np.eye(count)[choices]
        return self._sample(episodes, seen)

    @property
    def _gives_chances(self) -> bool:
        is_other = self.interface.bounds or self._states
        return not is_other and hasattr(self.policy, "get_distribution")

    @torch.inference_mode()
    def _sample(self, episodes: Sequence[int], seen: Any) -> tuple[list[Any], np.ndarray]:
        logits = self.policy.get_distribution(
            self.policy.obs_to_tensor(seen)[0]
        ).distribution.logits
        if play := self.play:
            waits = [self.episodes.progress(each).steps_since_checkpoint for each in episodes]
            scales = np.interp(waits, play.stuck_steps, (play.sharpness, play.stuck_sharpness))
            logits = logits * torch.tensor(scales, dtype=logits.dtype)[:, None]
        chances = logits.softmax(1)
        return chances.multinomial(1, replacement=True)[:, 0].tolist(), chances.numpy()

    def _choose(self, episodes: Sequence[int], seen: Any) -> list[Any]:
        if self.play and self._gives_chances and not self.greedy:
            return self._sample(episodes, seen)[0]
        state, greedy = None, self.greedy or self.interface.bounds is not None
        if self._states:
            state = tuple(np.stack([self._states[episode] for episode in episodes], axis=2))
        choices, state = self.policy.predict(seen, state, np.zeros(len(episodes), bool), greedy)
        if self._states:
            self._states.update(zip(episodes, np.moveaxis(np.array(state), 2, 0), strict=True))
        return choices.tolist()

    def _picture(self, observation: Any) -> np.ndarray:
        if self._choice is None:
            self._keys = find_picture(observation)
        if self._keys is not None:
            return newest_frame(part_at(observation, self._keys))  # type: ignore[return-value]
        if self._game is None:
            raise InputError(
                "the agent needs pictures, and this observation has none; pass env.render() in its "
                "place, or give load_agent the env that is being played"
            )
        return self._game.picture(observation)
