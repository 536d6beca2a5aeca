"""An action log as a person's capture would show it: from Stella, on a television, with sound.

python benchmarks/television.py GAME LOG OUT [--minutes M] [--look N]

The capture begins at power-on, and has Stella's palette, phosphor glow, blur and scan lines.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import stable_retro
import tyro
from ale_py import roms

from playalong.datasets.video.encode import write_video
from playalong.games.action_files import read_actions
from playalong.games.atari_emulator import AtariEmulator

BUTTONS = ("FIRE", "", "SELECT", "RESET", "UP", "DOWN", "LEFT", "RIGHT")
SIZE, GLOW, SCAN_LINE = (560, 420), 0.5, 0.7
EVERY = 2  # frames, for 30 pictures a second
COMPARED = 40  # frames, after which Stella's memory should be ALE's
Pressed = frozenset[str]


class Stella:
    def __init__(self, game: str) -> None:
        # The suffix chooses the core, which reads the file again at each loading of a state.
        self._folder = TemporaryDirectory()
        rom = shutil.copy(roms.get_rom_path(game), Path(self._folder.name, "game.a26"))
        self.core = stable_retro.RetroEmulator(str(rom))
        self._data = stable_retro.data.GameData()
        self.core.configure_data(self._data)
        self.core.step()
        self._power_on = self.core.get_state()

    def play(self, frames: Sequence[Pressed]) -> Iterator[None]:
        self.core.set_state(self._power_on)
        for pressed in frames:
            self.core.set_button_mask(np.array([b in pressed for b in BUTTONS], np.uint8), 0)
            self.core.step()
            yield

    def memory_after(self, frames: Sequence[Pressed]) -> np.ndarray:
        for _ in self.play(frames):
            pass
        return self.memory()

    def memory(self) -> np.ndarray:
        self._data.update_ram()
        return np.frombuffer(self._data.memory.blocks[128], np.uint8).copy()


def lead_in(stella: Stella, ale: AtariEmulator, actions: list[int]) -> list[Pressed]:
    """The wait and the presses after which Stella is in the state that ALE's reset gives."""
    for action in actions[:COMPARED]:
        ale.step(action)
    wanted, idle = np.frombuffer(ale.state_key(), np.uint8), [Pressed()]
    played = [ale.buttons[action] for action in actions[:COMPARED]]
    ways = [
        idle * before + [Pressed(["RESET"])] * held + idle * after + start
        for before, held, after, start in product(
            range(58, 68), (4, 5, 8), range(3), ([], [Pressed(["UP"])])
        )
    ]
    return min(ways, key=lambda way: (stella.memory_after(way + played) != wanted).sum())


def televised(screens: Iterator[np.ndarray], look: int) -> Iterator[np.ndarray]:
    """Look 0 is a well-adjusted set. Each other has its own size, blur, scan lines and tint."""
    size, blur, scan_line, tint = SIZE, 1.5, SCAN_LINE, np.ones(3)
    if look:
        rng = np.random.default_rng(look)
        size = 16 * int(rng.integers(26, 40)), SIZE[1]
        blur, scan_line, tint = rng.uniform(1, 2.5), rng.uniform(0.5, 0.9), rng.uniform(0.8, 1.1, 3)
    earlier = None
    for frame, screen in enumerate(screens):
        if earlier is not None and frame % EVERY == 0:
            glowing = np.maximum(screen, cv2.convertScaleAbs(earlier, alpha=GLOW))
            glowing = cv2.transform(glowing, np.diag(tint))
            picture = cv2.GaussianBlur(cv2.resize(glowing, size, interpolation=0), (7, 1), blur)
            picture[1::2] = cv2.convertScaleAbs(picture[1::2], alpha=scan_line)
            yield picture
        earlier = screen


def main(game: str, log: Path, out: Path, /, minutes: float = 5, look: int = 0) -> None:
    """`log` has an action for each frame. Prints whether Stella's game ends as ALE's does.

    Stella's memory at each picture is saved beside `out`, for evaluation.
    """
    stella, ale = Stella(game), AtariEmulator(game)
    actions = read_actions(log, ale.action_count)[: round(3600 * minutes)]
    frames = lead_in(stella, ale, actions) + [ale.buttons[action] for action in actions]
    core, sample_rate = stella.core, round(stella.core.get_audio_rate())
    sound = np.concatenate([core.get_audio().mean(axis=1) for _ in stella.play(frames)]) / 2**15
    pictures = televised((core.get_screen() for _ in stella.play(frames)), look)
    write_video(out, pictures, 60 / EVERY, sound=sound - sound.mean(), sample_rate=sample_rate)
    memories = [stella.memory() for _ in stella.play(frames)]
    np.save(out.with_suffix(".npy"), memories[EVERY::EVERY])
    ale.reset()
    for action in actions:
        ale.step(action)
    apart = memories[-1] != np.frombuffer(ale.state_key(), np.uint8)
    print(json.dumps({"frames": len(frames), "bytes_unlike_ales": int(apart.sum())}))


if __name__ == "__main__":
    tyro.cli(main)
