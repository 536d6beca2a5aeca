"""`playalong rollout`."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tyro

from playalong.cli.env_options import EnvArgs, keywords_of
from playalong.cli.route_options import SetFlags
from playalong.games.protocols import Protocol

_PROTOCOLS = {"sticky": " with sticky actions", "noop": " with no-op starts and no sticky actions"}

_MOST_SCORES_LISTED = 6
EXAMPLE = "playalong rollout runs/first --episodes 50 --video agent.mp4"
GROUPS = {
    "Common options": "episodes video window seed force json",
    "How the agent plays": "protocol greedy sharpen patience set",
}


@dataclass
class Options:
    run: tyro.conf.Positional[Path]
    """A folder from `playalong imitate` or `distil`."""
    episodes: int = 10
    """The number of episodes to play."""
    video: Path | None = None
    """Also film one episode, to .mp4, .mkv, .webm or .gif."""
    window: bool = False
    """First show one episode in a window. Esc skips it."""
    env: str | None = None
    """The environment, if not the one that the run names."""
    env_arg: EnvArgs = field(default_factory=list)
    """A keyword for gym.make, such as camera_name=track. It can be repeated."""
    featurizer: str | None = None
    """module:name of your own featurizer, if that is what it was made with."""
    reward: str | None = None
    """module:name of your own reward, if that is what the run was made with."""
    protocol: Protocol = "sticky"
    """An Atari game's randomness: sticky actions and no-op starts, or no-op starts alone."""
    greedy: bool = False
    """Always take the likeliest action, rather than sampling."""
    sharpen: bool = True
    """Sample actions as in training, with no sharpened logits and no guide."""
    patience: int = 300
    """If its score cannot fall, cut a game after this many steps without a checkpoint."""
    seed: int = 0
    """Chooses the episodes, none of which training used."""
    set: SetFlags = field(default_factory=list)
    """Change how the agent plays, such as agent.play.moves=0. It can be repeated."""
    force: bool = False
    """Replace an existing video."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.rollout import rollout

    return rollout(**keywords_of(options))


def describe_scores(figures: dict[str, Any]) -> str:
    out_of_time = figures["endings"].count("out of time")
    protocol = _PROTOCOLS.get(figures["protocol"], "")
    counts = sorted(Counter(figures["scores"]).items())
    spread = ", ".join(f"{score:g} in {count}" for score, count in counts)
    if len(counts) > _MOST_SCORES_LISTED:
        spread = f"from {counts[0][0]:,.1f} to {counts[-1][0]:,.1f}"
    return (
        f"Score over {len(figures['scores'])} episodes{protocol}: "
        f"mean {figures['mean_score']:,.1f} ({spread})"
        + ("" if figures["win_rate"] is None else f"; won {figures['win_rate']:.0%}")
        + f"; {figures['cut']} cut short"
        + (f", {out_of_time} as time ran out, so run `playalong rollout`" if out_of_time else "")
    )


def describe(figures: dict[str, Any]) -> str:
    return describe_scores(figures) + (f"\nVideo: {figures['video']}" if figures["video"] else "")
