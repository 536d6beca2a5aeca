"""`playalong export`: what `follow` recovered, as a dataset for offline learning."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from playalong.core.errors import InputError, require_path, wrong_kind
from playalong.core.locks import sole_use_of
from playalong.core.storage import (
    PathLike,
    check_file_is_free,
    check_folder_is_free,
    is_saved,
    reading,
    writing,
)
from playalong.datasets.video.images import natural_order
from playalong.games.maker import GameMaker, GameSource
from playalong.search import ACTIONS_FILE, exports
from playalong.workflows.action_file import actions_in
from playalong.workflows.result import Result


class _Follow(NamedTuple):
    folder: Path
    figures: dict[str, Any]
    game: dict[str, Any] | None


def export(
    follows: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    format: str = "npz",
    env: GameSource | None = None,
    force: bool = False,
) -> Result:
    """One episode for each of `follows`: folders that `follow` wrote, or folders of those.

    If any needs an action for every frame, all the episodes get one.
    """
    require_path(out=out)
    if format not in ("npz", "minari"):
        raise wrong_kind("format", "'npz' or 'minari'", format)
    if format == "minari":
        exports.require_minari(out)
    found = [_opened(folder) for folder in _folders(follows)]
    if other := next((each for each in found if each.game != found[0].game), None):
        raise InputError(f"{other.folder}: is of another game than {found[0].folder}")
    maker = GameMaker.for_saved(found[0].game, env)
    frameskip = min(each.figures["frameskip"] for each in found)
    if maker.is_atari:
        maker = maker.with_arguments(frameskip=frameskip)
    with sole_use_of(out), maker.bare() as game:
        game.make_exact()
        if format == "npz":
            check_file_is_free(out, force)
        else:
            check_folder_is_free(out, "export", force)
        scripts = []
        for folder, figures, _ in found:
            repeats = figures["frameskip"] // frameskip
            actions = [a for a in actions_in(folder / ACTIONS_FILE, game) for _ in range(repeats)]
            scripts.append(exports.Script(actions, figures["seed"]))
        with writing(out):
            episodes = exports.replayed(game, scripts)
        for each, total in zip(found, episodes.returns, strict=True):
            if abs(total - each.figures["score"]) > 1e-6 * max(1, abs(total)):
                raise InputError(
                    f"{each.folder}: its actions now score {total:g}, not "
                    f"{each.figures['score']:g}; they or the game have changed"
                )
        if format == "npz":
            exports.write_npz(episodes, out, force)
        else:
            exports.write_minari(episodes, game, out, force)
    return Result(
        out=str(out),
        format=format,
        follows=[str(each.folder) for each in found],
        steps=int(episodes.lengths.sum()),
        returns=episodes.returns,
        reproduced=[each.figures.get("reproduced") for each in found],
        frameskip=frameskip,
    )


def _folders(follows: Any) -> list[Path]:
    listed = follows if isinstance(follows, list | tuple) else [follows]
    if not listed:
        raise InputError("export needs at least one folder that `follow` wrote")
    folders = []
    for given in listed:
        is_parent = not is_saved(given, "search") and Path(given).is_dir()
        inside = sorted(Path(given).iterdir(), key=natural_order) if is_parent else []
        folders += [each for each in inside if is_saved(each, "search")] or [Path(given)]
    return folders


def _opened(folder: Path) -> _Follow:
    with reading(folder, "search") as saved:
        if not saved["finished"]:
            raise InputError(f"{folder}: this search is unfinished; repeat its command to end it")
        figures = {key: saved[key] for key in ("score", "seed", "frameskip")}
        with reading(folder / "route", "route") as route:
            return _Follow(folder, {**saved, **figures}, route["game"])
