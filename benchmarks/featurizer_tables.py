"""The featurizer benchmark's results as Markdown."""

from typing import Any

_METRICS = {
    "cycle2": "P",
    "cycle2_within_one": "P±1",
    "cycle3": "P3",
    "cycle3_within_one": "P3±1",
    "kendall_tau": "Tau",
    "true_place": "True place",
    "place_auc": "AUC",
}
# Aytar et al. (2018), arXiv 1805.11592v1: P and P3 on their own YouTube videos.
_PAPER = {"pixels": "30.5, 8.4", "tdc, paper encoder": "42.0, 23.0", "cmc, no focus": "44.2, 27.5"}


def _figure(figures: dict[str, Any], metric: str) -> str:
    value = figures[metric]
    if value is None:
        return "n/a"
    return f"{value:.2f}" if metric in ("kendall_tau", "place_auc") else f"{100 * value:.1f}"


def _cost_and_reward(row: dict[str, Any]) -> list[str]:
    if "reward" not in row:
        return [""] * 4
    reward, training = row["reward"], f"{row['steps']:,} in {row['cpu_seconds']:.0f} s"
    training = training if row["steps"] else "none"
    if not reward["checkpoints"]:
        return [training, "no route", "0", ""]
    reach = reward["follower_reaches"] / reward["checkpoints"]
    verdict = "pass" if reward["passed"] else "fail"
    return [training, verdict, str(reward["checkpoints"]), f"{reach:.0%}"]


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def tables(results: dict[str, Any], names: list[str]) -> str:
    """The table of every method, and one of TDC beside pixels on both held-out sets."""
    recorded = {**results["recorded"], "true position (RAM)": results["true position"]}
    everything = []
    for title, rows, held_out in (
        ("Recorded runs", recorded, "logs"),
        ("Other people's clips", results["clips"], "clips"),
    ):
        everything.append([f"**{title}**", *[""] * (len(_METRICS) + 5)])
        for name in (name for name in [*names, "true position (RAM)"] if name in rows):
            figures = [_figure(rows[name][held_out], metric) for metric in _METRICS]
            everything.append([name, *figures, *_cost_and_reward(rows[name]), _PAPER.get(name, "")])
    header = ["Method", *_METRICS.values(), "Training steps", "Audit", "Checkpoints"]
    header += ["Follower", "Paper's P, P3 (other data)"]

    compared = ["pixels, unregistered", "pixels", "tdc, no focus", "tdc", "tdc + own play"]
    columns = [
        (part, metric) for part in ("logs", "searches") for metric in ("cycle2", "true_place")
    ]
    margins = [
        [name, *(_figure(recorded[name][part], metric) for part, metric in columns)]
        for name in [*compared, "true position (RAM)"]
        if name in recorded
    ]
    margins_header = ["Method", *(f"{_METRICS[metric]}, {part}" for part, metric in columns)]
    return f"{_table(header, everything)}\n\n{_table(margins_header, margins)}"
