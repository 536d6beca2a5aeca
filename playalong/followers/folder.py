"""The folder of an unfinished search: the best run so far, and its route once it has one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors.numpy import load_file, save_file

from playalong.core.storage import (
    PathLike,
    atomic_folder,
    files_in,
    is_saved,
    reading,
    replacing,
    write_description,
)
from playalong.demos import ACTIONS_FILE, FRAME_ACTIONS_FILE
from playalong.demos.demonstration import Demonstration
from playalong.followers.follower import SoFar
from playalong.games.action_files import write_actions
from playalong.routes.route import Route

_ARRAYS_FILE = "trail.safetensors"


@dataclass
class _Record:
    request: dict[str, Any]
    files: list[str]
    minutes: float
    steps: int = 0
    refits: int = 0
    settings: dict[str, Any] | None = None
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass
class UnfinishedSearch:
    folder: Path
    request: dict[str, Any]
    force: bool = False
    """Whether the folder may be replaced, as it may once this search has written it."""
    so_far: SoFar = field(default_factory=lambda: SoFar({"actions": np.empty(0, np.int32)}))
    minutes: float = 0.0
    files: list[str] = field(default_factory=list)
    """Empty until something is saved, so that a refused video leaves nothing behind."""
    own_action: Callable[[int], Any] = int
    """From an action's id to what the action file holds."""

    @classmethod
    def find(cls, path: PathLike) -> "UnfinishedSearch | None":
        if not is_saved(path, "search"):
            return None
        with reading(path, "search") as saved:
            if saved["finished"]:
                return None
            record = msgspec.convert(saved, _Record, strict=False)
            arrays = load_file(Path(path, _ARRAYS_FILE))
            so_far = SoFar(arrays, record.steps, record.refits, record.settings or {}, record.notes)
            return cls(Path(path), record.request, True, so_far, record.minutes, record.files)

    @property
    def route_folder(self) -> Path | None:
        return self.folder / "route" if "route/route.json" in self.files else None

    def begin(
        self, minutes: float, route: Route | None = None, earlier: Demonstration | None = None
    ) -> None:
        """Write the whole folder."""
        with atomic_folder(self.folder, "search", self.force) as folder:
            if route is not None:
                route.save(folder / "route", demonstration=earlier)
            files = [*files_in(folder), ACTIONS_FILE, _ARRAYS_FILE]
            files = self._write(folder, files, minutes)
        self.files, self.force = files, True

    def save(self, so_far: SoFar, minutes: float) -> None:
        self.so_far = so_far
        if self.files:
            self.files = self._write(self.folder, self.files, minutes)
        else:
            self.begin(minutes)

    def _write(self, folder: Path, files: list[str], minutes: float) -> list[str]:
        so_far, self.minutes = self.so_far, minutes
        with replacing(folder, "search", _ARRAYS_FILE) as scratch:
            save_file(so_far.arrays, scratch)
        write_actions(
            folder / ACTIONS_FILE, map(self.own_action, so_far.arrays["actions"]), force=True
        )
        if len(fine := so_far.arrays.get("frame_actions", ())):
            write_actions(folder / FRAME_ACTIONS_FILE, fine, force=FRAME_ACTIONS_FILE in files)
            files = sorted({*files, FRAME_ACTIONS_FILE})
        spent = {"minutes": minutes, "steps": so_far.steps, "refits": so_far.refits}
        fields = {"request": self.request, "finished": False, **spent}
        own = {"settings": so_far.settings, "notes": so_far.notes}
        write_description(folder, "search", {**fields, **own}, files)
        return files
