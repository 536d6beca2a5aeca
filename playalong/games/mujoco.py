"""MuJoCo simulations: snapshots, a settable state, cameras, and drawing several in one process.

A renderer keeps the `MjData` that it was made with, so the data must be restored in place. An env
that is given a copy instead goes on stepping, while its picture freezes.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from ctypes.util import find_library
from typing import Any, NamedTuple

import numpy as np

from playalong.core.errors import InputError

# Robot tasks move their objects and goals by changing the model at each reset.
_LAYOUT = ("body_pos", "body_quat", "site_pos", "geom_pos")
# After a step these lag the joints by one substep, and some envs read them before the next step.
_LAGGING = ("xpos", "xipos")
_PLANE, _PLANE_GRID = 0, 2.0  # a plane is drawn as a grid of squares, whose side is in metres
_SHADOW_SIDE, _LARGE_PICTURE = 512, 300 * 300
_QUICK_QUALITY = {"offsamples": 0, "numslices": 12, "numstacks": 6, "numquads": 2}


class Simulation(NamedTuple):
    state: np.ndarray
    layout: list[np.ndarray]
    lagging: list[np.ndarray]


def belongs_to_mujoco(value: Any) -> bool:
    """Whether this is a model, its data, a renderer or a viewer. None of those may be copied."""
    return "mujoco" in type(value).__module__.split(".")


def is_mujoco_data(value: Any) -> bool:
    return type(value).__name__ == "MjData" and belongs_to_mujoco(value)


def save_simulation(data: Any) -> Simulation:
    import mujoco

    model, parts = data.model, mujoco.mjtState.mjSTATE_INTEGRATION
    state = np.empty(mujoco.mj_stateSize(model, parts))
    mujoco.mj_getState(model, data, state, parts)
    layout = [getattr(model, name).copy() for name in _LAYOUT]
    return Simulation(state, layout, [getattr(data, name).copy() for name in _LAGGING])


def restore_simulation(data: Any, saved: Simulation) -> None:
    import mujoco

    model, parts = data.model, mujoco.mjtState.mjSTATE_INTEGRATION
    for name, values in zip(_LAYOUT, saved.layout, strict=True):
        getattr(model, name)[:] = values
    mujoco.mj_setState(model, data, saved.state, parts)
    mujoco.mj_forward(model, data)
    mujoco.mj_setState(model, data, saved.state, parts)  # that changed the solver's warm start
    for name, values in zip(_LAGGING, saved.lagging, strict=True):
        getattr(data, name)[:] = values


def use_own_context(env: Any) -> Any:
    """Make this env's OpenGL context the current one, and return its viewer, if it has one.

    Gymnasium draws in whichever context was made last, even if that env has since been closed.
    """
    viewer = getattr(getattr(env, "mujoco_renderer", None), "viewer", None)
    if viewer is not None:
        viewer.make_context_current()
    return viewer


def release_context(env: Any) -> None:
    """Left to the garbage collector, its textures would be deleted from another env's context."""
    if (viewer := use_own_context(env)) is not None:
        viewer.con.free()
        viewer.close()
        env.mujoco_renderer.viewer = None
        env.mujoco_renderer._viewers.clear()


class StockMujoco:
    """The state vector is the joints' positions and speeds, and any mocap bodies' positions."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def _parts(self) -> list[np.ndarray]:
        data = self._env.data
        return [data.qpos, data.qvel, data.mocap_pos.reshape(-1)]

    def get_state_vector(self) -> np.ndarray:
        return np.concatenate(self._parts())

    def state_limits(self) -> np.ndarray:
        import mujoco

        model = self._env.data.model
        limits = np.full((2, len(self.get_state_vector())), [[-np.inf], [np.inf]])
        is_limited = model.jnt_limited.astype(bool) & (model.jnt_type != mujoco.mjtJoint.mjJNT_BALL)
        limits[:, model.jnt_qposadr[is_limited]] = model.jnt_range[is_limited].T
        return limits

    def set_state_vector(self, vector: np.ndarray) -> None:
        import mujoco

        data, parts = self._env.data, self._parts()
        ends = np.cumsum([len(part) for part in parts])
        for part, values in zip(parts, np.split(vector, ends[:-1]), strict=True):
            part[:] = values
        mujoco.mj_normalizeQuat(data.model, data.qpos)
        mujoco.mj_forward(data.model, data)

    @property
    def cameras(self) -> list[str]:
        model = self._env.data.model
        has_renderer = hasattr(self._env, "mujoco_renderer")
        return [model.camera(number).name for number in range(model.ncam * has_renderer)]

    @contextmanager
    def drawing_with(self, camera: str | None, width: int, height: int) -> Iterator[None]:
        """Software rendering at Gymnasium's quality takes ten times as long.

        A small picture has coarse shadows, and a large one none, so that both take as long.
        """
        env, model = self._env, self._env.data.model
        if (renderer := getattr(env, "mujoco_renderer", None)) is None:
            yield
            return
        number = renderer.camera_id if camera is None else model.camera(camera).id
        sizes = model.geom_size.copy()
        sizes[model.geom_type == _PLANE, 2] = _PLANE_GRID
        shadows = _SHADOW_SIDE * (width * height < _LARGE_PICTURE)
        changes = [
            (renderer, {"camera_id": number, "width": width, "height": height}),
            (model.vis.quality, {**_QUICK_QUALITY, "shadowsize": shadows}),
            (model, {"geom_size": sizes}),
        ]
        before = [(part, {n: copy(getattr(part, n)) for n in new}) for part, new in changes]
        try:
            _change_renderer(env, changes)
            yield
        finally:
            _change_renderer(env, before)


def _change_renderer(env: Any, changes: list[tuple[Any, dict[str, Any]]]) -> None:
    release_context(env)  # since a viewer reads these only when it is made
    for part, values in changes:
        for name, value in values.items():
            setattr(part, name, value)


def _has_renderer() -> bool:
    return sys.platform != "linux" or bool(
        {"DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"} & {*os.environ}
    )


def choose_renderer() -> None:
    """With no display, use software rendering. MuJoCo reads this when it is first imported."""
    if not _has_renderer() and find_library("OSMesa"):
        os.environ["MUJOCO_GL"] = "osmesa"


def require_renderer(env: Any, name: str) -> None:
    """Otherwise OpenGL would fail with no cause given, or end the process."""
    if hasattr(env, "mujoco_renderer") and not _has_renderer():
        raise InputError(
            f"{name}: MuJoCo has no display to draw on. Install OSMesa (apt install libosmesa6), "
            "and set MUJOCO_GL=osmesa before MuJoCo is imported"
        )
