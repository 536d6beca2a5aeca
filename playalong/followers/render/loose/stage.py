"""One pass of the beam over a clip."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from random import Random

from playalong.core.workers import worker_count, working
from playalong.followers.render.loose.beam import Beam, State, WorkerPool
from playalong.followers.render.loose.pace import PICTURES, Starts, find_pace
from playalong.followers.render.loose.rollouts import Rollouts
from playalong.followers.render.meter import Meter
from playalong.followers.render.opening import playing
from playalong.followers.render.registered import RegisteredClip
from playalong.followers.render.take import Take, Trail
from playalong.games.emulator import Emulator


@contextmanager
def pool_of(
    rollouts: Rollouts, workers: int | None, meter: Meter, seed: int
) -> Iterator[WorkerPool]:
    with working(worker_count(workers) - 1, rollouts.serve) as lines:
        yield WorkerPool(rollouts, lines, meter, Random(f"{seed} {meter.steps}"))


def state_after(emulator: Emulator, actions: bytes) -> State:
    for _ in playing(emulator, actions):
        pass
    return State(emulator.snapshot(), Trail(None, b""), actions[-1] if actions else 0)


def follow_loosely(
    clip: RegisteredClip,
    begun: Take,
    pool: WorkerPool,
    report: Callable[[int, Callable[[], Take]], None],
    hands_back_at: int | None = None,
) -> tuple[Take, bool]:
    """Go on from `begun`. Also says if it stopped early, in step again past `hands_back_at`."""
    lens, total = clip.lens(), len(clip.survey[0])
    looks = (picture.look for picture in clip.pictures(lens))
    if begun.camera is not None and begun.parts:
        starts = [state_after(clip.emulator, begun.actions)]
        beam = Beam(pool, begun.camera, starts, islice(looks, len(begun.parts) - 1, None))
    else:
        first = [picture.look for picture in islice(clip.pictures(lens), PICTURES)]
        dating = Starts(pool, clip.opening, first)
        camera = begun.camera or find_pace(pool, dating, first)
        begun, beam = Take((), camera), Beam(pool, camera, dating.best(camera), looks)
    earlier = max(0, len(begun.parts) - 1)

    def take() -> Take:
        return replace(begun, parts=(*begun.parts, *beam.parts()[bool(begun.parts) :]))

    while not pool.meter.is_spent() and beam.advance(total - earlier - beam.passed):
        report(earlier + beam.passed, take)
        if (hands_back_at or total) < earlier + beam.passed < total and beam.is_in_step:
            return take(), True
    return take(), False
