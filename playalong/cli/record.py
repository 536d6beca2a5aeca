"""`playalong record`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tyro

from playalong.cli.env_options import EnvArgs, keywords_of

EXAMPLE = "playalong record zelda --solver --out zelda.mp4"
GROUPS = {
    "Common options": "out env_arg steps seed force json",
    "Who plays (at random, if none is given)": "actions agent solver keyboard",
    "How the video looks": "look title_card side_panel sound",
}


@dataclass
class Options:
    env: tyro.conf.Positional[str]
    """A short name, such as montezuma, or a Gymnasium id."""
    out: Path
    """The video to write: .mp4, .mkv, .webm or .gif."""
    env_arg: EnvArgs = field(default_factory=list)
    """A keyword for gym.make, such as camera_name=track. It can be repeated."""
    actions: Path | None = None
    """A file of one action id a line. With no player given, play is random."""
    agent: Path | None = None
    """A run from `playalong imitate`."""
    solver: bool = False
    """Let a search win the game. For Zelda, MiniGrid, BabyAI and CoinRun."""
    keyboard: bool = False
    """Play the game yourself, in a window. Esc ends the recording."""
    route: Path | None = None
    """With --keyboard, show this route's reward and checkpoint as you play."""
    featurizer: str | None = None
    """module:name of your own featurizer, if that is what the agent or route was made with."""
    reward: str | None = None
    """module:name of your own reward, if that is what the agent was made with."""
    frameskip: int | None = None
    """Frames an action lasts. By default the N of .skipN. in the action file's name, else 4."""
    steps: int | None = None
    """Stop after this many steps. Random play stops at 1,000 by default."""
    look: Literal["native", "uploaded"] = "native"
    """uploaded: a seeded change of scale, borders, palette, frame rate and compression."""
    title_card: bool = False
    """Open with a title card."""
    side_panel: bool = False
    """Show a timer and a chat beside the game."""
    sound: bool = False
    """Record an Atari game's sound."""
    truth: Path | None = None
    """Also write each frame's emulator state to this .npz, for evaluation."""
    seed: int | None = None
    """Picks the look, the random play and the game's own randomness.
    By default 0, or the seed of the search that wrote --actions."""
    force: bool = False
    """Replace existing outputs."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.record import record

    return record(**keywords_of(options))


def describe(figures: dict[str, Any]) -> str:
    summary = (
        f"{figures['video']}: {figures['frames']:,} frames, {figures['seconds']:.1f} s at "
        f"{figures['framerate']:g} a second; score {figures['score']:,.10g} "
        f"in {figures['steps']:,} steps"
    )
    if "checkpoint" in figures:
        summary += (
            f"; reward {figures['imitation_return']:.1f}, "
            f"checkpoint {figures['checkpoint']} of {figures['checkpoints']}"
        )
    return summary
