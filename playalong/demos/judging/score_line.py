"""Finding a game's score line by experiment: rows where nothing passes, less clocks and lives."""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np

from playalong.demos.judging.settings import JudgingSettings
from playalong.games.adapter import Game
from playalong.games.probing import idle_action
from playalong.games.snapshots import Snapshot

Seeing = Callable[[np.ndarray], np.ndarray]  # from a game's picture to a grey one like the video's
_NEVER = -(2**30)
_INKED = 50  # pictures that are searched for marks


class Traffic:
    """Notes the pixels that sprites pass over."""

    def __init__(self, shape: tuple[int, ...], settings: JudgingSettings) -> None:
        self._settings = settings
        self._passed = np.zeros(shape, bool)
        self._before = np.zeros(self._passed.size, np.int16)
        self._changed_at = np.full(self._passed.size, _NEVER)
        self._previous: np.ndarray | None = None
        self._step = self._lives = 0

    def watch(self, picture: np.ndarray, lives: int) -> None:
        if lives != self._lives:  # a death may swap the score for a title, which is no sprite
            self._lives = lives
            self.restart()
        settings, previous = self._settings, self._previous
        self._previous, self._step = picture, self._step + 1
        if previous is None:
            return
        changed = np.flatnonzero(cv2.absdiff(picture, previous) > settings.change)
        if len(changed) > settings.cut * picture.size:
            self._step += settings.passing_steps
            return
        is_soon = self._step - self._changed_at[changed] <= settings.passing_steps
        is_back = np.abs(picture.take(changed) - self._before[changed]) <= settings.change
        self._passed.flat[changed[is_soon & is_back]] = True
        self._before[changed], self._changed_at[changed] = previous.take(changed), self._step

    def restart(self) -> None:
        self._previous, self._step = None, self._step + self._settings.passing_steps

    def add(self, other: "Traffic") -> None:
        self._passed |= other._passed
        self._changed_at = np.maximum(self._changed_at, other._changed_at)

    def redrawn_rows(self) -> np.ndarray:
        """Those that have changed within a scene."""
        return self._changed_at.reshape(self._passed.shape).max(axis=1) > _NEVER

    def quiet_rows(self) -> np.ndarray:
        """All but those that sprites travel along, and any touched rows that join on to them."""
        shares = self._passed.mean(axis=1)
        bands = np.cumsum(shares == 0)
        return (shares == 0) | ~np.isin(bands, bands[shares >= self._settings.travelled])


def find_score_line(
    game: Game,
    see: Seeing,
    played: np.ndarray,
    traffic: Traffic,
    earned: np.ndarray,
    starts: Iterable[Snapshot],
    settings: JudgingSettings,
) -> np.ndarray:
    """A mask. The pictures, traffic, `redrawn_within_lives` and snapshots come from one run."""
    usual = Traffic(played.shape[1:], settings)
    lives, random_play, spare = _lives_display(game, see, usual, earned, settings)
    traffic.add(usual)
    others = lives | _clocks(game, see, [*starts, *spare][: settings.clock_trials], settings)
    searched = np.concatenate([played[:: 1 + len(played) // _INKED], random_play])
    line = _quiet_marks(played, searched, traffic, settings) & ~others
    if (line & earned).any():
        return line
    # A rare sprite, which only a long run meets, may have flown along the score's own rows.
    return line | (_quiet_marks(random_play, random_play, usual, settings) & ~others)


def _quiet_marks(
    played: np.ndarray, searched: np.ndarray, traffic: Traffic, settings: JudgingSettings
) -> np.ndarray:
    """The surroundings of the marks in `searched`, in rows that are not playfield or scenery."""
    marked = (ink(searched, settings) > 127).any(axis=0)
    is_constant = (np.ptp(played, axis=0) <= settings.change).all(axis=1)
    is_scenery = ~(is_constant | traffic.redrawn_rows()) | (marked.mean(1) >= settings.patterned)
    rows = (traffic.quiet_rows() & ~is_scenery)[:, None]
    return _widened(marked & rows, settings) & rows


def _lives_display(
    game: Game, see: Seeing, traffic: Traffic, earned: np.ndarray, settings: JudgingSettings
) -> tuple[np.ndarray, np.ndarray, list[Snapshot]]:
    """The pixels that the same lost life changes in every random game. Scores differ among them.

    Also gives pictures and snapshots from those games, since a run may be too short to learn from.
    """
    seen, snapshots = [], []
    rng, (before, after) = np.random.default_rng(0), settings.dying_steps
    changes: dict[int, list[np.ndarray]] = {}
    for seed in range(settings.random_games):
        actions = rng.choice(game.actions, settings.random_steps // 3).repeat(3)
        pictures, lives = [], []
        traffic.restart()
        for step, time_step in enumerate(game.replay(actions, seed)):
            pictures.append(picture := see(time_step.picture))
            lives.append(time_step.lives or 0)
            traffic.watch(picture, lives[-1])
            if step % _INKED == 1 and not time_step.over:
                seen.append(picture)
                snapshots.append(game.snapshot())
        for death in map(int, 1 + np.flatnonzero(np.diff(lives[:-after]) < 0)):
            around = [pictures[max(0, death - before)], pictures[death + after]]
            changes.setdefault(lives[death - 1], []).append(_redrawn(around, settings))
        earned = earned | redrawn_within_lives(range(len(lives)), pictures, lives, settings)
    always = [np.all(each, axis=0) for each in changes.values() if len(each) > 1]
    lost = np.any([np.zeros_like(earned), *always], axis=0)
    return _widened_towards(lost, earned, settings), np.array(seen), snapshots


def redrawn_within_lives(
    steps: Iterable[int],
    pictures: Sequence[np.ndarray] | np.ndarray,
    lives: list[int],
    settings: JudgingSettings,
) -> np.ndarray:
    """Where marks come or go while the count of lives stays the same, so they cannot be that count.

    `lives` has an entry for every step of the run, and `pictures` has one for each of `steps`.
    """
    before, after = settings.dying_steps
    by_lives: dict[int, list[np.ndarray]] = {}
    for step, picture in zip(steps, pictures, strict=True):
        if step >= after and len(set(lives[step - after : step + before])) == 1:
            by_lives.setdefault(lives[step], []).append(picture)
    redrawn = [_redrawn(each[:: 1 + len(each) // _INKED], settings) for each in by_lives.values()]
    return np.any([np.zeros(pictures[0].shape, bool), *redrawn], axis=0)


def _clocks(
    game: Game, see: Seeing, starts: Iterable[Snapshot], settings: JudgingSettings
) -> np.ndarray:
    """The pixels that change while the player waits, wherever in a run that is."""
    idle, changes = idle_action(game), list[np.ndarray]()
    for start in starts:
        game.restore(start)
        for _ in range(settings.clock_steps):  # a player who coasts may go on scoring for a while
            game.step(idle)
        pictures = [see(game.step(idle).picture) for _ in range(settings.clock_steps)]
        changes.append(_redrawn(pictures, settings))
    rows = np.mean([change.any(axis=1) for change in changes], axis=0) >= settings.clock_share
    ticking = np.any(changes, axis=0) & rows[:, None]
    return _dilated(ticking, 3, 1 + 2 * round(settings.clock_width * ticking.shape[1]))


def ink(pictures: np.ndarray, settings: JudgingSettings) -> np.ndarray:
    """From 0 for a row's background to 255 for the strongest mark near it, whatever its colour.

    Light and dark marks are scaled apart, or a black border would make white digits faint.
    """
    marks = pictures - np.median(pictures, axis=2, keepdims=True).astype(np.float32)
    light, dark = (
        cv2.dilate(each.max(axis=2), np.ones((1, 5), np.uint8))[..., None]
        for each in (marks, -marks)
    )
    least = np.maximum(np.maximum(light, dark) / 2, settings.least_contrast)
    strongest = np.maximum(np.where(marks > 0, light, dark), least)
    return (255 * np.abs(marks) / strongest).astype(np.uint8)


def written_in(pictures: np.ndarray, line: np.ndarray, settings: JudgingSettings) -> np.ndarray:
    """The score line's ink, a little blurred. While it blinks off, it keeps what it last showed."""
    rows, lines = line.any(axis=1), list[np.ndarray]()
    for picture in pictures:
        marks = cv2.blur(ink(picture[None], settings)[0], (2, 2))[rows][line[rows]]
        lines.append(lines[-1] if lines and marks.max() <= settings.ink else marks)
    return np.array(lines)


def _redrawn(pictures: list[np.ndarray], settings: JudgingSettings) -> np.ndarray:
    """Where marks come or go. A score that only blinks or changes colour is not redrawn."""
    marked = ink(np.array(pictures), settings) > 127
    is_shown = marked.any(axis=2, keepdims=True)
    return np.logical_and(marked.any(axis=0), (is_shown & ~marked).any(axis=0))


def _widened(pixels: np.ndarray, settings: JudgingSettings) -> np.ndarray:
    return _dilated(pixels, 3, 1 + 2 * round(settings.display_width * pixels.shape[1]))


def _widened_towards(
    pixels: np.ndarray, others: np.ndarray, settings: JudgingSettings
) -> np.ndarray:
    """Like `_widened`, but it stops halfway to any of the `others` in the same row.

    Those win where both hold, since a crash that earns points redraws the score as well.
    """
    own, rivals = _dilated(pixels, 3, 1), _dilated(others, 3, 1)
    own &= ~rivals
    for _ in range(round(settings.display_width * pixels.shape[1])):
        rivals = _dilated(rivals, 1, 3) & ~own
        own = _dilated(own, 1, 3) & ~rivals
    return own


def _dilated(pixels: np.ndarray, down: int, across: int) -> np.ndarray:
    return cv2.dilate(pixels.astype(np.uint8), np.ones((down, across), np.uint8)) > 0
