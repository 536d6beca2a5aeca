"""Where the score and the inventory are shown, and when the demonstration changes them.

A key that is missed by a pixel leaves the avatar in the right place, and shows only there.
"""

import numpy as np

from playalong.core.frames import prepare_frame
from playalong.datasets.spool import spool
from playalong.demos.demonstration import Demonstration
from playalong.games.adapter import Game
from playalong.perception.displays import find_display_changes
from playalong.routes.route import Route
from playalong.timing.reference import Reference


def score_line_of(
    route: Route, found: Demonstration, reference: Reference, game: Game
) -> tuple[np.ndarray, np.ndarray]:
    """Its `Reference.display`, and the frames at which it changes for good."""
    assert route.avatar is not None and found.cursors is not None
    size, settings, skip = route.featurizer.frame_format, route.settings, game.frames_a_step
    shape = game.reset(found.seed).picture.shape
    small = spool((prepare_frame(each.picture, size) for each in found.replay(game)), size)
    frames = np.minimum(skip * np.arange(len(small)), len(reference) - 1)
    changes = find_display_changes(
        small,
        reference.visits[frames],
        np.flatnonzero(np.diff([-1, 0, *found.cursors][: len(small) + 1])),
        reference.positions[frames] * np.divide(size.shape[1::-1], shape[1::-1]),
        route.avatar.avatar_size,
        np.flatnonzero(np.diff(reference.lives[frames]) < 0).tolist(),
        settings.changes.cover,
        settings.score_line,
    )
    doors = np.flatnonzero(np.diff(reference.visits[frames]))
    before, after = (small[(doors + at).clip(0, len(small) - 1)] for at in (-1, 2))
    at_doors = (before != after).any(axis=3).reshape(len(doors), size.height * size.width)

    def is_scenery(pixels: np.ndarray) -> bool:
        """It would change with the room, and so hide a change that the agent has missed."""
        is_wide = np.ptp(pixels % size.width) > size.width / 2
        changed_at = at_doors[:, pixels].any(axis=1).sum()
        return is_wide or changed_at > settings.score_line.door_share * len(doors) + 1

    changes = [each for each in changes if not is_scenery(each.pixels)]
    is_shown = np.zeros(size.shape[:2], bool)
    for change in changes:
        is_shown.flat[change.pixels] = True
    down, across = (np.arange(n) * m // n for n, m in zip(shape, size.shape[:2], strict=False))
    mask = np.broadcast_to(is_shown[np.ix_(down, across)][:, :, None], shape)
    is_shown_in_row = mask.any(axis=(1, 2))
    bands = np.cumsum(np.diff(is_shown_in_row, prepend=False) & is_shown_in_row) - 1
    display = np.array([np.flatnonzero(mask), bands[np.nonzero(mask)[0]]])
    return display, frames[[change.frame for change in changes]]
