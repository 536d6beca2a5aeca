"""A clip registered on a game: its pictures, and the instants at which it may start."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from playalong.core.errors import InputError
from playalong.datasets.video.clip import Clip
from playalong.demos.judging.samples import Samples
from playalong.demos.judging.settings import JudgingSettings
from playalong.followers.render.footage import Picture, pictures
from playalong.followers.render.foreign import Foreign, find_foreign
from playalong.followers.render.loose.cost import Cost
from playalong.followers.render.opening import Instant, OpeningLooks, instants, lead_ins, playing
from playalong.followers.render.optics.lens import Lens
from playalong.followers.render.optics.registration import (
    Registration,
    drawn_area,
    register,
)
from playalong.followers.render.settings import RenderSettings
from playalong.followers.render.timing import timing_of
from playalong.games.emulator import Emulator

_RESET_PICTURES = 16
_EARLY_SHARE = 0.25  # of the instants along an earlier run, that come before its best match


@dataclass(frozen=True)
class _JudgesView:
    """The luma, with the game's opening in place of what the clip cannot be held to."""

    lens: Lens
    excused: np.ndarray | None
    opening: np.ndarray

    def __call__(self, screen: np.ndarray) -> np.ndarray:
        return self.of_look(self.lens.of_game(screen))

    def of_look(self, look: np.ndarray) -> np.ndarray:
        rows = slice(self.lens.size[1])
        if self.excused is None:
            return look[rows].copy()
        return np.where(self.excused, self.opening[rows], look[rows])


class RegisteredClip:
    def __init__(
        self,
        clip: Clip,
        emulator: Emulator,
        registration: Registration,
        opening: list[Instant],
        settings: RenderSettings,
    ) -> None:
        self.clip, self.emulator, self.settings = clip, emulator, settings
        self.registration, self.opening = registration, opening
        self.timing = timing_of(clip)
        self.foreign: Foreign | None = None

    @classmethod
    def find(
        cls, clip: Clip, emulator: Emulator, settings: RenderSettings, after: bytes = b""
    ) -> "RegisteredClip | None":
        """None unless the clip begins on the game's opening, or on the run that it comes after."""
        actions = after + bytes(settings.idle_frames)
        every = 1 + len(after) // settings.idle_frames
        screens = {
            emulator.screen_key(): emulator.screen()
            for time in playing(emulator, actions)
            if time % every == 0
        }
        if (registration := register(clip, list(screens.values()), settings)) is None:
            return None
        found, first = cls(clip, emulator, registration, [], settings), 0
        found._require_movement()
        if after:
            first = max(0, found._best_time(actions) - int(_EARLY_SHARE * settings.idle_frames))
        found.opening = instants(emulator, actions[: first + settings.idle_frames], first)
        moved = found._lead_ins()
        if not after:
            known = [*screens.values(), *(each.screen for each in moved)]
            if moved:  # else a player who has moved would pass for other colours, or a pointer
                found._register_at(registration.first_frame, known)
            if found._mend_registration(known):
                moved = found._lead_ins()
        found.opening += moved
        return found

    def lens(self) -> Lens:
        """A copy, since a lens learns colours as it goes."""
        return deepcopy(self.registration.lens)

    def cost(self) -> Cost:
        lens, settings = self.registration.lens, self.settings
        return Cost(
            lens, settings.exact_tolerance if lens.exact else settings.beam.tolerance, settings.beam
        )

    def pictures(self, lens: Lens) -> Iterator[Picture]:
        return pictures(self.clip, self.registration.first_frame, lens, self.timing)

    @property
    def opening_screen(self) -> np.ndarray:
        """One from after any title screen."""
        return self.opening[len(self.opening) // 2].screen

    @cached_property
    def see(self) -> _JudgesView:
        lens, excused = self.registration.lens, self.foreign.excused if self.foreign else None
        return _JudgesView(lens, excused, lens.of_game(self.opening_screen))

    @cached_property
    def survey(self) -> tuple[list[int], Samples]:
        """The clip's frame for each picture, and samples of them as `see` gives the game's."""
        lens, frames, samples = self.lens(), [], Samples(JudgingSettings().samples[0])
        for picture in self.pictures(lens):
            frames.append(picture.frame)
            samples.add(picture.frame, self.see.of_look(picture.look))
        return frames, samples

    def _require_movement(self) -> None:
        """Otherwise any run would reproduce it."""
        looks, cost = (picture.look for picture in self.pictures(self.lens())), self.cost()
        first = next(looks).copy()
        if not any(cost.apart(look, first) for look in looks):
            raise InputError(f"{self.clip.path}: shows no movement, so there is nothing to follow")

    @property
    def _tolerance(self) -> float:
        settings = self.settings
        return (
            settings.exact_tolerance if self.registration.lens.exact else settings.opening_tolerance
        )

    def _lead_ins(self) -> list[Instant]:
        return lead_ins(self.emulator, self.opening, self._cost_of_starting(), self.settings)

    def _register_at(self, frame: int, screens: list[np.ndarray]) -> None:
        one_shot = replace(self.settings, opening_shots=1)
        self.registration = register(self.clip, screens, one_shot, frame) or self.registration

    def _mend_registration(self, screens: list[np.ndarray]) -> bool:
        """False if there is no need, because its first picture is the game's opening."""
        if (opening := self._hide_what_is_foreign(screens)) is None:
            return False
        if (start := self._later_start(opening)) is not None:
            self._register_at(start, screens)
            self.foreign = None
            self._hide_what_is_foreign(screens)
        return True

    def _hide_what_is_foreign(self, screens: list[np.ndarray]) -> OpeningLooks | None:
        """None if the first picture shows the opening as it is."""
        lens = self.registration.lens
        first, opening = next(self.pictures(lens)).look, OpeningLooks(lens, screens)
        if opening.show(first, self._tolerance, self.settings.shown_mismatch):
            return None
        if not lens.exact:
            early = islice(self.pictures(lens), self.settings.start_pictures)
            self.foreign = find_foreign(lens, early, opening, drawn_area(screens), self.settings)
            lens.hidden = self.foreign.hidden
        return opening

    def _later_start(self, opening: OpeningLooks) -> int | None:
        """The frame at which the game begins, after a power-on screen or the end of another game.

        None if the first picture will do, or if no picture in the clip's first half is the opening.
        """
        lens, settings, tolerance = self.lens(), self.settings, self._tolerance
        early = islice(
            self.pictures(lens), min((self.timing.pictures or 0) // 2, settings.start_pictures)
        )
        for number, picture in enumerate(early):
            most = settings.lasting_mismatch if number else settings.shown_mismatch
            if opening.show(picture.look, tolerance, most):
                # While the reset switch is held, the game starts again and again.
                soon = islice(early, _RESET_PICTURES)
                shown = [each for each in soon if opening.show(each.look, tolerance, most)]
                return [picture, *shown][-1].frame if number else None
        return None

    def _cost_of_starting(self) -> Callable[[np.ndarray], float]:
        lens, cost = self.lens(), self.cost()
        first = next(self.pictures(lens)).look
        return lambda screen: cost.apart(lens.of_game(screen), first)

    def _best_time(self, actions: bytes) -> int:
        emulator, cost = self.emulator, self._cost_of_starting()
        return int(np.argmin([cost(emulator.screen()) for _ in playing(emulator, actions)]))
