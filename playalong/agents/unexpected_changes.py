"""Setbacks that cost no life: points taken away, or a thing stolen."""

import numpy as np

from playalong.routes.route import Route


class UnexpectedChanges:
    """Watches the displays that the video changes, at the places where it does not."""

    def __init__(self, route: Route) -> None:
        course, width = route.course, route.featurizer.frame_format.width
        far = [at for at in course.gates if not route.matcher.is_at_hand(at, width)]
        displays = [at for at in far if np.ptp(course.gates[at][0] % width) <= width / 2]
        self._pixels = np.unique(course.change_pixels[np.isin(course.change_checkpoints, displays)])
        away = np.abs(np.arange(len(course) + 1)[:, None] - np.array(list(course.gates)))
        self._is_watched = (away > route.rule.look_ahead).all(axis=1) & bool(displays)
        self._contrast = route.settings.score_line.contrast
        self._cut_share = route.settings.rooms.subtle_cut_share

    def pixels_changed(self, cursor: int, before: np.ndarray, now: np.ndarray) -> int:
        """Between two grey frames of one room."""
        if not self._is_watched[cursor]:
            return 0
        changes = before.take(self._pixels).astype(np.int16) - now.take(self._pixels)
        count = int((np.abs(changes) > self._contrast).sum())
        return count if count and (before != now).mean() < self._cut_share else 0
