"""Working out how many frames pass between a clip's pictures, and when it starts."""

from functools import cache
from itertools import pairwise

import numpy as np

from playalong.followers.render.loose.beam import Beam, State, WorkerPool
from playalong.followers.render.opening import Instant
from playalong.followers.render.optics.camera import Camera, pooled
from playalong.followers.render.take import Trail

PICTURES = 160  # that are looked at, at most
_IDLE_PICTURES = 5


class Starts:
    """Whatever moves by itself does so while the player waits too, which dates a clip's start."""

    def __init__(self, pool: WorkerPool, opening: list[Instant], looks: list[np.ndarray]) -> None:
        self._pool, self._opening, self._looks = pool, opening, looks
        self._costs = cache(self._measured)

    def best(self, camera: Camera) -> list[State]:
        settings = self._pool.rollouts.settings
        costs = self.costs(camera)
        times = np.argsort(costs, kind="stable")[: 2 * settings.width]
        instants = [self._opening[time] for time in times]
        return [
            State(each.snapshot, Trail(None, each.played), each.held, costs[time] - costs.min())
            for time, each in zip(times, instants, strict=True)
        ]

    def costs(self, camera: Camera) -> np.ndarray:
        """For each instant. The first picture counts most, as the player has not yet moved."""
        opening, stride = self._opening, self._pool.rollouts.settings.least_gap / camera.rate
        times = np.array([len(each.played) - len(opening[0].played) for each in opening])
        last = int(np.argmax(np.diff(times, append=0) <= 0))  # lead-ins follow the idle instants
        pictures = range(0, len(self._looks), max(1, round(stride)))[1 : 1 + _IDLE_PICTURES]
        later = [
            self._costs(camera.pooling, n)[np.minimum(times + round(n * camera.rate), last)]
            for n in pictures
        ]
        return self._costs(camera.pooling, 0) + np.sum(later, axis=0) / _IDLE_PICTURES

    def _measured(self, pooling: str, picture: int) -> np.ndarray:
        rollouts, known, costs = self._pool.rollouts, {}, []
        for now in self._opening:
            earlier = now.before or now
            if (key := (earlier.screen_key, now.screen_key)) not in known:
                look = rollouts.lens.of_game(pooled(pooling, earlier.screen, now.screen))
                known[key] = rollouts.cost.apart(look, self._looks[picture])
            costs.append(known[key])
        return np.array(costs)


def _typical(costs: list[float]) -> float:
    """A geometric mean, or one room that a narrow beam fails to enter would drown the rest."""
    return float(np.expm1(np.log1p(costs or [np.inf]).mean()))


def find_pace(pool: WorkerPool, starts: Starts, looks: list[np.ndarray]) -> Camera:
    """Race a narrow beam at each pace over the first pictures that change."""
    settings, cost = pool.rollouts.settings, pool.rollouts.cost
    changes = np.cumsum([cost.apart(a, b) > settings.in_step for a, b in pairwise(looks)])

    def pooling_cost(pooling: str) -> float:
        return min(starts.costs(Camera((), pace, pooling)).min() for pace in settings.paces[5:])

    pooling = min(("none", "colour"), key=pooling_cost)
    between = [Camera((), pace, pooling) for pace in range(1, max(settings.paces))]
    between.sort(key=lambda camera: starts.costs(camera).min())
    usual = [Camera((), pace, pooling) for pace in settings.paces]
    cameras = list(dict.fromkeys([*usual, *between[: settings.dated_paces]]))
    beams = {camera: Beam(pool, camera, starts.best(camera), looks) for camera in cameras}
    paid: dict[Camera, list[float]] = {camera: [] for camera in cameras}
    for changing, survivors in settings.heats:
        until = np.searchsorted(changes, changing) + 2
        for camera in cameras:
            beam = beams[camera]
            while beam.passed < until and not pool.meter.is_spent() and beam.advance():
                paid[camera] += [beam.best.costs[-1]] * (beam.passed - 1 - len(paid[camera]))
        cameras.sort(key=lambda c: _typical(paid[c][: until - 1]) + starts.costs(c).min())
        del cameras[survivors:]
    gaps = [len(part) for part in beams[cameras[0]].parts()[1:]]
    is_coarse = cameras[0].rate >= settings.least_gap and gaps
    return Camera((), float(np.median(gaps)), pooling) if is_coarse else cameras[0]
