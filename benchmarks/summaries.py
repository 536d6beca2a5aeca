"""Figures over seeds, as Agarwal et al. (2021, arXiv 2108.13264) recommend, and learning curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import stats

from playalong.visualize.drawing import new_figure

Curve = tuple[Sequence[float], Sequence[float]]
"""Steps, and the score after each."""
_POINTS = 30


def interquartile_mean(*tasks: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of the middle half of all the tasks' runs. Of three runs, none is left out."""
    return stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis)


def with_interval(*tasks: Sequence[float]) -> tuple[float, float, float]:
    """Their interquartile mean, and its 95% bootstrap interval. Each task is resampled apart."""
    rng = np.random.default_rng(0)
    resampled = [rng.choice(runs, (2000, len(runs))) for runs in tasks]
    low, high = np.quantile(interquartile_mean(*resampled), (0.025, 0.975))
    return float(interquartile_mean(*map(np.array, tasks))), low, high


def plot_curves(path: Path, tasks: Mapping[str, Mapping[str, list[Curve]]]) -> None:
    """A panel for each task, with each method's interquartile mean over seeds and its interval."""
    figure, methods = new_figure(3.2 * len(tasks) + 1.8, 2.8), {}
    panels = figure.subplots(1, len(tasks), squeeze=False)[0]
    for axes, (task, by_method) in zip(panels, tasks.items(), strict=True):
        for method, curves in by_method.items():
            first, last = max(c[0][0] for c in curves), min(c[0][-1] for c in curves)
            steps = np.linspace(first, last, _POINTS)
            scores = np.transpose([np.interp(steps, *curve) for curve in curves])
            middle, low, high = np.transpose([with_interval(seeds) for seeds in scores])
            colour = methods[method].get_color() if method in methods else f"C{len(methods)}"
            (methods[method],) = axes.plot(steps / 1000, middle, color=colour)
            axes.fill_between(steps / 1000, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set(title=task, xlabel="thousands of agent steps")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("score of training episodes")
    figure.legend(methods.values(), methods, loc="outside right center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
