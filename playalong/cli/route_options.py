"""The flags that `route`, `imitate` and `follow` share."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from playalong.cli.clips import clips
from playalong.cli.env_options import EnvArgs, keywords_of

_START_AND_EXIT_SECONDS = 2
SetFlags = Annotated[list[str], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="PATH=VALUE")]


@dataclass
class RouteOptions:
    video: Annotated[tyro.conf.Positional[list[Path]], tyro.conf.arg(metavar="VIDEO...")]
    """Video files, folders of numbered images, saved routes, or folders that follow wrote.
    route and imitate merge several into one route, and follow takes them in turn."""
    out: Path
    """The folder to write."""
    env: str | None = None
    """The environment: a Gymnasium id, a short name such as montezuma, or module:name. It is
    required with a video. A saved route names its own."""
    env_arg: EnvArgs = field(default_factory=list)
    """A keyword for gym.make, such as camera_name=track. It can be repeated, and is saved."""
    seed: int = 0
    """Seeds everything that is random."""
    featurizer: str | None = None
    """A saved featurizer, a method to fit, or module:name. By default one that suits the game."""
    reward: str | None = None
    """checkpoints, states, path, orca, ot, progress, goal, gaifo, curiosity, or module:name.
    By default checkpoints, or states in a control task."""
    follower: str | None = None
    """The search for actions: auto (the default), explore, render, track, or module:name."""
    start: str | None = None
    """Where to begin in the video, in seconds or [H:]M:S."""
    end: str | None = None
    """Where to stop in the video. By default, at its end."""
    crop: tuple[str, ...] = ()
    """X,Y,WIDTH,HEIGHT of the game's screen, for when it is not found."""
    steps_per_frame: float | None = None
    """In a control task, the env's steps for each frame of the video. By default it is measured."""
    rule: Literal["default", "paper"] = "default"
    """How checkpoints are placed and matched. The next flags adjust it, or a saved route's."""
    every: int | None = None
    """Place a checkpoint every N frames. By default they are placed by movement."""
    threshold: float | None = None
    """The cosine above which a frame matches a checkpoint: 0.65 by default, 0.5 in the paper."""
    look_ahead: int | None = None
    """How many of the next checkpoints can be matched: 3 by default, 2 in the paper."""
    bonus: float | None = None
    """The reward for a checkpoint: 1 by default, 0.5 in the paper."""
    catch_up: int | None = None
    """Passing N later checkpoints in order makes up for missed ones: 3 by default, 0 for never."""
    set: SetFlags = field(default_factory=list)
    """Change a tuned setting, such as agent.cloning.trouble=0.3. It can be repeated."""
    force: bool = False
    """Replace what playalong saved there before."""
    json: bool = False
    """Print the figures as one JSON object."""

    def arguments(self, started: float) -> dict[str, Any]:
        """The flags as the workflow's keyword arguments. Its minutes pay for the imports too."""
        given = keywords_of(self)
        start, end = ([] if at is None else [at] for at in (given.pop("start"), given.pop("end")))
        videos = clips(self.video, start, end, given.pop("crop"))
        spent = time.monotonic() - started + _START_AND_EXIT_SECONDS
        return {**given, "video": videos, "seconds_already_spent": spent}
