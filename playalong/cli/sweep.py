"""`playalong sweep`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from playalong.cli.clips import clips
from playalong.cli.env_options import EnvArgs, parsed_env_args

_RULE_FLAGS = ("rule", "every", "threshold", "look_ahead", "bonus", "catch_up")

EXAMPLE = "playalong sweep run.mp4 --env zelda --rewards checkpoints orca --out sweeps/first"
GROUPS = {
    "Common options": "env out env_arg minutes steps episodes workers ray json",
    "What to compare": "seeds featurizers rewards rule every threshold look_ahead bonus catch_up",
    "The agent": "algorithm envs cloning reward_only",
}


@dataclass
class Options:
    videos: Annotated[tyro.conf.Positional[list[str]], tyro.conf.arg(metavar="VIDEOS...")]
    """Video files, folders of them, or saved routes."""
    env: str
    """A short name, such as montezuma, or a Gymnasium id."""
    out: Path
    """The folder to write. Runs that it already holds are skipped."""
    env_arg: EnvArgs = field(default_factory=list)
    """A keyword for gym.make, such as camera_name=track. It can be repeated."""
    featurizers: tuple[str, ...] = ("default",)
    """default, methods of `playalong train` to fit on each clip, saved ones, or module:name."""
    rewards: tuple[str, ...] = ("checkpoints",)
    """Any that imitate's --reward takes, such as checkpoints, states, orca or module:name."""
    rule: tuple[Literal["default", "paper"], ...] = ()
    """Rules to compare. The values of the next five flags, which are imitate's, are crossed too."""
    every: tuple[int, ...] = ()
    """Frames between checkpoints."""
    threshold: tuple[float, ...] = ()
    """Cosines above which a frame matches a checkpoint."""
    look_ahead: tuple[int, ...] = ()
    """Numbers of next checkpoints that can be matched."""
    bonus: tuple[float, ...] = ()
    """Rewards for a checkpoint."""
    catch_up: tuple[int, ...] = ()
    """Numbers of later checkpoints that make up for missed ones."""
    seeds: tuple[int, ...] = (0, 1, 2)
    """Each combination is trained once with each."""
    minutes: float | None = None
    """Time for each run, on one core: 20 by default."""
    steps: int | None = None
    """Agent steps for each run, in place of --minutes. This is repeatable."""
    featurizer_steps: int | None = None
    """Training steps for each method named."""
    episodes: int = 20
    """Episodes that evaluate each agent."""
    algorithm: Literal["ppo", "a2c", "dqn", "recurrent-ppo"] = "ppo"
    """From Stable-Baselines3."""
    envs: int | None = None
    """Environments that each run steps at once. By default 32."""
    cloning: bool = True
    """Do not clone the demonstration that the search finds."""
    reward_only: bool = False
    """No search, cloning or snapshot starts, so that the reward alone teaches."""
    start: tuple[str, ...] = ()
    """Seconds or M:S. One value for all videos, or one for each with - for none."""
    end: tuple[str, ...] = ()
    """Seconds or M:S, given like --start."""
    crop: tuple[str, ...] = ()
    """X,Y,WIDTH,HEIGHT in pixels, given like --start."""
    workers: int | None = None
    """Runs at once on this machine. By default one a core."""
    ray: str | None = None
    """Run on the Ray cluster at this address. Its machines must share the videos and --out."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.sweep import sweep

    return sweep(
        clips(options.videos, options.start, options.end, options.crop),
        options.env,
        options.out,
        env_args=parsed_env_args(options.env_arg),
        featurizers=options.featurizers,
        rewards=options.rewards,
        seeds=options.seeds,
        minutes=options.minutes,
        steps=options.steps,
        featurizer_steps=options.featurizer_steps,
        episodes=options.episodes,
        algorithm=options.algorithm,
        envs=options.envs,
        cloning=options.cloning,
        reward_only=options.reward_only,
        workers=options.workers,
        ray=options.ray,
        **{name: getattr(options, name) for name in _RULE_FLAGS},
    )


def describe(figures: dict[str, Any]) -> str:
    from playalong.visualize.sweep_table import row_name

    heading = "Seeds   Won  Audits passed  Games cut  Clip, featurizer, reward"
    lines = [f"{'Mean score':>11}  {'95% interval':^24}  {heading}"]
    for row in figures["table"]:
        interval = "" if row["low"] is None else f"{row['low']:,.2f} to {row['high']:,.2f}"
        won = "" if row["win_rate"] is None else f"{row['win_rate']:.0%}"
        lines.append(
            f"{row['mean_score']:>11,.2f}  {interval:^24}  {row['seeds']:>5}  "
            f"{won:>4}  {row['audits_passed']:>13}  {row['games_cut']:>9}  "
            f"{row_name(row)}"
        )
    lines += [
        f"Failed: {row_name(run)}, seed {run['seed']}: {run['error']}" for run in figures["failed"]
    ]
    return "\n".join([*lines, f"Table: {figures['table_file']}", f"Plot: {figures['plot']}"])


def exit_code(figures: dict[str, Any]) -> int:
    return 1 if figures["failed"] else 0
