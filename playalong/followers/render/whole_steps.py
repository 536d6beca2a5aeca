"""From a run with an action for each frame to one that changes action only at a game's steps."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from playalong.datasets.registration.placement import Placement
from playalong.followers.render.loose.beam import Beam
from playalong.followers.render.loose.cost import Cost
from playalong.followers.render.loose.rollouts import Rollouts
from playalong.followers.render.loose.stage import pool_of, state_after
from playalong.followers.render.meter import Meter
from playalong.followers.render.opening import playing
from playalong.followers.render.optics.camera import Camera
from playalong.followers.render.optics.lens import Lens
from playalong.followers.render.settings import RenderSettings
from playalong.games.emulator import Emulator


def grey(screen: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY)


def retrace(
    actions: bytes,
    emulators: tuple[Emulator, Emulator],
    step: int,
    meter: Meter,
    workers: int | None,
    seed: int,
    settings: RenderSettings,
) -> list[bytes]:
    """The beam follows the run's own pictures, until it must give up a goal.

    Returns the frames played for each of the run's steps. The meter watches the first emulator.
    """
    searched, filmed = emulators
    size = filmed.screen().shape[1::-1]
    lens = Lens(Placement(0, 0, *size), size, False, True, settings.chroma_weight)

    def looks() -> Iterator[np.ndarray]:
        for time in playing(filmed, actions):
            if time % step == 0 or time == len(actions):
                yield lens.of_game(filmed.screen())

    cost = Cost(lens, settings.exact_tolerance, settings.beam)
    rollouts, total = (
        Rollouts(searched, lens, cost, step, True, settings.beam),
        1 - -len(actions) // step,
    )
    guide = bytes(np.frombuffer(actions, np.uint8)[step // 2 :: step].repeat(step))
    with pool_of(rollouts, workers, meter, seed) as pool:
        beam = Beam(pool, Camera((), step), [state_after(searched, b"")], looks(), guide)
        while not (beam.losses or meter.is_spent()) and beam.advance(total - beam.passed):
            pass
    return list(islice(beam.parts(), 1, None))
