"""The `playalong` command: argument parsing and printing.

Each command is a module here with an `Options` dataclass, which is its flags; `run(options)`,
which returns the figures; and `describe(figures)`, which words them. Its `EXAMPLE` and any `GROUPS`
of flags are for `--help`.
"""

import contextlib
import json
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from playalong import __version__
from playalong.core.errors import InputError
from playalong.core.process import owning_the_process
from playalong.core.progress import say, stage

COMMANDS = {
    "demo": "Record a video of a built-in game, and train an agent from it",
    "imitate": "Train an agent from your video, and write a report",
    "follow": "Search for actions that reproduce a video",
    "label": "Estimate the actions in videos with a saved inverse model, and no search",
    "export": "Write what follow found as a Minari, LeRobot or NumPy dataset",
    "download": "Fetch a list of videos and playlists",
    "record": "Make a video from an action file, an agent, a solver, the keyboard or random play",
    "dataset": "Build a cached dataset from videos",
    "train": "Train a featurizer",
    "evaluate": "Measure how well a featurizer aligns videos, beside raw pixels",
    "plot": "Draw a featurizer's embeddings, alignments and saliency",
    "route": "Turn a video into checkpoints",
    "audit": "Check that a reward can be earned, and not by cheating",
    "rollout": "Evaluate a trained agent on whole episodes",
    "distil": "Turn a run's agent into a plain policy that needs no route",
    "sweep": "Train and compare agents over clips, featurizers, rewards and seeds",
}


def _usage() -> str:
    lines = [f"  {name:<10}{summary}" for name, summary in COMMANDS.items()]
    return "\n".join(
        [
            "usage: playalong COMMAND [OPTIONS]\n",
            "Imitation from video: train an agent from a clip that has no actions or rewards.\n",
            *lines,
            "\nRun `playalong COMMAND --help` for a command's options.",
        ]
    )


def printable(text: object) -> str:
    """Escape control characters, so that a file's name cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    say(f"warning: {printable(message)}")


def main(argv: Sequence[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(f"playalong {__version__}" if name == "--version" else _usage())
        return 0
    if name not in COMMANDS:
        print(f"playalong: no command {name!r}\n\n{_usage()}", file=sys.stderr)
        return 2

    import tyro

    command = import_module(f"playalong.cli.{name}")
    if {"-h", "--help"} & set(arguments):
        from playalong.cli.flags import help_text

        sys.stdout.write(help_text(name, COMMANDS[name], command))
        return 0
    options = tyro.cli(
        command.Options,
        prog=f"playalong {name}",
        description=COMMANDS[name],
        args=arguments,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    if "" not in sys.path:  # so that module:name finds a file in the current folder
        sys.path.append("")
    try:
        # Libraries print too, and standard output is for the result alone.
        with (
            owning_the_process(),
            warnings.catch_warnings(),
            contextlib.redirect_stdout(sys.stderr),
            stage(f"playalong {name}"),
        ):
            warnings.showwarning = _show_warning
            figures = command.run(options)
    except (InputError, OSError) as error:
        print(f"playalong {name}: {printable(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"playalong {name}: interrupted", file=sys.stderr)
        return 130
    if figures is None:  # one of torchrun's other processes
        return 0
    print(json.dumps(figures) if options.json else printable(command.describe(figures)))
    return command.exit_code(figures) if hasattr(command, "exit_code") else 0
