"""Finding the avatar without labels: it is what differs when only the actions differ."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from playalong.core.budget import Budget
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.featurizers.avatar.settings import PlaySettings
from playalong.games.adapter import Game
from playalong.games.archive import Archive, Cell


@dataclass(frozen=True)
class Sighting:
    """A frame, the same moment without the avatar, and the box and pixels that differ."""

    frame: np.ndarray
    background: np.ndarray
    box: tuple[int, int, int, int]
    mask: np.ndarray

    @property
    def centre(self) -> np.ndarray:
        x, y, width, height = self.box
        return np.array([x + width / 2, y + height / 2])

    def room(self, tuned: PlaySettings) -> int:
        return int(self.background.mean() // tuned.room_levels)


@dataclass
class OwnPlay:
    """Plays a game from snapshots, spreading out to new places, and keeps what it sees."""

    frame_format: FrameFormat
    tuned: PlaySettings = PlaySettings()
    sightings: list[Sighting] = field(default_factory=list)

    def gather(
        self, game: Game, rng: np.random.Generator, budget: Budget, starts: Sequence[Any] = ()
    ) -> int:
        """Play from the game's start, or from `starts`; return the steps played."""
        tuned = self.tuned
        game.reset(int(rng.integers(2**31)))
        archive, played = Archive[int](rng), 0
        for number, snapshot in enumerate(list(starts) or [game.snapshot()]):
            archive.put(0, Cell(snapshot, key=(number,)))
        while not budget.is_spent(played):
            chosen = archive.choose()
            actions = rng.permutation(game.actions)[: tuned.branches]
            branches = [self._branch(game, chosen.snapshot, int(a), rng) for a in actions]
            played += sum(count for _, count in branches)
            chosen.tries += tuned.visit_cost
            for time_step in range(len(tuned.look_at)):
                outcomes = [seen[time_step] for seen, _ in branches if time_step < len(seen)]
                for sighting, state in _compare(outcomes, tuned):
                    self.sightings.append(sighting)
                    chosen.tries -= tuned.sighting_refund
                    place = (*(sighting.centre // tuned.cell), sighting.room(tuned))
                    if archive.get(0, place) is None:
                        tries = tuned.visits_beside_starts if starts else 0.0
                        archive.put(0, Cell(state, key=place, tries=tries))
        game.reset()
        return played

    def _branch(
        self, game: Game, state: Any, action: int, rng: np.random.Generator
    ) -> tuple[list[tuple[np.ndarray, Any]], int]:
        game.restore(state, same_chance=False)
        seen, lives, look_at = [], None, self.tuned.look_at
        for step in range(max(look_at) + 1):
            if step and rng.random() < self.tuned.switch_chance:
                action = game.actions[rng.integers(len(game.actions))]
            time_step = game.step(action, draw=step in look_at)
            if time_step.over or (time_step.lives or 0) < (lives or 0):
                break
            lives = time_step.lives
            if step in look_at:
                frame = prepare_frame(time_step.picture, self.frame_format).copy()
                seen.append((frame, game.snapshot()))
        return seen, step + 1

    def clean_sightings(self) -> list[Sighting]:
        """Those of the usual size. The rest show overlaps, or two places at once.

        A room may have a usual size of its own, as where a map shows the avatar as a dot.
        """
        tuned = self.tuned
        compact = [s for s in self.sightings if s.mask.mean() > tuned.least_fill]
        if not compact:
            return []
        sizes, rooms = np.array([s.box[2:] for s in compact]), [s.room(tuned) for s in compact]
        usual = np.tile(np.median(sizes, axis=0), (len(sizes), 1))
        for room in np.flatnonzero(np.bincount(rooms) >= tuned.own_size_sightings):
            usual[rooms == room] = np.median(sizes[rooms == room], axis=0)
        fits = (np.abs(sizes - usual) <= np.maximum(1, tuned.size_slack * usual)).all(axis=1)
        return [sighting for sighting, fit in zip(compact, fits, strict=True) if fit]


def _compare(
    outcomes: list[tuple[np.ndarray, Any]], tuned: PlaySettings
) -> list[tuple[Sighting, Any]]:
    distinct = list({frame.tobytes(): (frame, state) for frame, state in outcomes}.values())
    if len(distinct) < 3:
        return []
    background = np.sort([frame for frame, _ in distinct], axis=0)[len(distinct) // 2]
    found = []
    for frame, state in distinct:
        mask = cv2.absdiff(frame, background).reshape(frame.shape).max(axis=2) > tuned.different
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        if 0 < width * height < mask.size * tuned.largest_share:
            inside = mask[y : y + height, x : x + width].copy()
            found.append((Sighting(frame, background, (x, y, width, height), inside), state))
    return found
