"""`playalong audit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

_LISTS = {
    "lasting_changes": "Required events",
    "ambiguous": "Ambiguous",
    "skippable": "Skippable",
}
EXAMPLE = "playalong audit routes/run --good win.mp4 --bad fall.mp4 --report audit.html"
GROUPS = {
    "Common options": "reward report force json",
    "Your own episodes": "good bad actions video frameskip steps_per_frame",
}


@dataclass
class Options:
    route: Annotated[tyro.conf.Positional[list[Path]], tyro.conf.arg(metavar="ROUTE...")]
    """A run's folder, or a route's. Several routes are merged."""
    good: tuple[Path, ...] = ()
    """Videos or action files of successes. Each must earn more than any of --bad."""
    bad: tuple[Path, ...] = ()
    """Videos or action files of failures."""
    actions: tuple[Path, ...] = ()
    """Other action files, whose returns are only listed."""
    video: tuple[Path, ...] = ()
    """Other videos, whose returns are only listed."""
    frameskip: int | None = None
    """Frames an action lasts. By default the N of .skipN. in its name, else the game's."""
    steps_per_frame: float | None = None
    """In a control task, the env's steps for each frame of those videos. By default, measured."""
    env: str | None = None
    """The game, if not the one that the route names."""
    featurizer: str | None = None
    """module:name of your own featurizer, if that is what it was made with."""
    reward: str | None = None
    """By default checkpoints, or a run's own. An installed reward, or module:name."""
    episodes: int = 10
    """Episodes of random play."""
    report: Path | None = None
    """Also write an HTML page."""
    seed: int = 0
    """Seeds random play, and the reset that action files are played from."""
    force: bool = False
    """Replace an existing page."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.audit import audit

    given = {key: value for key, value in vars(options).items() if key != "json"}
    if len(options.route) == 1:
        (given["route"],) = options.route
    return audit(**given)


def describe_checkpoints(figures: dict[str, Any]) -> str:
    """Rooms and events are named only where the video has them."""
    count, first, events = (figures[k] for k in ("checkpoints", "first_room", "lasting_changes"))
    rooms = f", {first} in the first room" * (first < count)
    return f"{count} checkpoints{rooms}" + f", {len(events)} with a required event" * bool(events)


def describe(figures: dict[str, Any]) -> str:
    width = max((len(run["name"]) for run in figures["runs"]), default=0)
    lines = [
        describe_checkpoints(figures),
        f"{'':<{width}}  reached rewarded    return  of the video's  correlation with time",
    ]
    for run in figures["runs"]:
        correlation = "" if run["time_correlation"] is None else f"{run['time_correlation']:23.2f}"
        lines.append(
            f"{run['name']:<{width}} {run['reached']:8.1f}{run['paid']:9.1f}"
            f"{run['imitation_return']:10.1f}{run['share']:16.0%}{correlation}"
        )
    lines += ["Ranking, with returns over equal lengths:"] if figures["ranking"] else []
    lines += [
        f"{place:4}. {row['label']:<4} {row['return']:10.1f}  {row['name']}"
        for place, row in enumerate(figures["ranking"], 1)
    ]
    for key, title in _LISTS.items():
        lines += [f"{title}: {', '.join(map(str, figures[key]))}"] * bool(figures[key])
    return "\n".join([*lines, *figures["notes"], figures["verdict"]])
