"""`playalong dataset`: decode videos and save them as a dataset."""

from dataclasses import asdict
from typing import Any

from playalong.datasets.dataset import generate_dataset
from playalong.storage import PathLike, check_folder_is_free


def make_dataset(
    sources: Any,
    out: PathLike,
    *,
    framerate: float | None = None,
    width: int | None = None,
    height: int | None = None,
    grey: bool | None = None,
    force: bool = False,
) -> dict[str, Any]:
    check_folder_is_free(out, "dataset", force)
    dataset = generate_dataset(sources, framerate, width, height, grey=grey)
    dataset.save(out, force)
    return {
        "dataset": str(out),
        "frames": sum(map(len, dataset)),
        "framerate": dataset.framerate,
        **asdict(dataset.frame_format),
        "videos": [
            {"name": video.name, "frames": len(video), "sound": video.sound is not None}
            for video in dataset
        ],
        "problems": dataset.problems,
    }
