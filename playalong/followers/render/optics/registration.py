"""Finding the game's opening in a clip: when, where in the picture, and in what colours."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

import cv2
import numpy as np
from scipy.optimize import least_squares

from playalong.datasets.registration.colour import fit_colour_map
from playalong.datasets.registration.placement import Placement, ScreenFinder
from playalong.datasets.registration.settings import ColourSettings, PlacementSettings
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import read_frames
from playalong.followers.render.optics.lens import Lens, mismatch
from playalong.followers.render.optics.palette import Palette, colour_pairs
from playalong.followers.render.settings import RenderSettings

_THUMBNAIL = (40, 52)
_KERNEL_SIDE = 5
_SHRINKING = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT)


@dataclass(frozen=True)
class Registration:
    first_frame: int
    lens: Lens
    correlation: float

    def source(self, settings: RenderSettings) -> dict[str, Any]:
        """What a route keeps of it."""
        placement = replace(self.lens.placement, correlation=min(1.0, self.correlation))
        box = {name: float(side) for name, side in asdict(placement).items()}
        tuned = json.loads(json.dumps(asdict(settings)))  # as it will read back
        return {"first_frame": self.first_frame, "stride": 1, "placement": box, "rendering": tuned}

    def describe(self) -> dict[str, Any]:
        lens, box = self.lens, self.lens.placement
        return {
            "first_frame": self.first_frame,
            "box": [round(float(side), 2) for side in (box.x, box.y, box.width, box.height)],
            "grey": lens.grey,
            "lossless": lens.exact,
            "ignored": 0.0 if lens.hidden is None else round(float(lens.hidden.mean() / 255), 3),
            "recoloured": lens.palette is not None,
        }


def register(
    clip: Clip, screens: list[np.ndarray], settings: RenderSettings, first: int = 0
) -> Registration | None:
    """None if no early frame of the clip, from the `first` on, looks like any of these screens."""
    screens = [screen for screen in screens if _edges(screen).any()]
    if not screens:
        return None
    window, found = _Window(screens, np.ones(screens[0].shape[:2], bool)), []
    for index, frame in islice(_shots(clip, first, settings), settings.opening_shots):
        found.append((*window.find(frame, settings), index, frame))
        if found[-1][0] >= settings.sure_correlation:
            break
    if not found:
        return None
    correlation, box, index, frame = max(found, key=lambda each: each[0])
    if correlation < settings.sure_correlation:
        # Emulators differ in the black border that they keep, and people crop it off.
        inner = _Window(screens, drawn_area(screens))
        if (closer := inner.find(frame, settings))[0] > correlation + settings.border_gain:
            window, (correlation, box) = inner, closer
    if correlation < settings.least_correlation:
        return None
    fits: list[tuple[float, int, Lens]] = []
    # A frame that shows no instant of the opening pulls the box askew, so the next are tried too.
    for frame in islice(read_frames(clip), index, index + settings.fitted_frames):
        box = window.find(frame, settings)[1] if fits else box
        lens = _fit_lens(frame, screen := screens[window.likeliest(frame, box)], box, settings)
        difference = lens.difference(lens.of_game(screen), lens.of_clip(lens.cut_out(frame)))
        fits.append((mismatch(difference, settings.opening_tolerance), len(fits), lens))
        if lens.exact or fits[-1][0] <= settings.shown_mismatch:
            break
    return Registration(index, min(fits)[2], correlation)


def drawn_area(screens: list[np.ndarray]) -> np.ndarray:
    """A mask of the rectangle inside the screens' black border."""
    lit = np.max(screens[:: 1 + len(screens) // 20], axis=(0, 3)) > 0
    x, y, width, height = cv2.boundingRect(lit.astype(np.uint8))
    lit[y : y + height, x : x + width] = True
    return lit


class _Window:
    """Looks for one rectangle of the game's screens in a clip's frames."""

    def __init__(self, screens: list[np.ndarray], area: np.ndarray) -> None:
        self._x, self._y, width, height = cv2.boundingRect(area.astype(np.uint8))
        self._size = screens[0].shape[1::-1]
        self._part = np.s_[self._y : self._y + height, self._x : self._x + width]
        self._parts = [screen[self._part] for screen in screens]
        self._edges = np.array([_edges(part) for part in self._parts])
        usual = self._parts[int((self._edges @ self._edges.mean(axis=0)).argmax())]
        self._finder = ScreenFinder(usual, PlacementSettings())

    def find(self, frame: np.ndarray, settings: RenderSettings) -> tuple[float, Placement]:
        """How well the edges correlate, and the box of the whole screen."""
        box = self._around(Placement(0, 0, frame.shape[1], frame.shape[0]))
        correlation = float((self._edges @ _edges(frame)).max())
        if correlation < settings.sure_correlation:
            found = self._around(self._finder.find(frame))
            if (
                inside := float((self._edges @ _edges(self._seen(frame, found))).max())
            ) > correlation:
                return inside, found
        return correlation, box

    def likeliest(self, frame: np.ndarray, box: Placement) -> int:
        """The index of the screen that the frame shows."""
        seen = self._seen(frame, box)
        alike = np.argsort(-(self._edges @ _edges(seen)), kind="stable")[:40].tolist()
        return max(alike, key=lambda index: _likeness(seen, self._parts[index]))

    def _seen(self, frame: np.ndarray, box: Placement) -> np.ndarray:
        return box.cut_out(frame, *self._size)[self._part]

    def _around(self, box: Placement) -> Placement:
        height, width = self._parts[0].shape[:2]
        across, down = box.width / width, box.height / height
        corner = box.x - across * self._x, box.y - down * self._y
        return Placement(*corner, across * self._size[0], down * self._size[1], box.correlation)


def _shots(clip: Clip, first: int, settings: RenderSettings) -> Iterator[tuple[int, np.ndarray]]:
    """The first frame of each run of like frames, but for blank ones."""
    anchor = None
    for index, frame in islice(
        enumerate(read_frames(clip)), first, first + settings.opening_pictures
    ):
        edges = _edges(frame)
        if edges.any() and (anchor is None or edges @ anchor < settings.sure_correlation):
            anchor = edges
            yield index, frame


def _edges(picture: np.ndarray) -> np.ndarray:
    """Coarse edge strength, centred and of unit length, or zeros for a blank picture."""
    small = cv2.resize(picture, _THUMBNAIL, interpolation=cv2.INTER_AREA)
    small = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
    annealing = cv2.magnitude(cv2.Sobel(small, -1, 1, 0), cv2.Sobel(small, -1, 0, 1))
    edges = np.sqrt(annealing + 8).ravel()
    edges -= edges.mean()
    return edges / np.linalg.norm(edges) if edges.std() > 0.05 else np.zeros_like(edges)


def _luma(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _likeness(seen: np.ndarray, screen: np.ndarray) -> float:
    if np.array_equal(seen, screen):
        return 2.0
    return float(cv2.matchTemplate(_luma(seen), _luma(screen), cv2.TM_CCOEFF_NORMED)[0, 0])


def _fit_lens(
    frame: np.ndarray, screen: np.ndarray, box: Placement, settings: RenderSettings
) -> Lens:
    def placed(box: Placement) -> Lens:
        size = (min(screen.shape[1], round(box.width)), min(screen.shape[0], round(box.height)))
        lenses = [Lens(box, size, False, False, settings.chroma_weight, way) for way in _SHRINKING]
        return max(lenses, key=lambda lens: _likeness(lens.cut_out(frame), lens.shrunk(screen)))

    lens = placed(box)
    lens.grey = _is_grey(lens.cut_out(frame), lens.shrunk(screen))
    if not _is_exact(lens, frame, screen):
        _fit_palette(lens, frame, screen, settings)
        lens = replace(placed(_refined(lens, frame, screen)), grey=lens.grey)
    if _is_exact(lens, frame, screen):
        return replace(lens, exact=True)
    _fit_palette(lens, frame, screen, settings)
    lens.blur = 2
    visible = lens.placement.visible(frame.shape, *lens.size)
    if (lens.placement.width, lens.placement.height) != lens.size:
        lens.kernel = _fit_kernel(lens, frame, screen, visible)
    if lens.placement != Placement(0, 0, frame.shape[1], frame.shape[0]):
        lens.hidden = hidden_look(lens, visible)
    difference = lens.difference(lens.of_game(screen), lens.of_clip(lens.cut_out(frame)))
    lens.first_noise = float(difference.max())
    return lens


def _is_grey(seen: np.ndarray, screen: np.ndarray) -> bool:
    """Whether the game's strongest colours are gone. Blurring sees through a coloured dither."""
    left, colour = (np.ptp(cv2.blur(picture, (4, 4)), axis=2) for picture in (seen, screen))
    strongest = colour >= np.percentile(colour, 99)
    return bool(left[strongest].mean() < 0.25 * colour[strongest].mean())


def _is_exact(lens: Lens, frame: np.ndarray, screen: np.ndarray) -> bool:
    """Whether nearly every edge is the game's own. Sprites may have moved."""
    seen, wanted = _luma(lens.cut_out(frame)), _luma(lens.shrunk(screen))
    edges = cv2.morphologyEx(wanted, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 16
    if lens.grey:
        return bool(edges.any() and (np.abs(seen - wanted)[edges] <= 1).mean() > 0.9)
    same = (lens.cut_out(frame) == lens.shrunk(screen)).all(axis=2)
    return bool(edges.any() and same[edges].mean() > 0.7)


def _fit_palette(
    lens: Lens, frame: np.ndarray, screen: np.ndarray, settings: RenderSettings
) -> None:
    seen, wanted = lens.cut_out(frame), lens.shrunk(screen)
    if lens.grey:
        seen, wanted = (np.dstack([_luma(p).astype(np.uint8)] * 3) for p in (seen, wanted))
    visible = lens.placement.visible(frame.shape, *lens.size)
    apart = cv2.absdiff(cv2.blur(seen, (8, 8)), cv2.blur(wanted, (8, 8))).max(axis=2)
    is_recoloured = np.percentile(apart[visible], 85) > settings.same_colour
    pairs, counts = colour_pairs(lens.cut_out(frame), screen, visible)
    if not lens.grey:  # a black background says nothing of the colours of the things on it
        moved = np.abs(pairs[:, :3] - pairs[:, 3:]).max(axis=1)
        is_recoloured |= np.average(moved, weights=np.sqrt(counts)) > 2 * settings.same_colour
    if is_recoloured:
        lens.palette = Palette(fit_colour_map(seen, wanted, visible, ColourSettings()).matrix)
        lens.palette.learn(pairs, counts)


def _clip_luma(lens: Lens, frame: np.ndarray) -> np.ndarray:
    seen = lens.cut_out(frame)
    return _luma(lens.palette(seen) if lens.palette else seen)


def _refined(lens: Lens, frame: np.ndarray, screen: np.ndarray) -> Placement:
    """Move the box's sides to a fraction of a pixel; prefer round numbers that fit as well."""
    luma = _luma(lens.palette(frame) if lens.palette else frame)
    wanted = cv2.GaussianBlur(_luma(lens.shrunk(screen)), (0, 0), 1)
    start = lens.placement
    visible = start.visible(frame.shape, *lens.size)
    visible[:3] = visible[-3:] = visible[:, :3] = visible[:, -3:] = False

    def errors(box: np.ndarray) -> np.ndarray:
        seen = replace(lens, placement=Placement(*box)).cut_out(luma)
        return (cv2.GaussianBlur(seen, (0, 0), 1) - wanted)[visible].astype(np.float64)

    def slopes(box: np.ndarray) -> np.ndarray:
        return np.column_stack([errors(box + s) - errors(box - s) for s in np.eye(4) / 2])

    def cost(box: np.ndarray) -> float:
        return float(np.sqrt(1 + (errors(box) / 8) ** 2).mean() - 1)

    box = np.array([start.x, start.y, start.width, start.height], float)
    box = least_squares(errors, box, slopes, loss="soft_l1", f_scale=8, max_nfev=12).x
    whole = np.array([0, 0, frame.shape[1], frame.shape[0]], float)
    plain = (b for b in (whole, box.round()) if cost(b) <= 1.1 * cost(box) + 1e-3)
    return Placement(*map(float, next(plain, box)))


def _fit_kernel(
    lens: Lens, frame: np.ndarray, screen: np.ndarray, visible: np.ndarray
) -> np.ndarray:
    """The filter that best turns the clip's luma into the game's, blurred."""
    side, half = _KERNEL_SIDE, _KERNEL_SIDE // 2
    inner = np.s_[half:-half, half:-half]
    patches = np.lib.stride_tricks.sliding_window_view(_clip_luma(lens, frame), (side, side))
    inputs = patches[visible[inner]].reshape(-1, side * side).astype(np.float64)
    wanted = cv2.blur(_luma(lens.shrunk(screen)), (lens.blur, lens.blur))[inner][visible[inner]]
    plain = np.zeros((side, side))
    plain[half - 1 : half + 1, half - 1 : half + 1] = 0.25
    # Fitting a correction to patches less their means keeps flat areas as they are.
    contrast = inputs - inputs.mean(axis=1, keepdims=True)
    normal = contrast.T @ contrast
    ridge = np.eye(side * side) * (1e-3 * normal.trace() / side**2 + 1)
    change = np.linalg.solve(normal + ridge, contrast.T @ (wanted - inputs @ plain.ravel()))
    return (plain + change.reshape(side, side)).astype(np.float32)


def hidden_look(lens: Lens, visible: np.ndarray) -> np.ndarray:
    """A mask for `Lens.hidden`, from one of the screen's pixels."""
    unseen = np.pad(~visible, 1, constant_values=True).astype(np.uint8) * 255
    luma = cv2.dilate(unseen, np.ones((5, 5), np.uint8))[1:-1, 1:-1]
    if lens.grey:
        return np.ascontiguousarray(luma)
    half = cv2.dilate(luma, np.ones((3, 3), np.uint8))[1::2, 1::2]
    spare = np.full((len(half), lens.size[0] % 2), 255, np.uint8)
    return np.concatenate([luma, np.hstack([half, half, spare])])
