"""The looser verdict: the same scenes in order, and the same score line, whatever the timing."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from playalong.demos.judging.samples import Samples
from playalong.demos.judging.score_line import (
    Seeing,
    Traffic,
    find_score_line,
    ink,
    redrawn_within_lives,
    written_in,
)
from playalong.demos.judging.settings import JudgingSettings
from playalong.demos.judging.verdict import GOAL_BY_GOAL, Parting, Verdict
from playalong.games.adapter import Game, TimeStep, won_in

_TITLE_PICTURES, _MOST_STRETCHES = 100, 5
_MID_GAME = (
    "The clip starts mid-game: its first score line is not the game's. To join it onto a "
    "demonstration that passes through its start, give that one's folder as --after."
)


def judge(
    video: Samples,
    game: Game,
    replay: Callable[[Game], Iterator[TimeStep]],
    steps: int,
    reached: int,
    see: Seeing,
    settings: JudgingSettings = JudgingSettings(),
) -> Verdict:
    """`video` holds grey pictures by their frame numbers.

    The replay lasts about `steps`, and its follower got to the frame `reached`.
    """
    numbers, filmed = video.kept()
    played, won, line = _watch(game, replay, steps, see, filmed, settings)
    scenes = _same_scenes(filmed, played, settings)
    if len(filmed) > 2 and not _same_scenes(filmed[-1:], filmed[-2:-1], settings).item():
        numbers, filmed, scenes = numbers[:-1], filmed[:-1], scenes[:-1]  # a reset, or a blank
    scores, has_scored = _same_scores(filmed, played, line, settings)
    pairs, in_order = _longest_match(scenes & scores), _longest_match(scenes)
    has_scenes = len(in_order) >= settings.scenes_shown * len(filmed)
    ends_alike = has_scenes and scores[-1, -1] and scenes[-1].any()
    is_reproduced = bool(ends_alike and (won or has_scored))
    if not is_reproduced:  # in a game of one scene, standing still would match it all
        pairs = [pair for pair in pairs if numbers[pair[0]] <= reached]
    followed = matched = len(pairs) / len(filmed)
    if not (is_reproduced or has_scored):  # the scenes alone say too little
        alike = scenes & scores & _same_things(filmed, played, settings)
        matched = min(followed, len(_longest_match(alike)) / len(filmed))
    verdict = partial(Verdict, GOAL_BY_GOAL, matched, is_reproduced, scenes_passed=followed)
    verdict = partial(verdict, ends_on_score=bool(has_scored and scores[-1, -1]))
    shown = f"Goal by goal, the replay shows {matched:.0%} of the video"
    skipped = _skipped([row for row, _ in in_order if numbers[row] <= reached], numbers, settings)
    if is_reproduced:
        witness = "and it wins" if won else "and ends on the same score line"
        return verdict(f"{shown}: it has the same scenes in order, {witness}.{skipped}")
    if ends_alike and reached >= numbers[-1]:
        doubt = "no score line or win shows that it did the same things"
        return verdict(f"{shown}, and {doubt}.{skipped}")
    if not scores[: 1 + int(settings.opening_share * len(scores))].any():
        parting = Parting(numbers[0], filmed[0], played[0])
        return verdict(_MID_GAME, parting, True)
    at, step = _parting(pairs, len(filmed), len(played))
    cause = "the score line differs" if scenes[at, step] else "the scene differs"
    cause = "the run ends" if numbers[at] > reached else cause
    reason = f"{shown}. They part at frame {numbers[at]:,}, where {cause}.{skipped}"
    return verdict(reason, Parting(numbers[at], filmed[at], played[step], line))


def _skipped(shown: list[int], numbers: list[int], settings: JudgingSettings) -> str:
    """A sentence on the longest stretches of the video that lie between two `shown` samples."""
    least = max(2, settings.skipped_share * len(numbers))
    gaps = [(one + 1, other - 1) for one, other in pairwise(shown) if other - one > least]
    longest = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_MOST_STRETCHES])
    named = ", ".join(f"{numbers[first]:,} to {numbers[last]:,}" for first, last in longest)
    more = f", and {len(gaps) - len(longest)} shorter stretches" * (len(gaps) > len(longest))
    return f" It skips the scenes of frames {named}{more}." if gaps else ""


def _watch(
    game: Game,
    replay: Callable[[Game], Iterator[TimeStep]],
    steps: int,
    see: Seeing,
    filmed: np.ndarray,
    settings: JudgingSettings,
) -> tuple[np.ndarray, bool, np.ndarray]:
    """Samples of the replay, whether it wins, and where the video has a score line."""
    samples, traffic = Samples(settings.samples[1]), Traffic(filmed.shape[1:], settings)
    starts, lives, every = [], [], max(settings.clock_steps, 1 + steps // settings.clock_trials)
    for step, time_step in enumerate(replay(game)):
        samples.add(step, picture := see(time_step.picture))
        lives.append(time_step.lives or 0)
        traffic.watch(picture, lives[-1])
        if step % every == every // 2 and game.has_snapshots and not time_step.over:
            starts.append(game.snapshot())
    (sampled_steps, sampled), won = samples.kept(), won_in(time_step.info)
    # A title screen, which the video lacks, would pass for a score line.
    played = sampled[_same_scenes(filmed[:1], sampled[:_TITLE_PICTURES], settings).argmax() :]
    if won is not None or not game.has_snapshots:
        return played, bool(won), np.zeros(filmed.shape[1:], bool)
    # A row that is cropped off never changes, and is blank or the game's own opening.
    is_own = (ink(filmed[:1], settings)[0] > 127) & (
        cv2.absdiff(filmed[0], played[0]) > settings.change
    )
    is_filmed = ((np.ptp(filmed, axis=0) > settings.change) | is_own).any(axis=1)
    earned = redrawn_within_lives(sampled_steps, sampled, lives, settings) & is_filmed[:, None]
    line = find_score_line(game, see, played, traffic, earned, starts, settings)
    return played, False, line & is_filmed[:, None]


def _same_scenes(filmed: np.ndarray, played: np.ndarray, settings: JudgingSettings) -> np.ndarray:
    size, (correlation, distance) = (settings.thumbnail,) * 2, settings.same_scene
    one, other = (
        np.array(
            [cv2.resize(p, size, interpolation=cv2.INTER_AREA).ravel() for p in pictures], float
        )
        for pictures in (filmed, played)
    )
    one, other = one - one.mean(1, keepdims=True), other - other.mean(1, keepdims=True)
    products, own, others = one @ other.T, np.vecdot(one, one)[:, None], np.vecdot(other, other)
    is_near = own + others - 2 * products < one.shape[1] * distance**2
    return is_near | (products > correlation * np.sqrt(own * others))


def _same_things(filmed: np.ndarray, played: np.ndarray, settings: JudgingSettings) -> np.ndarray:
    """For each pair of pictures, whether they are far more alike than the video's own are.

    Pixels that differ are counted, so that a dim player weighs as much as a bright enemy.
    """
    size = (settings.things_thumbnail,) * 2
    one, other = (
        np.array([cv2.resize(p, size, interpolation=cv2.INTER_AREA).ravel() for p in pictures], "h")
        for pictures in (filmed, played)
    )
    own, across = (
        np.array([(np.abs(each - picture) > settings.change).sum(axis=1) for picture in one])
        for each in (one, other)
    )
    return across <= settings.same_things * np.median(own)


def _same_scores(
    filmed: np.ndarray, played: np.ndarray, line: np.ndarray, settings: JudgingSettings
) -> tuple[np.ndarray, bool]:
    """For each pair of pictures, and whether the replay's last line is a new one with ink in it."""
    if not line.any():
        return np.ones((len(filmed), len(played)), bool), False
    theirs, ours = (written_in(pictures, line, settings) for pictures in (filmed, played))
    lines, line_of = np.unique(ours.view(f"V{ours.shape[1]}")[:, 0], return_inverse=True)
    apart = [
        cv2.absdiff(theirs, np.tile(np.frombuffer(each, np.uint8), (len(theirs), 1))).max(axis=1)
        for each in lines
    ]
    distances = np.array(apart).T[:, line_of]
    # Thin or dim digits differ less than blur may, and the run's own change shows by how much.
    change = (ours[-1].astype(int) - ours[0]).max()
    is_new = change > settings.least_ink
    alike = distances <= min(settings.ink, settings.ink_share * change if is_new else np.inf)
    if len(blur := distances.min(axis=1)[alike.any(axis=1)]):
        # An 8 and a 9 can differ by less than blur does, so the end gets only the blur it needs.
        alike[-1] &= distances[-1] <= np.quantile(blur, 0.75) + settings.ink_beyond_blur
    return alike, bool(is_new)


def _longest_match(alike: np.ndarray) -> list[tuple[int, int]]:
    """The most rows that can each have a like column, with the columns never going back."""
    best = np.zeros((len(alike) + 1, alike.shape[1]), np.int16)
    for row, own in enumerate(alike):
        best[row + 1] = np.maximum.accumulate(best[row] + own)
    pairs, column = [], alike.shape[1] - 1
    for row in reversed(range(len(alike))):
        if best[row + 1, column] > best[row, column]:
            column = np.flatnonzero(
                (best[row] + alike[row] == best[row + 1, column])[: column + 1]
            )[-1]
            pairs.append((row, int(column)))
    return pairs[::-1]


def _parting(pairs: list[tuple[int, int]], pictures: int, steps: int) -> tuple[int, int]:
    """The start of the longest stretch of the video that is not shown, and the replay's place."""
    marks = [(-1, -1), *pairs, (pictures, steps)]
    gaps = np.diff([row for row, _ in marks])
    if gaps.max() == 1:  # all was shown, and the replay went on to something else
        return pictures - 1, steps - 1
    row, column = marks[int(gaps.argmax())]
    return row + 1, min(column + 1, steps - 1)
