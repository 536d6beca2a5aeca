"""Saving a demonstration beside the route that was made from it, and opening it again."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors.numpy import load, save_file

from playalong.core.storage import PathLike, atomic_folder, reading, write_description
from playalong.demos.demonstration import COUNTS, Demonstration
from playalong.demos.judging.verdict import Verdict

KIND = "demonstration"
_ARRAYS_FILE = "steps.safetensors"
_ARRAYS = ("actions", "cursors", "video_frames", "frame_actions", "errors")
_COARSE = "coarse_"


@dataclass
class _Description:
    seed: int
    steps: int
    stopped: str = "unknown"
    reason: str = ""
    is_finer: bool = False
    figures: dict[str, int] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    found_in: Any = None


def save_beside(route_folder: Path, demonstration: Demonstration) -> None:
    """Write it into the folder of a route that is being saved."""
    arrays = _arrays(demonstration)
    if demonstration.coarse is not None:
        arrays |= {_COARSE + name: each for name, each in _arrays(demonstration.coarse).items()}
    fields = {name: getattr(demonstration, name) for name in _Description.__dataclass_fields__}
    fields["figures"] = demonstration.counts
    verdict = demonstration.verdict
    fields["verdict"] = None if verdict is None else asdict(replace(verdict, parting=None))
    with atomic_folder(route_folder / KIND, KIND) as folder:
        save_file(arrays, folder / _ARRAYS_FILE)
        write_description(folder, KIND, fields)


def _arrays(demonstration: Demonstration) -> dict[str, np.ndarray]:
    values = {name: getattr(demonstration, name) for name in _ARRAYS}
    arrays = {name: np.array(each) for name, each in values.items() if each is not None}
    return {
        name: each if each.size and each.dtype.kind == "f" else each.astype(np.int32)
        for name, each in arrays.items()
    }


def load_beside(route_folder: PathLike) -> Demonstration | None:
    """The demonstration that was saved with this route, if any. Its `route` is not opened."""
    with reading(route_folder, "route") as route:
        if route.get("own_run") is not None:
            return _from_format_2(Path(route_folder), route)
        if f"{KIND}/{KIND}.json" not in route["files"]:
            return None
    with reading(folder := Path(route_folder, KIND), KIND) as saved:
        stored = load((folder / _ARRAYS_FILE).read_bytes())
        arrays = {name: each.tolist() for name, each in stored.items()}
        verdict = saved["verdict"] and Verdict(**saved["verdict"])
        return _assembled(msgspec.convert(saved, _Description), arrays, verdict)


def _from_format_2(folder: Path, route: dict[str, Any]) -> Demonstration | None:
    """Routes of formats 1 and 2 hold a run in whole steps, and perhaps one in single frames."""
    run, is_finer = route["own_run"], "frame_actions.npy" in route["files"]
    files = {"actions": "scouted_actions", "cursors": "scouted_cursors"}
    if is_finer:
        files = {_COARSE + name: file for name, file in files.items()}
        files |= dict.fromkeys(("actions", "frame_actions"), "frame_actions")
        files["cursors"] = "frame_cursors"
    arrays = {
        name: np.load(folder / f"{file}.npy").tolist()
        for name, file in files.items()
        if f"{file}.npy" in route["files"]
    }
    fields = {
        "seed": run["seed"],
        "steps": run["game_steps"],
        "is_finer": is_finer,
        "figures": {name: run[name] for name in COUNTS if name in run},
        "settings": run.get("settings", {}),
        "found_in": run.get("game"),
    }
    return _assembled(msgspec.convert(fields, _Description), arrays) if arrays else None


def _assembled(
    about: _Description, arrays: dict[str, Any], verdict: Verdict | None = None
) -> Demonstration:
    own, coarse = (
        {name: arrays[prefix + name] for name in _ARRAYS if prefix + name in arrays}
        for prefix in ("", _COARSE)
    )
    whole_steps = Demonstration(**coarse, seed=about.seed) if coarse else None
    return Demonstration(**own, **vars(about), verdict=verdict, coarse=whole_steps)
