"""A person plays a game at the keyboard, and sees what a route pays."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

from playalong.core.errors import InputError
from playalong.core.interrupts import deferring_interrupts
from playalong.games.adapter import Game, TimeStep
from playalong.games.controls import Controls, controls_for
from playalong.visualize.window import Window

if TYPE_CHECKING:
    from playalong.rewards.base import Reward

_POLLS_PER_SECOND = 60
_PAID_STEPS = 4  # how long the status stays lit after a payment


class KeyboardPlayer:
    """Call `watch` with the opening screen, and after each of `actions`."""

    def __init__(self, game: Game, reward: "Reward | None") -> None:
        self._window = Window("keyboard play")
        self._game, self._reward, self._held_open = game, reward, ExitStack()
        self._controls: Controls | None = None
        self._held: list[str] = []
        self._steps = self._lit_until = 0
        self._score = self._paid = 0.0

    def __enter__(self) -> Self:
        self._held_open.enter_context(self._window)
        self._interrupt = self._held_open.enter_context(deferring_interrupts())
        return self

    def __exit__(self, *_: object) -> None:
        self._held_open.close()

    def figures(self) -> dict[str, Any]:
        if self._reward is None:
            return {}
        return {
            "imitation_return": self._paid,
            "checkpoint": self._reward.progress(0).reached,
            "checkpoints": len(self._reward.route),
        }

    def watch(self, time_step: TimeStep) -> None:
        self._score += time_step.reward
        seen = [0], [time_step.picture], [time_step.lives]
        if self._controls is None:
            self._controls = controls_for(self._game)
            if self._reward is not None:
                self._reward.begin(*seen)
        elif self._reward is not None:
            self._paid += (paid := self._reward.step(*seen)[0])
            if paid > 0:
                self._lit_until = self._steps + _PAID_STEPS
        mission = time_step.info.get("mission", "")
        lines = [self._status(), f"{self._controls.hint}; Esc saves", mission]
        self._window.show(time_step.picture, lines, lit=self._steps < self._lit_until)

    def actions(self) -> Iterator[int]:
        """Until Esc, Ctrl-C or the window is closed. The game starts at the first key."""
        assert self._controls is not None
        controls, actions = self._controls, self._game.all_actions
        while True:
            running = controls.real_time and self._steps > 0
            self._window.pace(self._game.steps_per_second if running else _POLLS_PER_SECOND)
            pressed, leaving = self._read_keys(controls)
            leaving |= self._interrupt.is_set()
            if running or (controls.real_time and pressed):
                # A tap shorter than a step still counts.
                turns = [[key for key in self._held if key not in pressed] + pressed]
            else:
                turns = [[key] for key in pressed]
            for keys in turns:
                self._steps += 1
                yield actions[controls.action(keys) or 0]
            if leaving and not self._steps:
                raise InputError("nothing was played, so no video was written")
            if leaving:
                return

    def _read_keys(self, controls: Controls) -> tuple[list[str], bool]:
        """The game's keys that went down since the last call, and whether the player left."""
        pygame = self._window.pygame
        pressed: list[str] = []
        for event in pygame.event.get():
            key = self._window.key_of(event)
            if self._window.asks_to_close(event):
                return pressed, True
            if event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()
            elif event.type == pygame.KEYDOWN and controls.uses(key):
                pressed.append(key)
                self._held.append(key)
            elif event.type == pygame.KEYUP:
                self._held = [other for other in self._held if other != key]
        return pressed, False

    def _status(self) -> str:
        status = f"score {self._score:,.6g}"
        if route := self.figures():
            status += (
                f"    reward {route['imitation_return']:.1f}"
                f"    checkpoint {route['checkpoint']} of {route['checkpoints']}"
            )
        return status
