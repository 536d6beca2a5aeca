"""Reading an action file for a game: the user's own, or one that `follow` wrote."""

from pathlib import Path
from typing import Any

from playalong.core.errors import InputError
from playalong.core.storage import PathLike, is_saved, reading
from playalong.demos import ACTIONS_FILE, FRAME_ACTIONS_FILE
from playalong.games.action_files import frameskip_of, read_actions, read_vectors
from playalong.games.action_spaces import as_box
from playalong.games.adapter import Game
from playalong.games.maker import GameMaker


def require_finished(path: PathLike, saved: dict[str, Any]) -> None:
    """Raise InputError unless `saved`, the description of the search at `path`, says it ended."""
    if not saved["finished"]:
        raise InputError(f"{path}: this search is unfinished; repeat its command to end it")


def _is_from_follow(path: PathLike) -> bool:
    return Path(path).name in (ACTIONS_FILE, FRAME_ACTIONS_FILE) and is_saved(
        Path(path).parent, "search"
    )


def frameskip_for(path: PathLike) -> int | None:
    if Path(path).name != ACTIONS_FILE or not _is_from_follow(path):
        return frameskip_of(path)
    with reading(Path(path).parent, "search") as saved:
        return saved.get("frameskip")


def seed_for(path: PathLike) -> int | None:
    """The seed that a file from `follow` replays from."""
    if not _is_from_follow(path):
        return None
    with reading(Path(path).parent, "search") as saved:
        return saved.get("seed", saved["request"]["seed"])


def actions_in(path: PathLike, game: Game) -> list[Any]:
    """The file's actions, as `env.step` takes them."""
    if game.vectors is not None:
        box = as_box(game.env.action_space)
        return read_vectors(path, box.low, box.high)
    return read_actions(path, len(game.all_actions), game.all_actions[0])


def frame_actions_in(search: PathLike, maker: GameMaker) -> bytes:
    """A finished search's run in this Atari game, with an action for each frame."""
    with maker() as game, reading(search, "search") as saved:
        game.require_frames("--after")
        require_finished(search, saved)
        with reading(Path(search, "route"), "route") as route:
            theirs = ((route["game"] or {}).get("arguments") or {}).get("game")
        if theirs not in (None, game.emulator().game):
            raise InputError(f"{search}: was found in {theirs}, which is another game")
        is_fine = FRAME_ACTIONS_FILE in saved["files"]
        actions = actions_in(Path(search, FRAME_ACTIONS_FILE if is_fine else ACTIONS_FILE), game)
        return b"".join(bytes([each]) * (1 if is_fine else saved["frameskip"]) for each in actions)
