"""Getting a playing agent back on its route. Training just ends such an episode."""

import numpy as np

from playalong.agents.tuning import PlaySettings
from playalong.rewards.base import Reward
from playalong.routes.progress import Progress


class Guide:
    """Moves one episode's cursor to where the agent really is. None of this is paid."""

    def __init__(self, reward: Reward, episode: int, settings: PlaySettings) -> None:
        self._reward, self._episode = reward, episode
        self._route, self._settings = reward.route, settings
        self._reached = self._moves = 0

    def help(self) -> None:
        progress, rejoin = (reward := self._reward).progress(self._episode), reward.rejoin
        settings, waited = self._settings, progress.steps_since_checkpoint
        if progress.reached > self._reached or not progress.passed:
            self._reached, self._moves = progress.reached, 0
        if not settings.moves or progress.life_lost:  # the rule has the first say on a respawn
            return
        if progress.fell_at is not None:  # the rule looks only in this room and at the start
            if self._is_elsewhere(progress) and (found := self._place(progress)) is not None:
                rejoin(self._episode, found + 1)
                self._reached, self._moves = progress.reached, 0
            return
        window = range(progress.cursor, progress.cursor + self._route.rule.look_ahead)
        gates = [at for at in window if at >= progress.passed and at in self._route.course.gates]
        if gates and (2 * self._moves >= settings.moves or waited >= 2 * settings.stuck):
            rejoin(self._episode, gates[0] + 1)  # it may be false, or not on offer in this game
        elif self._moves < settings.moves and self._is_lost(progress):
            found = self._place(progress)
            if found is not None and abs(found - progress.cursor) > len(window):
                rejoin(self._episode, found + 1)
                self._reached, self._moves = progress.reached, self._moves + 1

    def _is_lost(self, progress: Progress) -> bool:
        waited, settings = progress.steps_since_checkpoint, self._settings
        return waited >= settings.stuck or (
            waited >= settings.astray and self._is_elsewhere(progress)
        )

    def _is_elsewhere(self, progress: Progress) -> bool:
        rooms, grey = self._route.rooms, progress.seen.grey
        sought = self._route.course.visits[max(progress.cursor - 1, 0) : progress.cursor + 1]
        return rooms is not None and not any(rooms.shows(visit, grey) for visit in sought)

    def _place(self, progress: Progress) -> int | None:
        """A checkpoint that it is at: in the nearest stay, and there behind rather than ahead."""
        if not progress.passed:  # it is in the opening, which the route may come back to
            return None
        course, rooms, cursor = self._route.course, self._route.rooms, progress.cursor
        away = np.abs(course.visits - course.visits[max(cursor - 1, 0)])
        near = np.flatnonzero(away <= self._settings.rooms)
        alike = near[course.embeddings[near] @ progress.seen.embedding > self._route.rule.threshold]
        for at in sorted(alike.tolist(), key=lambda k: (away[k], k >= cursor, abs(k - cursor))):
            if rooms is None or rooms.shows(course.visits[at], progress.seen.grey):
                return at
        return None
