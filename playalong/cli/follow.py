"""`playalong follow`."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playalong.cli.route_options import RouteOptions

EXAMPLE = "playalong follow run.gif --env ALE/Pong-v5 --out follows/pong"
GROUPS = {
    "Common options": "env out env_arg minutes steps seed workers force json",
    "The search": "follower after whole_steps rank_by_score shuffle_checkpoints set",
    "Reading the video": "start end crop steps_per_frame",
    "Checkpoints": "rule every threshold look_ahead bonus catch_up",
}


@dataclass
class Options(RouteOptions):
    minutes: float | None = None
    """Time for the whole job, 10 by default. It ends sooner if the video is reproduced."""
    steps: int | None = None
    """Search steps, in place of --minutes. With a seed and --workers, this is repeatable."""
    workers: int | None = None
    """Processes that search. By default one a core, up to four."""
    rank_by_score: bool = False
    """Prefer states with a higher game score. Otherwise the score is only reported."""
    shuffle_checkpoints: bool = False
    """A control: follow the checkpoints in a random order."""
    whole_steps: bool = False
    """If the run changes action between the game's steps, search for one that does not."""
    after: Path | None = None
    """An earlier follow's folder, whose run passes through the start of this mid-game clip."""


def run(options: Options) -> dict[str, Any]:
    started = time.monotonic()
    from playalong.workflows.follow import follow
    from playalong.workflows.follow_all import follow_all, is_one_video

    arguments = options.arguments(started)
    if is_one_video(arguments["video"]):
        return follow(**arguments).figures
    return follow_all(arguments.pop("video"), **{**arguments, "seconds_already_spent": 0.0})


def exit_code(figures: dict[str, Any]) -> int:
    return 1 if figures.get("failed") else 0


def describe(figures: dict[str, Any]) -> str:
    if "follows" in figures:
        lines = [
            f"{row['follow']}: a score of {row['score']:,.10g}, "
            f"{'reproduced' if row['reproduced'] else 'not reproduced'}"
            for row in figures["follows"]
        ]
        return "\n".join([*lines, *(f"Failed: {row['error']}" for row in figures["failed"])])
    return (
        f"{figures['actions']}: {figures['length']:,} actions at frame skip "
        f"{figures['frameskip']}, for a score of {figures['score']:,.10g}\n"
        f"It shows {figures['matched']:.0%} of the video, after "
        f"{figures['search_steps']:,} steps and {figures['minutes']:.1f} minutes. "
        f"{'Reproduced' if figures['reproduced'] else 'Not reproduced'}.\n"
        f"{figures['reason']}\nVideo: {figures['video']}\nReport: {figures['report']}"
    )
