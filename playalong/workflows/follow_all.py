"""`playalong follow` on many clips, each into a folder of its own."""

import json
import os
from contextlib import suppress
from itertools import count as counting
from pathlib import Path
from typing import Any

from playalong.core.budget import Budget
from playalong.core.errors import InputError, require_path
from playalong.core.migrations import FORMAT_VERSIONS
from playalong.core.progress import say
from playalong.core.storage import PathLike, is_saved, reading
from playalong.datasets.cache import is_the_disks_fault
from playalong.datasets.sources import find_videos
from playalong.datasets.video.clip import Clip
from playalong.games.maker import GameSource
from playalong.workflows.follow import DEFAULT_MINUTES, follow, requested
from playalong.workflows.result import Result
from playalong.workflows.resuming import differences

_SHOWN = ("score", "reproduced", "matched", "frameskip")
_NOT_REQUESTED = ("minutes", "steps", "workers", "seconds_already_spent")


def is_one_video(clips: list[Clip]) -> bool:
    """A folder of numbered images is, and so is a saved route or search."""
    path = Path(clips[0].path)
    if len(clips) > 1 or not path.is_dir() or is_saved(path, "route") or is_saved(path, "search"):
        return len(clips) == 1
    return [Path(getattr(each, "path", "")) for each in find_videos(clips)] == [path]


def follow_all(
    videos: Any, env: GameSource, out: PathLike, *, force: bool = False, **options: Any
) -> Result:
    """Run `follow` on each of many clips, in a folder of its own under `out`.

    Args:
        videos: Files, `Clip`s or folders of videos.
        options: Those of `follow`. Each clip gets the whole budget.

    The same call skips the clips that are finished, which it knows by their content. Returns
    `follows`, and `failed` for each clip that is refused or was finished under other options.
    """
    require_path(out=out)
    if kind := next((kind for kind in FORMAT_VERSIONS if is_saved(out, kind)), None):
        raise InputError(f"{out}: holds a {kind}; choose another folder")
    clips = find_videos(videos)
    if not all(isinstance(clip, Clip) for clip in clips):
        raise InputError("follow takes video files, or folders of them")
    budget = Budget.requested(options.get("minutes"), options.get("steps"), DEFAULT_MINUTES)
    asked = {name: value for name, value in options.items() if name not in _NOT_REQUESTED}
    requests = [requested(clip, env, out, **asked)[2] for clip in clips]
    folders, done, failed = _folders(Path(out), clips, requests), [], []
    for count, (clip, request, folder) in enumerate(zip(clips, requests, folders, strict=True), 1):
        say(f"{count} of {len(clips)}: {folder}")
        try:
            is_new = force and folder not in folders[: count - 1]  # a copy is followed once
            figures = None if is_new else _finished(folder, request, budget)
            figures = figures or follow(clip, env, folder, force=force, **options).figures
        except InputError as error:
            if is_the_disks_fault(error):
                raise
            failed.append({"video": os.fspath(clip.path), "error": str(error)})
            continue
        row = {"video": os.fspath(clip.path), "follow": str(folder)}
        done.append(row | {key: figures[key] for key in _SHOWN})
    if not done:
        raise InputError("\n".join(dict.fromkeys(each["error"] for each in failed)))
    return Result(follows=done, failed=failed)


def _footage(request: dict[str, Any]) -> str:
    return json.dumps([request.get("contents", {}).get("video"), request["cut"]])


def _folders(out: Path, clips: list[Clip], requests: list[dict[str, Any]]) -> list[Path]:
    """For each clip, the folder that holds its search already, or else one named after it."""
    known = {}
    for folder in sorted(out.iterdir()) if out.is_dir() else ():
        with suppress(InputError), reading(folder, "search") as saved:
            known[_footage(saved["request"])] = folder
    chosen = {footage: known[footage] for footage in map(_footage, requests) if footage in known}
    top = os.path.commonpath([Path(clip.path).absolute().parent for clip in clips])
    for clip, footage in zip(clips, map(_footage, requests), strict=True):
        name = "-".join(Path(clip.path).absolute().relative_to(top).parts)
        names = (out / (name if number == 1 else f"{name}-{number}") for number in counting(1))
        chosen.setdefault(footage, next(each for each in names if each not in chosen.values()))
    return [chosen[_footage(request)] for request in requests]


def _finished(folder: Path, request: dict[str, Any], budget: Budget) -> dict[str, Any] | None:
    """Its figures, if it holds a finished search. One that was asked otherwise is refused."""
    if not is_saved(folder, "search"):
        return None
    with reading(folder, "search") as saved:
        if not saved["finished"]:
            return None
        different, limits = differences(saved["request"], request), [budget.minutes, budget.steps]
        if not saved.get("reproduced") and saved.get("budget", limits) != limits:
            different.append("budget")
    if different:
        raise InputError(
            f"{folder}: holds a search with another {', '.join(different)}; repeat its options, "
            "choose another folder, or pass --force"
        )
    return saved
