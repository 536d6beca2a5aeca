"""`playalong/MiniGrid-v0`: MiniGrid and BabyAI as pictures of the whole grid, with snapshots."""

import copy
import hashlib
import io
from collections import deque
from contextlib import redirect_stdout
from typing import Any

import gymnasium as gym
import numpy as np

from playalong.core.errors import InputError
from playalong.games.controls import Controls, one_key_each

_TILE_PIXELS = 12
_LEFT, _RIGHT, _FORWARD, _PICK_UP, _DROP, _TOGGLE, _DONE = range(7)
# Carrying things about multiplies the states, so it is tried only when less has failed.
_GRID_REPERTOIRES = (
    (_LEFT, _RIGHT, _FORWARD, _TOGGLE, _DONE),
    (_LEFT, _RIGHT, _FORWARD, _TOGGLE, _PICK_UP),
    (_LEFT, _RIGHT, _FORWARD, _TOGGLE, _PICK_UP, _DROP),
)
_MOST_GRID_STATES = 5000


class MiniGridGame(gym.Env):
    """`game` is a MiniGrid or BabyAI id. `layout` is the seed of the one grid to play, if any."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    idle_action = _DONE

    def __init__(
        self,
        game: str = "MiniGrid-DoorKey-8x8-v0",
        layout: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if layout is not None and not (isinstance(layout, int) and layout >= 0):
            raise InputError(f"{game}: layout must be a whole number from 0, not {layout!r}")
        self._world = _make_world(game)
        self._layout = layout
        self.render_mode = render_mode
        shape = (self._world.height * _TILE_PIXELS, self._world.width * _TILE_PIXELS, 3)
        self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)
        self.action_space = self._world.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        layout, chance = self.np_random.integers(2**31, size=2).tolist()
        try:
            with redirect_stdout(io.StringIO()):  # BabyAI prints each layout that it rejects
                self._world.reset(seed=layout if self._layout is None else self._layout)
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"{self._world.spec.id}: {error}") from error
        self._world.np_random = np.random.default_rng(chance)  # for obstacles that move
        return self._draw(), {"won": False, "mission": self._world.mission}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        _, reward, terminated, truncated, _ = self._world.step(action)
        info = {"won": bool(terminated and reward > 0), "mission": self._world.mission}
        return self._draw(), float(reward), bool(terminated), bool(truncated), info

    def render(self) -> Any:
        return self._draw() if self.render_mode == "rgb_array" else None

    def _draw(self) -> np.ndarray:
        return _drawn(self._world)

    def mission_progress(self) -> tuple[Any, ...]:
        """What the picture does not show: which parts of a BabyAI mission are done."""
        return _parts_done(getattr(self._world, "instrs", None))

    def keyboard_controls(self) -> Controls:
        chords = one_key_each("left", "right", "up", "p", "d", "space", "return")
        return Controls(chords, "arrows move, P picks up, D drops, space opens, Enter is done")

    def winning_actions(self, seed: int) -> list[int]:
        for repertoire in _GRID_REPERTOIRES:
            self.reset(seed=seed)
            if actions := _breadth_first(self, repertoire):
                return actions
        raise InputError(
            f"the solver found no win within {_MOST_GRID_STATES:,} states; "
            "try another layout, or play it with --keyboard"
        )

    def clone_state(self) -> Any:
        return _copy_world(self._world)

    def restore_state(self, state: Any) -> None:
        self._world = _copy_world(state)


class StockMiniGrid:
    """The adapter's members for MiniGrid's own envs, so that a route sees both kinds alike.

    Their `render()` lights the agent's field of view, which would pass for lasting changes.
    """

    idle_action = _DONE

    def __init__(self, world: Any) -> None:
        self._world = world

    def route_picture(self) -> np.ndarray:
        return _drawn(self._world)


def _drawn(world: Any) -> np.ndarray:
    """MiniGrid's `get_frame` with no highlight, several times faster."""
    grid, (x, y) = world.grid, world.agent_pos
    tiles = [grid.render_tile(thing, None, False, _TILE_PIXELS) for thing in grid.grid]
    tiles[y * grid.width + x] = grid.render_tile(
        grid.get(x, y), world.agent_dir, False, _TILE_PIXELS
    )
    rows = np.array(tiles, np.uint8).reshape(grid.height, grid.width, _TILE_PIXELS, -1)
    return rows.swapaxes(1, 2).reshape(grid.height * _TILE_PIXELS, -1, 3)


def _make_world(game: str) -> Any:
    try:
        with redirect_stdout(io.StringIO()):  # pygame prints a greeting
            import minigrid  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"{game}: needs an extra; in a clone of playalong, run pip install '.[minigrid]'"
        ) from error
    # Looked up before it is made, because a saved `game` must not name a module to import.
    spec = gym.registry.get(game)
    if spec is None or not str(spec.entry_point).startswith("minigrid."):
        raise InputError(f"{game}: MiniGrid has no such game")
    return gym.make(spec, disable_env_checker=True).unwrapped


def _copy_world(world: Any) -> Any:
    """A deep copy that shares what never changes, which is most of it."""
    walls = [thing for thing in world.grid.grid if thing is not None and thing.type == "wall"]
    shared = [world.spec, world.action_space, world.observation_space, *walls]
    return copy.deepcopy(world, {id(part): part for part in shared})


def _parts_done(mission: Any) -> tuple[Any, ...]:
    if not hasattr(mission, "a_done"):
        return ()
    own = (mission.a_done == "success", mission.b_done == "success")
    return (*own, *_parts_done(mission.instr_a), *_parts_done(mission.instr_b))


def _breadth_first(game: MiniGridGame, repertoire: tuple[int, ...]) -> list[int] | None:
    queue: deque[tuple[Any, list[int]]] = deque([(game.clone_state(), [])])
    seen: set[tuple[Any, ...]] = set()
    while queue and len(seen) < _MOST_GRID_STATES:
        state, actions = queue.popleft()
        for action in repertoire:
            game.restore_state(state)
            picture, _, terminated, truncated, info = game.step(action)
            if info["won"]:
                return [*actions, action]
            situation = (hashlib.sha256(picture.tobytes()).digest(), game.mission_progress())
            if not (terminated or truncated or situation in seen):
                seen.add(situation)
                queue.append((game.clone_state(), [*actions, action]))
    return None
