"""A window that shows a game's screen above a few lines of text."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frame

_SCREEN_BOX = (780, 630)
_LINE_HEIGHT = 26
_INK, _LIT_INK = (235, 235, 235), (255, 214, 40)


class Window:
    """Opens at the first `show`. `purpose` names the feature in errors."""

    def __init__(self, purpose: str) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        try:
            import pygame
        except ImportError as error:
            raise InputError(
                f"{purpose} needs an extra; in a clone of playalong, run pip install '.[window]'"
            ) from error
        self.pygame: Any = pygame
        self._purpose = purpose
        self._surface: Any = None

    def __enter__(self) -> Self:
        pygame = self.pygame
        pygame.display.quit()  # a game that draws with pygame may have left it off-screen
        try:
            pygame.display.init()
        except pygame.error as error:
            raise InputError(f"{self._purpose} cannot open a window ({error})") from error
        if pygame.display.get_driver() in ("dummy", "offscreen"):  # nobody would see it
            pygame.display.quit()
            raise InputError(f"{self._purpose} needs a display, and there is none")
        pygame.font.init()
        self._font = pygame.font.Font(None, _LINE_HEIGHT - 2)
        self._clock = pygame.time.Clock()
        return self

    def __exit__(self, *_: object) -> None:
        self.pygame.quit()

    def pace(self, per_second: float) -> None:
        self._clock.tick(per_second)

    def key_of(self, event: Any) -> str:
        return self.pygame.key.name(event.key) if hasattr(event, "key") else ""

    def asks_to_close(self, event: Any) -> bool:
        return event.type == self.pygame.QUIT or self.key_of(event) == "escape"

    def show(self, picture: np.ndarray, lines: Sequence[str], lit: bool = False) -> None:
        """`lit` highlights the first line."""
        if self._surface is None:
            self._open(picture)
        pygame, (width, height) = self.pygame, self._size
        screen = pygame.surfarray.make_surface(prepare_frame(picture, self._format).swapaxes(0, 1))
        self._surface.fill((0, 0, 0))
        self._surface.blit(
            pygame.transform.scale(screen, self._size), ((_SCREEN_BOX[0] - width) // 2, 0)
        )
        for row, line in enumerate(lines):
            ink = _LIT_INK if row == 0 and lit else _INK
            text = self._font.render(str(line), True, ink, wraplength=_SCREEN_BOX[0] - 20)
            self._surface.blit(text, (10, height + 8 + row * _LINE_HEIGHT))
        pygame.display.flip()

    def _open(self, picture: np.ndarray) -> None:
        height, width = picture.shape[:2]
        zoom = min(_SCREEN_BOX[0] / width, _SCREEN_BOX[1] / height)
        zoom = int(zoom) or zoom  # a whole factor keeps pixels even
        self._format = FrameFormat(width, height)
        self._size = (round(width * zoom), round(height * zoom))
        self.pygame.display.set_caption("playalong")
        size = (_SCREEN_BOX[0], self._size[1] + 4 * _LINE_HEIGHT)
        self._surface = self.pygame.display.set_mode(size)
