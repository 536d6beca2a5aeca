"""The game adapter: all that the rest of playalong knows about a Gymnasium env."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from playalong.core.errors import InputError, wrong_kind
from playalong.core.frames import FrameFormat
from playalong.games.action_spaces import ARRAY_SPACES, action_grid, as_box, combinations
from playalong.games.mujoco import StockMujoco, release_context, require_renderer, use_own_context
from playalong.games.pictures import Keys, find_picture, newest_frame, part_at
from playalong.games.snapshots import LENT_SNAPSHOTS, Snapshot, Snapshots, layers_of
from playalong.games.states import is_state_space, stock_simulator

if TYPE_CHECKING:
    from playalong.games.emulator import Emulator

ADDED_BY_MAKE = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, *LENT_SNAPSHOTS)
_USUAL_STEPS_PER_SECOND = 15
NOT_DRAWN = np.empty((0, 0, 3), np.uint8)


class TimeStep(NamedTuple):
    """A game after a reset or a step. The env may draw its next picture over this one."""

    picture: np.ndarray
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    lives: int | None = None
    info: dict[str, Any] = {}  # noqa: RUF012
    observation: Any = None

    @property
    def over(self) -> bool:
        return self.terminated or self.truncated


def lives_in(info: dict[str, Any]) -> int | None:
    lives = info.get("lives")
    return None if lives is None else int(lives)


def won_in(info: dict[str, Any]) -> bool | None:
    """The env's own flag of success, under any of its usual names. None if it has none."""
    return next((bool(info[key]) for key in ("won", "success", "is_success") if key in info), None)


class Game:
    """Any Gymnasium env that shows pictures. The env, or a wrapper on it, may also have:

    - `info["lives"]` and `info["won"]`;
    - `clone_state()` and `restore_state(state)`;
    - `idle_action`, the action that does nothing;
    - `search_actions`, the actions worth trying, if not all of a `Discrete` space, or not each
      dimension's low, rest and high in a `Box`;
    - `route_picture()`, what the game shows, if neither its observation nor `render()` will do;
    - `make_exact()`, which turns off sticky actions and the like, so that actions replay;
    - `frameskip`, the emulator frames that a step lasts;
    - `emulator()` and `step_frames(actions)`, which play a console's game a frame at a time;
    - `get_state_vector()` and `set_state_vector(vector)`, the positions and speeds that decide
      what is drawn and what happens next, and `state_limits()`, their lows and highs;
    - `cameras`, a list of names, and `drawing_with(camera, width, height)`, a context manager;
    - `score_only_rises`, so that a stalled game can be cut short without flattering its score;
    - `keyboard_controls()` and `winning_actions(seed)`, for `record`.
    """

    def __init__(self, env: gym.Env) -> None:
        if not isinstance(env, gym.Env):
            raise wrong_kind("env", "one Gymnasium env, as from make_game", env)
        self.env = env
        self._layers = list[Any](layers_of(env))
        self._defaults: Any = None
        if type(env.unwrapped).__module__.startswith("ale_py."):
            from playalong.games.atari import StockAtari

            self._layers[-1] = StockAtari(env.unwrapped)
        elif any(kind.__name__ == "MiniGridEnv" for kind in type(env.unwrapped).__mro__):
            from playalong.games.minigrid import StockMiniGrid

            self._defaults = StockMiniGrid(env.unwrapped)
        else:
            self._defaults = stock_simulator(env.unwrapped)
        self._draw = self.member("route_picture")
        self._keys: Keys | None = None
        self._has_looked = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        release_context(self.env.unwrapped)
        self.env.close()

    def member(self, name: str, default: Any = None) -> Any:
        """The outermost layer's attribute of this name."""
        found = (getattr(layer, name) for layer in self._layers if hasattr(layer, name))
        return next(found, getattr(self._defaults, name, default))

    @property
    def name(self) -> str:
        spec = self.env.unwrapped.spec
        return spec.id if spec else type(self.env.unwrapped).__name__

    @property
    def steps_per_second(self) -> float:
        return self.env.metadata.get("render_fps") or _USUAL_STEPS_PER_SECOND

    @property
    def frameskip(self) -> int:
        return self.member("frameskip", 1)

    @property
    def score_only_rises(self) -> bool:
        return self.member("score_only_rises", False)

    @cached_property
    def actions(self) -> list[int]:
        """The finite set that searches choose from. Arrays go by their place in `vectors`."""
        if self.vectors is None and (chosen := self.member("search_actions")) is not None:
            return list(map(int, chosen))
        return self.all_actions

    @cached_property
    def is_continuous(self) -> bool:
        return isinstance(self.env.action_space, gym.spaces.Box)

    @cached_property
    def vectors(self) -> np.ndarray | None:
        """If the env's actions are arrays, the one that each of `actions` stands for."""
        if not isinstance(self.env.action_space, ARRAY_SPACES):
            return None
        box, chosen = as_box(self.env.action_space), self.member("search_actions")
        if chosen is None:
            chosen = action_grid(box) if self.is_continuous else combinations(box)
        return np.array(chosen, box.dtype).reshape(-1, *box.shape)

    def own_action(self, action: Any) -> Any:
        """An id from `actions`, or an array, as `env.step` takes it."""
        is_id = isinstance(action, int | np.integer)
        if self.vectors is None:
            return int(action) if is_id else action
        return np.array(self.vectors[action] if is_id else action, self.vectors.dtype)

    @property
    def has_state(self) -> bool:
        """Whether its observations are vectors of real numbers, such as positions and speeds."""
        return is_state_space(self.env.observation_space)

    @cached_property
    def can_set_state(self) -> bool:
        return self.member("set_state_vector") is not None

    def get_state_vector(self) -> np.ndarray:
        return np.asarray(self.member("get_state_vector")(), float)

    def set_state_vector(self, vector: np.ndarray) -> None:
        """The observation is stale until the next step."""
        self.member("set_state_vector")(np.array(vector, float))

    def state_limits(self) -> np.ndarray:
        """The state vector's lows and highs, which may be infinite."""
        unlimited = np.full((2, len(self.get_state_vector())), [[-np.inf], [np.inf]])
        return np.asarray(self.member("state_limits", lambda: unlimited)())

    @property
    def cameras(self) -> list[str]:
        return self.member("cameras", []) if self.member("drawing_with") else []

    @contextmanager
    def undrawn(self) -> Iterator[None]:
        """In this block nothing is rendered. An env may then skip work, such as sparks."""
        env = self.env.unwrapped
        mode, env.render_mode = env.render_mode, None
        try:
            yield
        finally:
            env.render_mode = mode

    def drawing_with(
        self, camera: str | None, size: FrameFormat, scale: float = 2.4
    ) -> AbstractContextManager[Any]:
        """In this block it draws quickly, through `camera` or its own, at `scale` times `size`.

        A game that has no such choices draws as ever.
        """
        drawing = self.member("drawing_with", lambda *_: nullcontext())
        return drawing(camera, round(scale * size.width), round(scale * size.height))

    @property
    def all_actions(self) -> list[int]:
        space = self.env.action_space
        if self.vectors is not None:
            return list(range(len(self.vectors)))
        if not isinstance(space, gym.spaces.Discrete):
            raise InputError(
                f"{self.name}: needs Discrete, Box, MultiDiscrete or MultiBinary actions, and has "
                f"{space}"
            )
        return list(range(int(space.start), int(space.start + space.n)))

    def make_exact(self) -> None:
        self.member("make_exact", lambda: None)()

    def picture(self, observation: Any) -> np.ndarray:
        """What the game shows: the observation's picture if it has one, else `env.render()`."""
        if self._draw is not None:
            return self._draw()
        if not self._has_looked:
            self._keys, self._has_looked = find_picture(observation), True
            require_renderer(self.env.unwrapped, self.name)
        if self._keys is not None:
            return newest_frame(part_at(observation, self._keys))  # type: ignore[return-value]
        if self.env.render_mode != "rgb_array":
            raise InputError(
                f"{self.name}: its observations are not uint8 pictures; "
                "make it with render_mode='rgb_array'"
            )
        use_own_context(self.env.unwrapped)
        try:
            drawn = np.asarray(self.env.render())
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"{self.name}: cannot be drawn ({error})") from error
        return drawn[..., None] if drawn.ndim == 2 else drawn[..., :3]

    def reset(self, seed: int | None = None, draw: bool = True) -> TimeStep:
        if seed is not None and isinstance(self._defaults, StockMujoco):
            # Meta-World draws its layout from this generator, and does not seed it in a reset.
            self.env.unwrapped.np_random = np.random.default_rng(seed)
        observation, info = self.env.reset(seed=seed)
        picture = self.picture(observation) if draw else NOT_DRAWN
        return TimeStep(picture, lives=lives_in(info), info=info, observation=observation)

    def step(self, action: Any, draw: bool = True) -> TimeStep:
        return self.hold(action, 1, draw)

    def hold(self, action: Any, steps: int, draw: bool = True) -> TimeStep:
        """Several steps as one, of which at most the last is drawn."""
        total, action = 0.0, self.own_action(action)
        for _ in range(steps):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        picture = self.picture(observation) if draw else NOT_DRAWN
        ends = bool(terminated), bool(truncated)
        return TimeStep(picture, total, *ends, lives_in(info), info, observation)

    def replay(
        self, actions: Iterable[Any], seed: int | None, draw_from: int | None = 0
    ) -> Iterator[TimeStep]:
        """The game at reset and after each action, to its end.

        The reset is drawn, and each step from `draw_from` on. With None, nothing is.
        """
        yield self.reset(seed, draw_from is not None)
        for step, action in enumerate(actions, 1):
            yield (time_step := self.step(action, draw_from is not None and step >= draw_from))
            if time_step.over:
                return

    @property
    def has_frames(self) -> bool:
        """Whether it can be played a frame at a time, which would bypass any wrapper."""
        is_bare = all(isinstance(layer, ADDED_BY_MAKE) for layer in self._layers[:-1])
        return is_bare and self.member("emulator") is not None

    def require_frames(self, what: str) -> None:
        if not self.has_frames:
            raise InputError(
                f"{self.name}: {what} needs an Atari or stable-retro game, with a fixed frame "
                "skip and no wrappers"
            )

    def emulator(self) -> "Emulator":
        return self.member("emulator")()

    def replay_frames(self, actions: Sequence[int], seed: int | None) -> Iterator[TimeStep]:
        """As `replay`, from an action for each emulator frame. It still yields once a step."""
        yield self.reset(seed)
        for first in range(0, len(actions), self.frameskip):
            yield (time_step := self.step_frames(actions[first : first + self.frameskip]))
            if time_step.over:
                return

    def step_frames(self, actions: Sequence[int]) -> TimeStep:
        """One step, with an action for each of its emulator frames."""
        picture, reward, over, cut, info = self.member("step_frames")(actions)
        return TimeStep(picture, float(reward), over, cut, lives_in(info), info)

    @cached_property
    def frames_a_step(self) -> int:
        """The calls of `play_frames` that one step is made of."""
        return self.frameskip if self.has_frames else 1

    def play_frames(self, actions: Iterable[int]) -> Iterator[TimeStep]:
        """Play on, with an action for each frame, or for each step in a game without frames.

        Each picture is the one that a step would show if it ended at that frame.
        """
        pools, earlier = self.member("pools_frames"), None
        for action in actions:
            if self.frames_a_step == 1:
                time_step = self.step(action)
            else:
                time_step = self.step_frames([action])
                screen = time_step.picture
                if earlier is not None:
                    time_step = time_step._replace(picture=np.maximum(screen, earlier))
                earlier = screen if pools else None
            yield time_step
            if time_step.over:
                return

    @cached_property
    def _snapshots(self) -> Snapshots:
        return Snapshots(self._layers, self.env.unwrapped)

    @property
    def has_snapshots(self) -> bool:
        return self._snapshots.are_offered

    def snapshot(self) -> Snapshot:
        return self._snapshots.take()

    def restore(self, snapshot: Snapshot, *, same_chance: bool = True) -> None:
        """Go back, with its wrappers, and unless told otherwise with its random numbers too.

        The picture is stale until the next step.
        """
        self._snapshots.restore(snapshot, same_chance)

    def __getstate__(self) -> dict[str, Any]:
        return {"env": self.env}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Game.__init__(self, state["env"])


def as_game(env: gym.Env | Game) -> Game:
    return env if isinstance(env, Game) else Game(env)
