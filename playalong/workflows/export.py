"""`playalong export`: what `follow` recovered, as a dataset for offline learning."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from playalong.core.errors import InputError, require_path, wrong_kind
from playalong.core.locks import sole_use_of
from playalong.core.progress import stage
from playalong.core.storage import (
    PathLike,
    check_file_is_free,
    check_folder_is_free,
    is_saved,
    reading,
)
from playalong.datasets.video.images import natural_order
from playalong.demos import ACTIONS_FILE, exports
from playalong.demos.lerobot import write_lerobot
from playalong.demos.saved import load_beside
from playalong.demos.seal import Seal
from playalong.games.adapter import Game
from playalong.games.lineage import lineage_of, lineage_of_saved, require_related
from playalong.games.maker import GameMaker, GameSource
from playalong.workflows.action_file import actions_in, require_finished
from playalong.workflows.result import Result

_WRITERS = {"npz": exports.write_npz, "minari": exports.write_minari, "lerobot": write_lerobot}


class _Follow(NamedTuple):
    folder: Path
    figures: dict[str, Any]
    game: dict[str, Any] | None


@stage("Exporting")
def export(
    follows: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    format: str = "npz",
    env: GameSource | None = None,
    include_unreproduced: bool = False,
    force: bool = False,
) -> Result:
    """Replay demonstrations, and write them as an offline dataset with one episode for each.

    Args:
        follows: Folders that `follow` wrote, or folders of those.
        format: `npz` for one file, `lerobot` for a folder, or `minari` for a folder whose name is
            the dataset's id.
        env: Your own env again, if the folders cannot name it.
        include_unreproduced: Also write the runs that did not reproduce their videos.

    If any run is at frame skip 1, all the episodes are. Raises InputError if no run is left to
    write, or if one no longer gives its score.
    """
    require_path(out=out)
    if format not in _WRITERS:
        raise wrong_kind("format", "'npz', 'minari' or 'lerobot'", format)
    if format == "minari":
        exports.require_minari(out)
    found = [_opened(folder) for folder in _folders(follows)]
    if other := next((each for each in found if each.game != found[0].game), None):
        raise InputError(f"{other.folder}: is of another game than {found[0].folder}")
    wanted = [each for each in found if include_unreproduced or each.figures.get("reproduced")]
    maker = GameMaker.for_saved(found[0].game, env)
    frameskip = math.gcd(*(each.figures["frameskip"] for each in wanted or found))
    if maker.can_change_frameskip:
        maker = maker.with_arguments(frameskip=frameskip)
    with sole_use_of(out), maker.bare() as game:
        require_related(found[0].folder, lineage_of_saved(found[0].game), lineage_of(game.env))
        game.make_exact()
        if format == "npz":
            check_file_is_free(out, force)
        else:
            check_folder_is_free(out, "export", force)
        checked = [_checked(each, game, frameskip) for each in wanted]
        episodes = [each for each in checked if each.reproduced or include_unreproduced]
        if not episodes:
            raise InputError(
                f"{found[0].folder}: no run here is known to reproduce its video, with these "
                "actions in this game; --include-unreproduced exports such runs, and marks them"
            )
        _WRITERS[format](episodes, game, out, force)
    names = [episode.script.name for episode in episodes]
    return Result(
        out=str(out),
        format=format,
        follows=names,
        left_out=[str(each.folder) for each in found if str(each.folder) not in names],
        steps=sum(len(episode.rewards) for episode in episodes),
        returns=[float(sum(episode.rewards)) for episode in episodes],
        reproduced=[episode.reproduced for episode in episodes],
        frameskip=frameskip,
    )


def _checked(follow: _Follow, game: Game, frameskip: int) -> exports.Episode:
    """Its replay. That counts as reproduced only if it is the run that the verdict was given on."""
    folder, figures, _ = follow
    written = actions_in(folder / ACTIONS_FILE, game)
    actions = [action for action in written for _ in range(figures["frameskip"] // frameskip)]
    episode = exports.rehearse(game, exports.Script(str(folder), actions, figures["seed"]))
    total = sum(episode.rewards)
    if abs(total - figures["score"]) > 1e-6 * max(1, abs(total)):
        raise InputError(
            f"{folder}: its actions now score {total:g}, not {figures['score']:g}; they or the "
            "game have changed"
        )
    if "seal" in figures:
        saved, now = Seal(**figures["seal"]), Seal.of(written, episode.last_picture)
        # An Atari picture depends on the frame skip, and so a finer replay ends on another.
        is_same = saved.actions == now.actions if game.has_frames else saved.matches(now)
    else:
        is_same = len(written) == figures["length"] and _is_its_routes_run(folder, written, game)
    episode.reproduced = bool(figures.get("reproduced")) and is_same
    return episode


def _is_its_routes_run(folder: Path, written: list[Any], game: Game) -> bool:
    """A search with no seal has a second copy of its actions, less any closing wait."""
    found = load_beside(folder / "route")
    run = [] if found is None else list(map(game.own_action, found.actions))
    return found is not None and np.array_equal(run[: len(written)], written[: len(run)])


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
        require_finished(folder, saved)
        figures = {key: saved[key] for key in ("score", "seed", "frameskip")}
        with reading(folder / "route", "route") as route:
            return _Follow(folder, {**saved, **figures}, route["game"])
