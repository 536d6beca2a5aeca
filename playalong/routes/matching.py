"""The rule that moves an episode along a route's checkpoints."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from playalong.perception.backdrops import Backdrops
from playalong.perception.events import completeness
from playalong.perception.rooms import Rooms
from playalong.routes.checkpoints import CheckpointArrays
from playalong.routes.progress import Progress
from playalong.routes.rule import Rule
from playalong.routes.settings import RouteSettings


@dataclass(frozen=True)
class Matcher:
    """A key or a door counts only with the avatar within `reach` of where the video has it."""

    course: CheckpointArrays
    rule: Rule
    settings: RouteSettings = RouteSettings()
    reach: float = math.inf
    opening: np.ndarray | None = None  # the game's first picture, in grey

    @cached_property
    def rooms(self) -> Rooms | None:
        course, settings = self.course, self.settings
        exact = Backdrops(course.backdrops, settings.backdrops) if len(course.backdrops) else None
        return Rooms(course.rooms, settings.rooms, exact) if len(course.rooms) else None

    def advance(self, progress: Progress) -> None:
        """Move `progress` on by the frame that it has just `seen`."""
        course, rule, unrelated = self.course, self.rule, self.settings.matching.unrelated
        embedding = progress.seen.embedding
        if progress.life_lost:
            self._excuse(progress)
        before = progress.last_seen
        is_seen = embedding[0] or embedding.any()  # the first test is only for speed
        if is_seen:
            progress.last_seen = embedding
        if progress.life_lost and rule.rejoin:
            # Some games respawn on the very step that the life is lost.
            respawned = before is not None and embedding @ before < unrelated
            progress.fell_at = before if respawned else progress.last_seen
        # Rooms can look alike, and walking back across one must not pass for entering the next.
        walked = progress.position is not None and not progress.leapt
        stay = course.visits[max(progress.cursor - 1, 0)] if walked else None
        match = self._first_match(progress, progress.cursor, embedding if is_seen else None, stay)
        is_a_rejoin = False
        if progress.fell_at is not None and embedding @ progress.fell_at < unrelated:
            if is_a_rejoin := match is None:
                match = self._rejoin(progress)
            if match is not None:
                progress.fell_at = None
        if match is None and rule.catch_up and is_seen and progress.fell_at is None:
            match = self._catch_up(progress, stay)
            progress.caught_up = match is not None
        if match is not None:
            progress.move_to(match + 1)
            progress.earned &= not is_a_rejoin

    def _excuse(self, progress: Progress) -> None:
        """Each of the video's deaths accounts for one lost life, and no more."""
        late = bool(self.rule.catch_up)  # a fall may pass one more checkpoint than the video's did
        first, stop = (
            max(progress.cursor - late, progress.excused + 1),
            progress.cursor + self.rule.look_ahead + 1,
        )
        ahead = self.course.respawns[first:stop]
        progress.died_off_route = not ahead.any()
        progress.off_route_deaths += progress.died_off_route
        if not progress.died_off_route:
            progress.excused = first + int(ahead.argmax())

    def _catch_up(self, progress: Progress, stay: int | None) -> int | None:
        """A checkpoint beyond the look-ahead: the last of several passed in order, or a change."""
        course, rule, (embedding, grey) = self.course, self.rule, progress.seen[:2]
        start = progress.cursor + rule.look_ahead
        stop = course.reaches[max(progress.cursor, progress.passed)]
        if start > stop:
            return None
        if stop in course.gates and course.embeddings[stop].dot(embedding) > rule.threshold:
            is_made = self._first_match(progress, stop, None, stay) is not None
            if is_made and self._came_in_for(stop, progress):
                return stop
        alike = course.embeddings[start:stop].dot(embedding).tolist()
        if max(alike, default=-1) <= rule.threshold:
            return None
        matches = [at for at, cosine in enumerate(alike, start) if cosine > rule.threshold]
        trail = progress.trail
        gaps = [at - trail[-1] for at in matches] if trail else []
        if 0 in gaps:
            return None
        if onward := [gap for gap in gaps if 0 < gap <= rule.look_ahead]:
            progress.trail = (*trail, trail[-1] + onward[0])
        else:
            progress.trail = (matches[0],)
        last = progress.trail[-1]
        is_enough = len(progress.trail) >= rule.catch_up and self._came_in_for(last, progress)
        return last if is_enough and self._in_room(last, grey, stay) else None

    def _came_in_for(self, checkpoint: int, progress: Progress) -> bool:
        """The room behind can look like the room ahead, but is entered by another side."""
        if not progress.leapt or progress.entered_at is None:
            return True
        door = self.course.positions[self.course.first_in_room_of(checkpoint)]
        return not math.dist(progress.entered_at, door) > self.settings.matching.leap

    def _in_room(self, checkpoint: int, grey: np.ndarray, stay: int | None = None) -> bool:
        return self.rooms is None or self.rooms.shows(self.course.visits[checkpoint], grey, stay)

    def _first_match(
        self, progress: Progress, cursor: int, embedding: np.ndarray | None, stay: int | None
    ) -> int | None:
        course, grey = self.course, progress.seen.grey
        window = course.embeddings[cursor : cursor + self.rule.look_ahead]
        alike = [-1.0] * len(window) if embedding is None else window.dot(embedding).tolist()
        for checkpoint, similarity in enumerate(alike, cursor):
            # The change is the checkpoint, and nothing passes it until it has been made.
            if checkpoint in course.gates and checkpoint >= progress.passed:
                is_made = self._is_made(checkpoint, progress)
                if not is_made or self._is_a_far_gate(checkpoint, progress.position, grey):
                    return None
                return checkpoint if self._in_room(checkpoint, grey, stay) else None
            if similarity > self._thresholds[checkpoint] and self._in_room(checkpoint, grey, stay):
                return checkpoint
        return None

    @cached_property
    def _thresholds(self) -> list[float]:
        usual, strictness = self.rule.threshold, self.settings.matching.last_strictness
        return [usual] * (len(self.course) - 1) + [usual + strictness * (1 - usual)]

    def _is_made(self, gate: int, progress: Progress) -> bool:
        """A score that has drifted never shows the video's digits, but still changes there."""
        (pixels, before, after), grey = self.course.gates[gate], progress.seen.grey
        levels, settings = grey.ravel()[pixels], self.settings.score_line
        if completeness(levels, before, after) > self.settings.changes.shown:
            return True
        if not self.rule.catch_up:
            return False
        # Another room may have another background, unless the change comes with the door.
        occasion = gate, None if self.course.first_in_room_of(gate) == gate else progress.entered_at
        if progress.display is None or progress.display[0] != occasion:
            is_display = not self.is_at_hand(gate, grey.shape[1])
            is_drifted = is_display and np.abs(levels - before).max() > settings.contrast
            progress.display = occasion, levels.astype(np.float32) if is_drifted else None
        if (was := progress.display[1]) is None:
            return False
        return bool((np.abs(levels - was) > settings.contrast).mean() >= settings.redrawn)

    def _is_a_far_gate(
        self, checkpoint: int, position: tuple[float, float] | None, grey: np.ndarray
    ) -> bool:
        """A key is also "gone" in the room next door, which may look much the same."""
        if position is None:
            return False
        is_far = math.dist(position, self.course.positions[checkpoint]) > self.reach
        return is_far and self.is_at_hand(checkpoint, grey.shape[1])

    def is_at_hand(self, gate: int, width: int) -> bool:
        """Whether its change is within the video's avatar's reach, as a score line is not."""
        x, y = self.course.positions[gate]
        ys, xs = np.divmod(self.course.gates[gate][0], width)
        return not np.hypot(xs - x, ys - y).min() > self.reach

    def _may_be_a_short_cut(self, progress: Progress) -> bool:
        """Where the video dies too, the way on may lead from the respawn and not round again."""
        first = max(0, progress.cursor - self.rule.look_ahead)
        is_shown = self.course.respawns[first : progress.cursor + self.rule.look_ahead + 1].any()
        is_soon = progress.steps_since_checkpoint < self.settings.matching.short_cut_steps
        return bool(self.rule.catch_up and is_shown and is_soon)

    def _is_back_at_the_start(self, progress: Progress) -> bool:
        """From another room. Such a game has put its rooms back too, as far as can be told."""
        if self.rooms is None or self.opening is None or not self.rule.catch_up:
            return False
        if progress.life_lost:  # wait a step, so that the death is counted where it happened
            return False
        left = self.course.visits[max(progress.cursor - 1, 0)]
        return self.rooms.has_cut(left, self.opening, progress.seen.grey)

    def _rejoin(self, progress: Progress) -> int | None:
        """Where a respawned avatar is on the route. The route's origin counts as checkpoint -1.

        Going back is preferred to going on, and both to going back past a lasting change.
        """
        if self._is_back_at_the_start(progress):
            progress.start_over()
            return -1
        cursor, (embedding, grey) = progress.cursor, progress.seen[:2]
        course, threshold, last = self.course, self.rule.threshold, max(cursor - 1, 0)
        start, stop = course.stretches[cursor]
        door = course.first_in_room_of(last)
        similarities = course.embeddings[door:stop].dot(embedding).tolist()
        alike = [at for at, similarity in enumerate(similarities, door) if similarity > threshold]
        if door == 0 and course.origin @ embedding > threshold:
            alike.insert(0, -1)
        behind = [at for at in alike if start <= max(at, 0) and at < cursor]
        # Dying is a fair shortcut only back from a lasting change, and only if the avatar is seen.
        trusted = start in course.gates and not np.isnan(course.positions[last, 0])
        ahead = [at for at in alike if at >= cursor] if trusted else []
        # Only catching up gets it forward again, if the respawn turns out to be a short cut.
        earlier = [at for at in alike if at < start] if self.rule.catch_up else []
        if self._may_be_a_short_cut(progress):
            behind = earlier = []
        found = [*behind[-1:], *ahead[:1], *earlier[-1:]]
        return found[0] if found and self._in_room(last, grey) else None
