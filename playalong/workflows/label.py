"""`playalong label`: the actions in more videos, from a saved inverse model and with no search."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from playalong.agents.bco.inverse import KIND, InverseModel
from playalong.agents.distilled.stacks import FORMAT
from playalong.core.errors import InputError, require_positive
from playalong.core.locks import sole_use_of
from playalong.core.progress import Bar, stage
from playalong.core.randomness import keeping_global_generators
from playalong.core.storage import PathLike, check_file_is_free, is_saved
from playalong.datasets.registration.register import register_video
from playalong.datasets.video.decode import source_name
from playalong.games.action_files import write_actions
from playalong.games.adapter import Game
from playalong.games.lineage import lineage_of_saved, require_same_game
from playalong.games.maker import GameMaker, GameSource
from playalong.routes.pace import one_frame_a_step
from playalong.routes.route import Route
from playalong.workflows.result import Result
from playalong.workflows.viewings import single_videos

INVERSE_FOLDER = "inverse"


def observations_in(
    video: Any, model: InverseModel, game: Game, steps_per_frame: float | None
) -> np.ndarray:
    """A video as the model takes it: a picture or a state for each of the game's steps."""
    name = source_name(video)
    if model.reader is None:
        found = register_video(
            video, game, FORMAT, cropped=getattr(video, "crop", None) is not None
        )
        seen = one_frame_a_step(found.frames, found.stride * (steps_per_frame or 1), name)[..., 0]
    else:
        route = Route.from_video(video, model.reader, env=game.env, steps_per_frame=steps_per_frame)
        assert route.states is not None and route.reader is not None
        states, times = (
            route.states[:, : route.reader.observation_size],
            np.arange(len(route.states)),
        )
        trusted = ~np.isnan(states[:, 0])
        columns = [np.interp(times, times[trusted], column) for column in states[trusted].T]
        seen = np.stack(columns, axis=1, dtype=np.float32)
    if len(seen) <= model.interface.hold:
        raise InputError(f"{name}: is too short to show an action")
    if not np.ptp(seen[:: 1 + len(seen) // 200], axis=0).any():
        raise InputError(f"{name}: shows no movement, so there is nothing to follow")
    return seen


@keeping_global_generators()
@stage("Labelling")
def label(
    model: PathLike,
    videos: Any,
    out: PathLike,
    *,
    env: GameSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    steps_per_frame: float | None = None,
    force: bool = False,
) -> Result:
    """Write the likeliest action at each step of each video, as an action file.

    The labels are estimates for cloning or analysis. Unlike `follow`'s, they are not checked by a
    replay, and will seldom reproduce the video.

    Args:
        model: A folder that `imitate` wrote with `bco`, or the `inverse` folder in it.
        videos: Video files or `Clip`s, or a folder of them.
        out: A folder, which gets `NAME.txt` for each video.
        env, env_args: The game, if not the one that the model names.
        steps_per_frame: The videos' pace. By default a frame is a step, or it is measured where
            the model takes states.

    Returns each video's `actions` file and its `length`. Raises InputError for a video that does
    not show this game, before any file is written.
    """
    require_positive(steps_per_frame=steps_per_frame)
    loaded = InverseModel.load(model if is_saved(model, KIND) else _within(model))
    sources = list(single_videos(videos))
    files = [Path(out, f"{Path(source_name(source)).stem}.txt") for source in sources]
    if shared := [file for file, count in Counter(files).items() if count > 1]:
        raise InputError(f"{shared[0]}: two videos would both be written there; rename one")
    with sole_use_of(out), GameMaker.for_saved(loaded.game, env, env_args)() as game:
        for file in files:
            check_file_is_free(file, force)
        require_same_game(model, lineage_of_saved(loaded.game), game)
        labels = [
            loaded.label(observations_in(source, loaded, game, steps_per_frame))
            for source in Bar(sources, "Labelling", unit="video")
        ]
        for file, actions in zip(files, labels, strict=True):
            write_actions(file, actions, force=force)
    rows = zip(sources, files, labels, strict=True)
    return Result(
        videos=[{"video": source_name(s), "actions": str(f), "length": len(a)} for s, f, a in rows]
    )


def _within(run: PathLike) -> Path:
    if not is_saved(folder := Path(run, INVERSE_FOLDER), KIND):
        raise InputError(f"{run}: has no inverse model; `imitate --algorithm bco` makes one")
    return folder
