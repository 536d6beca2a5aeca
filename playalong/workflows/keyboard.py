"""A window in which a person plays a game, and sees what a route pays."""

import os
from collections.abc import Iterator
from typing import Any, Self

import gymnasium as gym
import numpy as np

from playalong.datasets.preprocess import FrameFormat, prepare_frame
from playalong.envs.controls import Controls, controls_for
from playalong.errors import InputError
from playalong.storage import PathLike

_SCREEN_BOX = (780, 630)
_LINE_HEIGHT = 26
_POLLS_PER_SECOND = 60
_INK, _PAID_INK = (235, 235, 235), (255, 214, 40)
_PAID_STEPS = 4  # how long the status stays lit after a payment


class KeyboardPlayer:
    """Call `watch` with the opening screen, and after each of `actions`."""

    def __init__(self, game: gym.Env, step_rate: float, route: PathLike | None) -> None:
        self._pygame = _import_pygame()
        self._game, self._step_rate = game, step_rate
        self._tracker = None
        if route is not None:
            from playalong.routes.route import Route
            from playalong.routes.tracker import Tracker

            self._tracker = Tracker(Route.load(route), 1)
        self._controls: Controls | None = None
        self._held: list[str] = []
        self._steps = self._lit_until = 0
        self._score = self._paid = 0.0

    def __enter__(self) -> Self:
        pygame = self._pygame
        try:
            pygame.display.init()
        except pygame.error as error:
            raise InputError(f"keyboard play cannot open a window ({error})") from error
        if pygame.display.get_driver() in ("dummy", "offscreen"):  # no key would ever come
            pygame.display.quit()
            raise InputError("keyboard play needs a display, and there is none")
        pygame.font.init()
        self._font = pygame.font.Font(None, _LINE_HEIGHT - 2)
        return self

    def __exit__(self, *_: object) -> None:
        self._pygame.quit()

    def figures(self) -> dict[str, Any]:
        if self._tracker is None:
            return {}
        return {
            "imitation_return": self._paid,
            "checkpoint": self._tracker.progress[0].reached,
            "checkpoints": len(self._tracker.route),
        }

    def watch(self, picture: np.ndarray, reward: float, info: dict[str, Any]) -> None:
        self._score += reward
        if self._controls is None:
            self._controls = controls_for(self._game)
            self._open_window(picture)
            if self._tracker is not None:
                self._tracker.begin(0, picture, info.get("lives"))
        elif self._tracker is not None:
            (paid,), _ = self._tracker.step([0], [picture], [info.get("lives")])
            self._paid += float(paid)
            if paid > 0:
                self._lit_until = self._steps + _PAID_STEPS
        lines = [self._status(), f"{self._controls.hint}; Esc saves", info.get("mission", "")]
        self._draw(picture, lines)

    def actions(self) -> Iterator[int]:
        """Until Esc or the window is closed. The game starts at the first key."""
        assert self._controls is not None
        controls, clock = self._controls, self._pygame.time.Clock()
        while True:
            running = controls.real_time and self._steps > 0
            clock.tick(self._step_rate if running else _POLLS_PER_SECOND)
            pressed, leaving = self._read_keys(controls)
            if running or (controls.real_time and pressed):
                # A tap shorter than a step still counts.
                turns = [[key for key in self._held if key not in pressed] + pressed]
            else:
                turns = [[key] for key in pressed]
            for keys in turns:
                self._steps += 1
                yield controls.action(keys) or 0
            if leaving and not self._steps:
                raise InputError("nothing was played, so no video was written")
            if leaving:
                return

    def _read_keys(self, controls: Controls) -> tuple[list[str], bool]:
        """The game's keys that went down since the last call, and whether the player left."""
        pygame = self._pygame
        pressed: list[str] = []
        for event in pygame.event.get():
            key = pygame.key.name(event.key) if hasattr(event, "key") else ""
            if event.type == pygame.QUIT or key == "escape":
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

    def _open_window(self, picture: np.ndarray) -> None:
        height, width = picture.shape[:2]
        zoom = min(_SCREEN_BOX[0] / width, _SCREEN_BOX[1] / height)
        zoom = int(zoom) or zoom  # a whole factor keeps pixels even
        self._format = FrameFormat(width, height)
        self._size = (round(width * zoom), round(height * zoom))
        self._pygame.display.set_caption("playalong")
        window_size = (_SCREEN_BOX[0], self._size[1] + 4 * _LINE_HEIGHT)
        self._window = self._pygame.display.set_mode(window_size)

    def _draw(self, picture: np.ndarray, lines: list[str]) -> None:
        pygame, (width, height) = self._pygame, self._size
        surface = pygame.surfarray.make_surface(prepare_frame(picture, self._format).swapaxes(0, 1))
        self._window.fill((0, 0, 0))
        self._window.blit(
            pygame.transform.scale(surface, self._size), ((_SCREEN_BOX[0] - width) // 2, 0)
        )
        for row, line in enumerate(lines):
            ink = _PAID_INK if row == 0 and self._steps < self._lit_until else _INK
            text = self._font.render(str(line), True, ink, wraplength=_SCREEN_BOX[0] - 20)
            self._window.blit(text, (10, height + 8 + row * _LINE_HEIGHT))
        pygame.display.flip()


def _import_pygame() -> Any:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import pygame
    except ImportError as error:
        raise InputError(
            "keyboard play needs an extra; in a clone of playalong, run pip install '.[window]'"
        ) from error
    return pygame
