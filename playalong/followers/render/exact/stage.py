"""Decoding as much of a clip as can be: choose the camera, then go on until it ends or stalls."""

import math
from collections.abc import Callable
from dataclasses import replace

from playalong.followers.render.exact.cached_emulator import CachedEmulator
from playalong.followers.render.exact.decoder import Decoder
from playalong.followers.render.exact.race import race
from playalong.followers.render.exact.verdict import replay
from playalong.followers.render.footage import Footage, Picture
from playalong.followers.render.meter import Meter
from playalong.followers.render.opening import OpeningLooks, instant
from playalong.followers.render.optics.camera import likely_cameras
from playalong.followers.render.optics.lens import Lens
from playalong.followers.render.registered import RegisteredClip
from playalong.followers.render.take import Take

Report = Callable[[int, Callable[[], Take]], None]  # pictures passed, and how to get the run


def decode(clip: RegisteredClip, begun: Take, meter: Meter, report: Report) -> Take:
    """Go on from `begun`. The result has no camera if none fits.

    A stall after a long stretch shows that the camera is right, and that some move was wrong in a
    way that no picture showed. So it goes back, and decodes again with finer moves, which
    would slow every other repair down.
    """
    settings = clip.settings
    take, is_whole = _decode(clip, begun, meter, report, False)
    while not is_whole and not meter.is_spent():
        if take.exact < begun.exact + settings.long_stretch:
            break
        begun = take.cut(take.exact - settings.redone_pictures)
        again, is_whole = _decode(clip, begun, meter, report, True)
        take = max(take, again, key=lambda each: each.exact)
    return take


def _decode(
    clip: RegisteredClip, begun: Take, meter: Meter, report: Report, with_fine_moves: bool
) -> tuple[Take, bool]:
    """Also says whether it got to the end of the clip's game."""
    settings, lens = clip.settings, clip.lens()
    footage = Footage(clip.pictures(lens), lens.exact and not clip.timing.repeats)
    cached = CachedEmulator(clip.emulator, lens, clip.opening)
    if begun.camera is not None and begun.parts:
        decoder = _resumed(clip, begun, footage, cached)
    else:
        cameras = likely_cameras(clip.timing.framerates(), lens.grey)
        decoders = [Decoder(camera, footage, cached, settings) for camera in cameras]
        for each in decoders:
            each.start_from(clip.opening)
        decoder, fits = race(decoders, settings, meter.is_spent)
        if not fits:
            return Take(), False
    decoder.moves.are_fine = with_fine_moves

    def take() -> Take:
        parts = decoder.played()
        return Take(tuple(parts), decoder.camera, len(parts) - decoder.tally.trouble)

    least, share, most = settings.stall
    decoder.learns_colours, furthest, deadline, look_ahead_at = True, -1, 0.0, math.inf
    while not decoder.ended and not meter.is_spent():
        if (shown := decoder.tally.passed - decoder.tally.trouble) > furthest:
            patience = min(most, max(least, share * meter.frames_left()))
            furthest, deadline = shown, decoder.effort + patience
            look_ahead_at = decoder.effort + settings.next_game_effort
            footage.forget_before(decoder.tally.passed - settings.window)
        elif decoder.effort > deadline:
            break
        elif decoder.effort > look_ahead_at:
            look_ahead_at = math.inf
            if first := _next_game(clip, decoder, footage, lens, shown):
                start = first.frame, (clip.clip.start or 0) + first.seconds
                return replace(take().cut(shown), next_game=start), True
        decoder.work()
        report(furthest, take)
    return take(), footage.get(decoder.tally.passed) is None


def _next_game(
    clip: RegisteredClip, decoder: Decoder, footage: Footage, lens: Lens, shown: int
) -> Picture | None:
    """The picture, soon after those that were shown, at which the clip is back at the opening."""
    opening, settings = OpeningLooks(lens, (each.screen for each in clip.opening)), clip.settings

    def is_opening(picture: Picture) -> bool:
        return opening.show(picture.look, decoder.noise.tolerance, settings.lasting_mismatch)

    if (last := footage.get(shown - 1)) is None or is_opening(last):
        return None
    frames = settings.next_game_frames[decoder.is_over_at(shown)]
    coming = map(footage.get, range(shown, shown + math.ceil(frames / decoder.camera.rate)))
    return next(filter(is_opening, filter(None, coming)), None)


def _resumed(
    clip: RegisteredClip, begun: Take, footage: Footage, cached: CachedEmulator
) -> Decoder:
    assert begun.camera is not None
    for number, screen in enumerate(replay(clip.emulator, begun.parts, begun.camera.pooling)):
        picture = footage.get(number)
        footage.forget_before(number)
        if picture and number < begun.exact and number % clip.settings.palette_pictures == 0:
            cached.lens.learn(picture.cut_out, screen)
    decoder = Decoder(begun.camera, footage, cached, clip.settings)
    decoder.resume_from(list(begun.parts), instant(clip.emulator, begun.actions))
    return decoder
