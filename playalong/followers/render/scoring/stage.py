"""Taking a run on from one of the clip's scores to the next, and going back where it is stuck.

Where a ball or an enemy has gone another way than in the clip, the pictures no longer say what to
do. The scores still say what to achieve.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

import numpy as np

from playalong.core.workers import Pipe, worker_count, working
from playalong.followers.render.meter import Meter
from playalong.followers.render.registered import RegisteredClip
from playalong.followers.render.scoring.milestones import Milestones
from playalong.followers.render.scoring.scout import Foothold, Scout
from playalong.followers.render.scoring.settings import ScoringSettings
from playalong.followers.render.take import Take


def follow_scores(
    clip: RegisteredClip,
    begun: Take,
    line: np.ndarray,
    step: int,
    meter: Meter,
    report: Callable[[int, Callable[[], Take]], None],
    workers: int | None,
    seed: int,
) -> Take | None:
    """Go on from the last of the clip's scores that `begun` reaches. None if that gains nothing.

    `line` is the judge's mask of the score line, and `step` is the game's frame skip.
    """
    assert begun.camera is not None
    (frames, samples), settings = clip.survey, clip.settings.scoring
    numbers, filmed = samples.kept()
    milestones = Milestones(filmed, line, clip.see, clip.opening_screen)
    pictures = np.searchsorted(frames, np.array(numbers)[milestones.samples])
    scout = Scout(clip.emulator, milestones, step, settings)
    run = scout.along(begun.actions)
    furthest, setbacks, best = run[-1].milestone, 0, None
    if 0 < furthest == len(pictures) - 1:  # it may have gone on to score more than the clip does
        return _as_take(begun, run, pictures, len(frames))
    with working(worker_count(workers) - 1, scout.serve) as pipes:
        times = pictures * begun.camera.rate
        party = _Party(scout, pipes, times, meter, Random(f"{seed} {meter.steps}"), settings)
        while (
            furthest < len(pictures) - 1 and setbacks <= settings.setbacks and not meter.is_spent()
        ):
            if later := party.way_on(run[-1], settings.patience * (1 + setbacks / 2)):
                run.append(later)
            else:
                del run[max(1, len(run) - 2 ** (setbacks // 2)) :]
                setbacks += 1
            if run[-1].milestone > furthest:
                furthest, setbacks = run[-1].milestone, 0
                best = _as_take(begun, run, pictures, len(frames))
            report(pictures[furthest], lambda: best or begun)  # noqa: B023
    return best


@dataclass(frozen=True)
class _Party:
    """This process's scout, and the pipes to any others."""

    scout: Scout
    pipes: list[Pipe]
    times: np.ndarray
    """For each milestone, the frames that the clip's player took to reach it."""
    meter: Meter
    random: Random
    settings: ScoringSettings

    def way_on(self, start: Foothold, patience: float) -> Foothold | None:
        """The fastest way that it finds to a later milestone."""
        meter, settings, began = self.meter, self.settings, self.meter.frames

        def slowness(later: Foothold) -> float:
            in_clip = self.times[later.milestone] - self.times[start.milestone]
            return (len(later.actions) - len(start.actions)) / max(1.0, in_clip)

        left = len(self.times) - 1 - start.milestone
        hurry = min(settings.patience, settings.hurry_share * meter.frames_left() / left)
        found = self._turn(start)
        while not meter.is_spent() and meter.frames - began < (hurry if found else patience):
            if any(slowness(each) <= settings.slowness for each in found):
                break
            found += self._turn(None)
        return min(found, key=slowness, default=None)

    def _turn(self, start: Foothold | None) -> list[Foothold]:
        for pipe in self.pipes:
            pipe.send((start, self.random.getrandbits(32)))
        found = self.scout.turn(start, self.random.getrandbits(32))
        for pipe in self.pipes:
            found += self.meter.receive(pipe)
        return found


def _as_take(begun: Take, run: list[Foothold], pictures: np.ndarray, total: int) -> Take:
    """It has `begun`'s parts while it plays the same, and then even ones between scores."""
    actions, reached = run[-1].actions, pictures[[each.milestone for each in run]]
    count = total if run[-1].milestone == len(pictures) - 1 else reached[-1] + 1
    ends = np.interp(range(count), reached, [len(each.actions) for each in run]).astype(int)
    own = np.cumsum([len(part) for part in begun.parts])[: count - 1]
    earlier = begun.actions
    shared = max(len(each.actions) for each in run if earlier.startswith(each.actions))
    kept = int(np.count_nonzero(own <= shared))
    ends[:kept] = own[:kept]
    parts = (actions[one:other] for one, other in pairwise([0, *np.maximum.accumulate(ends)]))
    take = replace(begun.cut(kept), parts=tuple(parts))
    if shared == len(actions) or take.improvised_from is not None:
        return take
    return replace(take, improvised_from=kept)
