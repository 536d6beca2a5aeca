"""The report's pictures, each as a data URI."""

import io
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure

from playalong.core.frames import evenly
from playalong.rewards.trials import Trial
from playalong.routes.checkpoints import centred
from playalong.routes.route import Route
from playalong.visualize.data_uris import as_rgb, frame_uri, png_uri
from playalong.visualize.saliency import featurizer_saliency

_MOST_COLUMNS, _EVIDENCE = 600, 24
_CHANGE_COLOUR, _MARK_COLOUR = (255, 0, 255), (0, 255, 0)
_ATTENDED, _SPOTS, _GLOW = 4, 12, (255, 230, 0)


def _figure_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return png_uri(buffer.getvalue())


def checkpoint_picture(route: Route, frames: np.ndarray, checkpoint: int) -> np.ndarray:
    """The checkpoint's frame, with the avatar ringed and any lasting change coloured."""
    course = route.course
    picture = as_rgb(frames[course.frame_numbers[checkpoint]])
    if checkpoint in course.gates:
        picture.reshape(-1, 3)[course.gates[checkpoint][0]] = _CHANGE_COLOUR
    if not np.isnan(x_y := course.positions[checkpoint]).any():
        cv2.circle(picture, x_y.astype(int).tolist(), 8, _MARK_COLOUR)
    return picture


def evidence_pictures(route: Route) -> list[tuple[int, str]]:
    """Some of the video's frame numbers, each with that frame beside the state read from it."""
    pairs = route.evidence()
    chosen = (pairs[at] for at in evenly(len(pairs), _EVIDENCE)) if pairs else ()
    return [(route.source_frame(number), frame_uri(pair)) for number, pair in chosen]


def attention_pictures(route: Route) -> list[tuple[int, str]]:
    """A few checkpoints, each with its frame under the featurizer's saliency map."""
    frames, pictures = None if route.reader else route.frames, []
    for checkpoint in [] if frames is None else evenly(len(route), _ATTENDED).tolist():
        number = int(route.course.frame_numbers[checkpoint])
        heat = featurizer_saliency(route.featurizer, frames, number, _SPOTS)[..., None]
        picture = as_rgb(frames[number]) * (1 - 0.75 * heat) + 0.75 * heat * _GLOW  # type: ignore[index]
        pictures.append((checkpoint, frame_uri(picture.astype(np.uint8))))
    return pictures


def similarity_figure(route: Route, replayed: Trial | None) -> str | None:
    """The video against its own checkpoints, and the search's run against the next one."""
    frames, course = route.frames, route.course
    panels = (frames is not None) + (replayed is not None)
    if not panels:
        return None
    figure = Figure((5.5 * panels, 3.6), layout="constrained")
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
    if frames is not None:
        # Short runs of frames, since a featurizer may stack them.
        depth = route.featurizer.frame_stack
        numbers = np.unique(np.linspace(0, len(frames) - 1, _MOST_COLUMNS).astype(int))
        runs = np.maximum(numbers[:, None] + np.arange(1 - depth, 1), 0).ravel()
        if route.reader is not None and route.states is not None:
            features = route.reader.embed_states(route.states[numbers])
        else:
            features = route.featurizer.featurize(frames[runs])[depth - 1 :: depth]
        rows = course.embeddings[:: 1 + len(course) // _MOST_COLUMNS]
        alike = rows @ centred(features, course.mean).T
        extent = (0, len(frames), 0, len(course))
        image = axes[0].imshow(alike, aspect="auto", origin="lower", extent=extent, vmin=0, vmax=1)
        axes[0].set(xlabel="video frame", ylabel="checkpoint", title="The video's similarity")
        figure.colorbar(image)
    if replayed is not None:
        axes[-1].plot(replayed.similarities, linewidth=0.5, color="C0")
        axes[-1].axhline(route.rule.threshold, color="grey", linestyle="--")
        axes[-1].set(xlabel="step", title="The search's run")
        axes[-1].set_ylabel("similarity to the next checkpoint", color="C0")
        progress = axes[-1].twinx()
        progress.plot(replayed.cursors, color="C1")
        progress.set_ylabel("checkpoint", color="C1")
    return _figure_uri(figure)


def learning_figure(history: list[dict[str, Any]]) -> str | None:
    if not history:
        return None
    figure = Figure((11, 3), layout="constrained")
    titles = {"score": "Score", "checkpoint": "Checkpoint", "steps_per_second": "Steps/s"}
    thousands = [row["steps"] / 1000 for row in history]
    for axes, (name, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        axes.plot(thousands, [row[name] for row in history], marker=".")
        axes.set(title=title, xlabel="thousand steps")
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    return _figure_uri(figure)


def labels_figure(actions: list[Any]) -> str:
    figure, values = Figure(figsize=(11, 2.8), layout="constrained"), np.array(actions)
    axes = figure.subplots()
    for number, column in enumerate(values.reshape(len(values), -1).T):
        axes.step(range(len(column)), column, where="post", label=f"action[{number}]")
    axes.set(xlabel="step of the video", ylabel="action")
    if values.ndim > 1:
        figure.legend(loc="outside right upper")
    return _figure_uri(figure)


def cloning_figure(history: list[dict[str, float]]) -> str:
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    titles = {
        "score": "Score",
        "inverse_loss": "Inverse model's loss",
        "policy_loss": "Policy's loss",
    }
    for axes, (name, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        rows = [row for row in history if name in row]
        axes.plot([row["steps"] for row in rows], [row[name] for row in rows], ".-")
        axes.set(title=title, xlabel="steps of own play")
    return _figure_uri(figure)
