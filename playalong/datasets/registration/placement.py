"""Finding where a game's screen sits inside a picture, by matching edges."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from playalong.datasets.registration.settings import PlacementSettings


@dataclass(frozen=True)
class Placement:
    """The game's screen in a picture's pixels. It may reach beyond a cropped picture."""

    x: float
    y: float
    width: float
    height: float
    correlation: float = 0.0

    def scaled(self, across: float, down: float) -> "Placement":
        box = (self.x * across, self.y * down, self.width * across, self.height * down)
        return Placement(*box, self.correlation)

    def shrunk(self, picture: np.ndarray, width: int, height: int) -> np.ndarray:
        """The whole picture, made smaller until the screen in it has about this size."""
        rows, columns = picture.shape[:2]
        size = (
            min(columns, max(1, round(columns * width / self.width))),
            min(rows, max(1, round(rows * height / self.height))),
        )
        is_large = columns > 1.2 * size[0] or rows > 1.2 * size[1]
        return _shrink(picture, size) if is_large else picture

    def cut_out(self, picture: np.ndarray, width: int, height: int) -> np.ndarray:
        """The screen at the given size, with edge pixels repeated where it was cropped."""
        rows, columns = picture.shape[:2]
        picture = self.shrunk(picture, width, height)  # warping does not average
        box = self.scaled(picture.shape[1] / columns, picture.shape[0] / rows)
        across, down = box.width / width, box.height / height
        matrix = np.array(
            [[across, 0, box.x + across / 2 - 0.5], [0, down, box.y + down / 2 - 0.5]]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            picture, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )

    def visible(self, picture_shape: tuple[int, ...], width: int, height: int) -> np.ndarray:
        """Which pixels of `cut_out` the picture really shows."""
        xs = self.x + (np.arange(width) + 0.5) * self.width / width
        ys = self.y + (np.arange(height) + 0.5) * self.height / height
        return np.outer((ys >= 0) & (ys <= picture_shape[0]), (xs >= 0) & (xs <= picture_shape[1]))


def _size_within(picture: np.ndarray, side: int) -> tuple[int, int]:
    shrink = min(1.0, side / max(picture.shape[:2]))
    return round(picture.shape[1] * shrink), round(picture.shape[0] * shrink)


def _edges(picture: np.ndarray, tuned: PlacementSettings) -> np.ndarray:
    """Edge strength, which survives swapped, faded and grey palettes."""
    smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), tuned.edge_blur)
    strength = cv2.magnitude(
        cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    )
    return np.sqrt(strength.reshape(*picture.shape[:2], -1).mean(axis=2) + tuned.edge_floor)


def _shrink(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


class ScreenFinder:
    """Looks for one game screen in many pictures."""

    def __init__(self, screen: np.ndarray, tuned: PlacementSettings) -> None:
        self._tuned = tuned
        self._aspect = screen.shape[1] / screen.shape[0]
        self._coarse = _edges(_shrink(screen, _size_within(screen, tuned.coarse_side)), tuned)
        self._fine = _edges(_shrink(screen, _size_within(screen, tuned.fine_side)), tuned)
        self._size = (screen.shape[1], screen.shape[0])

    def correlation(self, picture: np.ndarray, placement: Placement) -> float:
        """How well the edges at `placement` agree with the game's, from -1 to 1."""
        height, width = self._fine.shape
        visible = placement.visible(picture.shape, width, height)
        visible[[0, 1, -2, -1]] = visible[:, [0, 1, -2, -1]] = False  # a border's own edge
        if visible.mean() < self._tuned.least_visible:
            return -1.0
        seen = _shrink(placement.cut_out(picture, *self._size), (width, height))
        ours, theirs = self._fine[visible], _edges(seen, self._tuned)[visible]
        if ours.std() < 1e-3 or theirs.std() < 1e-3:
            return 0.0
        return float(np.corrcoef(ours, theirs)[0, 1])

    def find(self, picture: np.ndarray) -> Placement:
        whole = Placement(0, 0, picture.shape[1], picture.shape[0])
        guesses = [whole, *self._search(picture)[: self._tuned.guesses]]
        best = max((self._refine(picture, g, 1.0) for g in guesses), key=lambda p: p.correlation)
        return self._refine(picture, best, self._tuned.finest_step)

    def _search(self, picture: np.ndarray) -> list[Placement]:
        """Slide the screen over the picture at every likely width and height; best first."""
        rows, columns = picture.shape[:2]
        height, width = self._coarse.shape
        tuned = self._tuned
        small = _shrink(picture, _size_within(picture, 5 * tuned.coarse_side))
        least, most = np.log(tuned.shares) / np.log(tuned.scale_step)
        shares = tuned.scale_step ** np.arange(np.ceil(least), np.floor(most) + 1)
        pad_x, pad_y = round(width * tuned.most_cropped), round(height * tuned.most_cropped)
        found = []
        for across, down in product(shares, shares):
            stretch = columns * across / (rows * down) / self._aspect
            is_tiny = max(across, down) < tuned.least_longer_share
            if is_tiny or not tuned.stretch[0] <= stretch <= tuned.stretch[1]:
                continue
            size = (round(width / across), round(height / down))
            edges = _edges(_shrink(small, size), tuned)
            padded = np.pad(edges, ((pad_y, pad_y), (pad_x, pad_x)), constant_values=edges.min())
            scores = cv2.matchTemplate(padded, self._coarse, cv2.TM_CCOEFF_NORMED)
            _, score, _, (x, y) = cv2.minMaxLoc(scores)
            box = Placement(x - pad_x, y - pad_y, width, height, score)
            found.append(box.scaled(columns / size[0], rows / size[1]))
        return sorted(found, key=lambda placement: -placement.correlation)

    def _refine(self, picture: np.ndarray, start: Placement, finest: float) -> Placement:
        """Nudge each side of the box, by ever smaller steps, while the match improves."""
        rows, columns = picture.shape[:2]
        picture = start.shrunk(picture, *self._size)  # once, and not at every try
        across, down = picture.shape[1] / columns, picture.shape[0] / rows
        start = start.scaled(across, down)
        sides = np.array([start.x, start.y, start.x + start.width, start.y + start.height])
        pixel = np.tile([start.width / self._fine.shape[1], start.height / self._fine.shape[0]], 2)
        moves = [*np.eye(4), *np.array([[1, 0, 1, 0], [0, 1, 0, 1], [1, 0, -1, 0], [0, 1, 0, -1]])]

        def placed(sides: np.ndarray) -> Placement:
            box = [float(value) for value in (*sides[:2], *(sides[2:] - sides[:2]))]
            return Placement(*box, self.correlation(picture, Placement(*box)))  # type: ignore[call-arg]

        best, step = placed(sides), 2 * finest if finest >= 1 else 0.5
        for _ in range(self._tuned.most_rounds):
            before = best
            for move, sign in product(moves, (1, -1)):
                moved = sides + sign * step * move * pixel
                if min(moved[2:] - moved[:2]) < 4:
                    continue
                trial = placed(moved)
                if trial.correlation > best.correlation:
                    best, sides = trial, moved
            if best is before:
                step /= 2
                if step < finest:
                    break
        return best.scaled(1 / across, 1 / down)
