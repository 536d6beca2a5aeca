"""Snapshots of a MuJoCo simulation, and drawing several in one process.

A renderer keeps the `MjData` that it was made with, so the data must be restored in place. An env
that is given a copy instead goes on stepping, while its picture freezes.
"""

from typing import Any, NamedTuple

import numpy as np

# Robot tasks move their objects and goals by changing the model at each reset.
_LAYOUT = ("body_pos", "body_quat", "site_pos", "geom_pos")
# After a step these lag the joints by one substep, and some envs read them before the next step.
_LAGGING = ("xpos", "xipos")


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
