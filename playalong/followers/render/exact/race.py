"""Working out the camera, by decoding the clip's opening with each and seeing which gets on."""

from collections.abc import Callable

import numpy as np

from playalong.followers.render.exact.decoder import Decoder
from playalong.followers.render.settings import RenderSettings

_TURN = 50  # effort
_RARITY = 6  # the camera this far down the list gets half the effort of the first


def race(
    decoders: list[Decoder], settings: RenderSettings, is_spent: Callable[[], bool]
) -> tuple[Decoder, bool]:
    """The best decoder, and whether it got far enough to be believed. Ties go to the earlier."""

    def handicap(place: int) -> float:
        decoder = decoders[place]
        # A wrong camera must not get on by taking its errors for noise.
        effort = (decoder.effort + _TURN) * (1 + place / _RARITY) * decoder.noise.tolerance**2
        return effort / (decoder.tally.changes + 2) ** 1.5

    while True:
        leader = max(decoders, key=lambda decoder: (decoder.tally.changes, decoder.tally.shown))
        if leader.tally.changes >= settings.race_pictures or leader.is_complete:
            return _final(leader, decoders, settings, is_spent), True
        running = [place for place, decoder in enumerate(decoders) if not decoder.ended]
        allowed = settings.race_effort + settings.race_bonus * leader.tally.changes
        if not running or is_spent() or sum(decoder.effort for decoder in decoders) > allowed:
            return leader, leader.tally.changes >= settings.race_pictures / 2
        decoder = decoders[min(running, key=handicap)]
        until = decoder.effort + _TURN
        while decoder.effort < until and not decoder.ended and not is_spent():
            decoder.work()
            if decoder.tally.changes >= settings.race_pictures:
                break


def _final(
    winner: Decoder, decoders: list[Decoder], settings: RenderSettings, is_spent: Callable[[], bool]
) -> Decoder:
    """A looser camera can mimic a stricter one, and noise can hide pooling. Try those again."""
    gaps, goal = set(winner.camera.gaps), winner.tally.passed
    lengths = [len(part) for part in winner.played()[1:]]
    rate = np.mean(lengths) if lengths else winner.camera.rate
    finalists = [winner]
    for rival in decoders:
        stricter = set(rival.camera.gaps) < gaps
        other_pooling = rival.camera.pooling != winner.camera.pooling and winner.tally.residual > 0
        if not set(rival.camera.gaps) <= gaps or abs(rival.camera.rate - rate) > 0.6:
            continue
        if not stricter and not other_pooling:
            continue
        until = rival.effort + winner.effort + settings.final_effort
        while (
            rival.tally.passed < goal and rival.effort < until and not (rival.ended or is_spent())
        ):
            rival.work()
        if rival.tally.passed >= goal:
            finalists.append(rival)

    def standing(decoder: Decoder) -> tuple[float, int]:
        # A glow fits noise as a further gap does, since a codec leaves trails.
        freedom = len(decoder.camera.gaps) + (decoder.camera.pooling == "glow")
        return decoder.tally.residual / decoder.tally.passed * (
            1 + settings.freedom_cost * freedom
        ), freedom

    return min(finalists, key=standing)
