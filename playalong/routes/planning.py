"""Choosing a video's checkpoints."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from playalong.perception.backdrops import UNKNOWN, find_backdrops
from playalong.perception.displays import find_display_changes
from playalong.perception.events import Change, ChangeFinder, completeness
from playalong.perception.rooms import (
    find_crossings,
    find_jumps,
    find_visits,
    same_room,
    scrolls,
    thumbnails,
)
from playalong.routes.checkpoints import CheckpointArrays, centred
from playalong.routes.rule import Rule
from playalong.routes.settings import RouteSettings


@dataclass(frozen=True)
class Avatar:
    """Where the avatar is in each frame (NaN if unseen), its size, and where a game begins."""

    positions: np.ndarray
    size: np.ndarray
    start: np.ndarray | None = None


@dataclass
class _Landmarks:
    visits: np.ndarray
    rooms: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    respawns: list[int] = field(default_factory=list)
    gates: list[Change] = field(default_factory=list)
    far_changes: list[Change] = field(default_factory=list)
    events: list[int] = field(default_factory=list)  # frames that no loop may be cut across


class Plan(NamedTuple):
    course: CheckpointArrays
    dropped: dict[str, int]  # how many checkpoints were left out, by the reason


def plan_checkpoints(
    embeddings: np.ndarray,
    rule: Rule,
    frames: np.ndarray | None = None,
    avatar: Avatar | None = None,
    opening: np.ndarray | None = None,
    idle_view: np.ndarray | None = None,
    settings: RouteSettings = RouteSettings(),
    is_drawn: bool = False,
) -> Plan:
    """Pick checkpoints from one embedding a frame. Landmarks need the `frames` too.

    `opening` embeds the game's start, to which a lost life returns. A video may begin after it.
    A change that `idle_view` shows too comes about by itself, and so is not required.
    Frames that are drawn by the game itself can tell look-alike rooms apart.
    """
    mean = embeddings.mean(axis=0) if rule.centre else np.zeros_like(embeddings[0])
    embeddings, tuning = centred(embeddings, mean), settings.planning
    dropped = {"loops": 0, "opening": 0}
    marks = _Landmarks(np.zeros(len(embeddings), int))
    if rule.landmarks and frames is not None:
        marks = _find_landmarks(embeddings, frames, avatar, idle_view, settings, is_drawn) or marks
    usable = np.flatnonzero((marks.visits >= 0) & embeddings.any(axis=1))
    if rule.every:
        chosen = usable[:: rule.every]
    else:
        cut_loops = rule.cut_loops and avatar is not None and len(marks.rooms) > 0
        stages = np.searchsorted(marks.events, range(len(embeddings)), "right")
        musts = {change.frame for change in marks.gates + marks.far_changes}
        spacing = (embeddings, usable, rule.moved_on, marks.visits, musts)
        chosen = uncut = _space_out(*spacing)
        if cut_loops:
            chosen = _space_out(*spacing, stages, tuning.same_place)
        dropped["loops"] = max(0, len(uncut) - len(chosen))
        if len(chosen) > 1 and embeddings[usable[-1]] @ embeddings[chosen[-1]] < rule.threshold:
            chosen = np.append(chosen, usable[-1])  # or the step that wins would go unpaid
        if avatar and len(chosen) > 3 * tuning.opening:
            spare = [frame for frame in chosen[1 : tuning.opening : 2] if frame not in musts]
            chosen, dropped["opening"] = np.setdiff1d(chosen, spare), len(spare)
    origin, numbers = embeddings[chosen[0] if len(chosen) else 0], chosen[1:]
    if opening is not None:
        origin = centred(opening, mean)
    gates = [
        (at, change)
        for change in marks.gates + marks.far_changes
        if (at := np.searchsorted(numbers, change.frame)) < len(numbers)
        and marks.visits[numbers[at]] == marks.visits[change.frame]
    ]
    far = {id(change) for change in marks.far_changes}
    required = [at for at, change in gates if id(change) not in far]

    def joined(parts: list[np.ndarray], dtype: type) -> np.ndarray:
        return np.concatenate([[], *parts]).astype(dtype)

    # A death inside a cut loop is no longer on the route, and leaves no gap.
    positions = avatar.positions if avatar else np.full((len(embeddings), 2), np.nan)
    died = np.diff(np.searchsorted(marks.respawns, chosen, "right")) > 0
    gaps = np.linalg.norm(np.diff(positions[chosen], axis=0), axis=1)
    respawns = died & (gaps > (tuning.respawn_gap * avatar.size.max() if avatar else 0))
    if avatar is None and len(marks.rooms) and len(numbers):  # a death is a leap back to the start
        leaps = np.vecdot(embeddings[numbers - 1], embeddings[numbers]) < tuning.leap_similarity
        at_start = embeddings[numbers] @ embeddings[chosen[0]] > rule.moved_on
        respawns = leaps & at_start & (marks.visits[numbers] == marks.visits[chosen[0]])
    course = CheckpointArrays(
        embeddings=embeddings[numbers],
        origin=origin,
        mean=mean.astype(np.float32),
        frame_numbers=numbers,
        positions=positions[numbers].astype(np.float32),
        respawns=respawns,
        visits=marks.visits[numbers],
        rooms=marks.rooms,
        change_checkpoints=joined([np.full(len(c.pixels), at) for at, c in gates], np.int64),
        change_pixels=joined([change.pixels for _, change in gates], np.int64),
        change_before=joined([change.before for _, change in gates], np.float32),
        change_after=joined([change.after for _, change in gates], np.float32),
        unproven=np.setdiff1d([at for at, _ in gates], required).astype(np.int64),
    )
    if is_drawn and frames is not None and len(marks.rooms):
        backdrops = find_backdrops(frames, marks.visits, settings.backdrops)
        for change in marks.far_changes:  # a thing in hand is no part of a room
            backdrops[:, change.pixels] = UNKNOWN
        course = replace(course, backdrops=backdrops)
    return Plan(course, dropped)


def _space_out(
    embeddings: np.ndarray,
    usable: np.ndarray,
    moved_on: float,
    visits: np.ndarray,
    musts: Collection[int] = (),
    stages: np.ndarray | None = None,
    same_place: float = 1.0,
) -> np.ndarray:
    """The first usable frame, then each that has moved on from the last one chosen, or is a must.

    Given `stages`, what happens between two passes of one place within a stage is left out.
    """
    chosen: list[int] = []
    resume_at = 0
    for frame in usable:
        if frame < resume_at:
            continue
        optional = chosen and visits[frame] == visits[chosen[-1]] and frame not in musts
        if optional and embeddings[frame] @ embeddings[chosen[-1]] >= moved_on:
            continue
        chosen.append(frame)
        if stages is not None:
            alike = (stages[frame:] == stages[frame]) & (visits[frame:] == visits[frame])
            same_stage = frame + np.flatnonzero(alike)
            passes = same_stage[embeddings[same_stage] @ embeddings[frame] > same_place]
            resume_at = passes[-1]
    return np.array(chosen, int)


def _find_landmarks(
    embeddings: np.ndarray,
    frames: np.ndarray,
    avatar: Avatar | None,
    idle_view: np.ndarray | None,
    settings: RouteSettings,
    is_drawn: bool,
) -> _Landmarks | None:
    small = thumbnails(frames, settings.rooms)
    if len(frames) < 2 or scrolls(small, settings.rooms):
        return None
    known = avatar or Avatar(np.full((len(frames), 2), np.nan), np.zeros(2))
    jumps = find_jumps(known.positions, known.size.max(), settings.rooms)
    crossings = find_crossings(
        known.positions, jumps, known.size.max(), frames.shape[2:0:-1], settings.rooms
    )
    positions = avatar.positions if avatar else None
    marks = _Landmarks(*find_visits(small, positions, jumps, crossings, settings.rooms))
    if not len(marks.rooms):
        return None
    visits = marks.visits
    latest = np.maximum.accumulate(visits)  # across the blank that some deaths show
    marks.respawns = [frame for frame in jumps if visits[frame] == latest[frame - 1]]
    usable = np.flatnonzero((visits >= 0) & embeddings.any(axis=1))
    samples = _space_out(embeddings, usable, settings.planning.sample_similarity, visits)
    deaths = np.searchsorted(samples, marks.respawns)
    for stay in _stays(marks, known, settings):
        own = np.intersect1d(samples, stay)
        if idle_view is not None and avatar is not None and visits[stay[0]] == 0:
            # A key may be taken in the first few moves. The idle view tells it from an enemy.
            own = np.concatenate([own[:1].repeat(settings.changes.fewest_samples - 1), own])
        finder = ChangeFinder(frames, stay, own, known.positions, known.size, settings.changes)
        for change in finder.find():
            if idle_view is not None and visits[change.frame] == 0:
                done = completeness(idle_view.ravel()[change.pixels], change.before, change.after)
                if done > settings.changes.shown:  # such as the cell that a monster has left
                    continue
            # With no avatar to show who did it, a thing that arrives may only be passing.
            if change.touched or (avatar is None and change.vanishes):
                marks.gates.append(change)
            # A far change around a death is the count of lives, which the agent need not copy.
            at_death = (np.abs(deaths - 1 - np.searchsorted(samples, change.frame)) <= 2).any()
            if change.touched or not at_death:
                marks.events.append(change.frame)
    if avatar:
        played = frames, visits, samples, avatar.positions, avatar.size, marks.respawns
        far = find_display_changes(*played, settings.changes.cover, settings.score_line)
        marks.far_changes = _one_at_a_time(far, marks.gates, samples, is_drawn)
        marks.events += [change.frame for change in marks.far_changes]
    marks.events.sort()
    if avatar:
        marks.visits[: _first_fresh_frame(marks, avatar, jumps, settings)] = -1
    return marks


def _one_at_a_time(
    far: list[Change], gates: list[Change], samples: np.ndarray, is_drawn: bool
) -> list[Change]:
    """Keep the last of distant changes that come together, and none that only echoes an event.

    In a replay's own frames, a change that comes first is kept: a thief who is caught for points
    vanishes just as well by running away.
    """
    frames = np.array([gate.frame for gate in gates])
    taken = np.searchsorted(samples, frames)
    latest = {int(np.searchsorted(samples, change.frame)): change for change in far}

    def is_an_echo(at: int, change: Change) -> bool:
        near = frames[np.abs(taken - at) <= 2]
        return bool((near <= change.frame).any() if is_drawn else len(near))

    return [change for at, change in latest.items() if not is_an_echo(at, change)]


def _stays(marks: _Landmarks, avatar: Avatar, settings: RouteSettings) -> list[np.ndarray]:
    """The frames of each stay in a room, joined to the next if the avatar comes straight back.

    A thing taken on the way out is seen to be gone only then.
    """
    stays: dict[int, np.ndarray] = {}
    for visit, room in enumerate(marks.rooms):
        stays[visit] = frames = np.flatnonzero(marks.visits == visit)
        if visit >= 2 and same_room(room, marks.rooms[visit - 2], settings.rooms):
            gap = avatar.positions[stays[visit - 2][-1]] - avatar.positions[frames[0]]
            if np.linalg.norm(gap) < settings.planning.comeback * avatar.size.max():
                stays[visit] = np.concatenate([stays.pop(visit - 2), frames])
    return list(stays.values())


def _first_fresh_frame(
    marks: _Landmarks, avatar: Avatar, jumps: Collection[int], settings: RouteSettings
) -> int:
    """Where play begins, if the video opens on the end of an earlier game in the same room."""
    seen = np.flatnonzero(~np.isnan(avatar.positions[:, 0]))
    if avatar.start is None or not len(seen):
        return 0
    away = np.linalg.norm(avatar.positions - avatar.start, axis=1)
    at_start = away < settings.planning.at_start * avatar.size.max()
    first_change = min((change.frame for change in marks.gates), default=len(at_start))
    restarts = [f for f in jumps if at_start[f] and f < first_change and marks.visits[f] <= 1]
    return restarts[0] if restarts and not at_start[seen[0]] else 0
