"""Comparing states across layouts, where each reset puts an object or a goal somewhere else.

An anchor is a dimension that differs between resets, and that random play seldom moves. A dimension
follows an anchor if it ends up wherever that anchor began, as a hand's x follows a drawer's. It is
then measured from the anchor, so that a video serves layouts that it does not show.
"""

from collections.abc import Sequence

import numpy as np

from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.games.adapter import Game
from playalong.games.states import flat_state

_VARIES, _STAYS = 0.1, 0.2  # shares of a dimension's spread in the drawings, and between resets
_FOLLOWS = 0.6  # a follower's ends, measured from its anchor, vary at most this share as much
_MEETS = 0.5  # with few videos: its distance from the anchor, in that anchor's spread
_MEETS_UNSEEN = 2.5  # times as far, if the picture does not show the anchor
_ENOUGH_VIDEOS = 3
_LAST_SHARE = 0.2
_MOVED = 3  # reading errors. A dimension that changes by less in a video may not have moved.
_FAR = 0.6  # of its variation in the drawings. A passing hand shifts a marker's reading by less.
_UNMOVED = 0.1  # of that change: random play moves an object less


class Layouts:
    def __init__(self, reader: StateFeaturizer, videos: list[np.ndarray]) -> None:
        between_resets, shown = reader.statistic("reset_spread"), reader.shown
        stays = reader.statistic("play_drift") < _STAYS * between_resets
        self.anchors = np.flatnonzero(stays & (between_resets > _VARIES * reader.spread))
        self._usual = reader.statistic("play_mean")
        self._follows = np.zeros((len(shown), len(shown)))
        firsts = np.array([video[0] for video in videos])
        ends = np.array([video[int((1 - _LAST_SHARE) * len(video)) :].mean(0) for video in videos])
        for dimension in np.flatnonzero(shown).tolist() if self.vary else ():
            misfits = self._misfits(reader, dimension, firsts, ends[:, dimension])
            if misfits.min() < 1:
                self._follows[self.anchors[misfits.argmin()], dimension] = 1
        # A small marker is read less exactly than the hand that goes to it. So each video is
        # placed by its end, and only their mean by the anchors, or at an anchor that is not shown.
        usual_end = ends.mean(axis=0) - self.offset(firsts).mean(axis=0)
        usual_end = np.where(~shown @ self._follows, self._usual @ self._follows, usual_end)
        offsets = (ends - usual_end) * self._follows.any(axis=0)
        offsets = np.where(self._follows.any(axis=1), firsts - self._usual, offsets)
        self.videos = [video - offset for video, offset in zip(videos, offsets, strict=True)]
        """Each as it would be in the usual layout."""

    def _misfits(
        self, reader: StateFeaturizer, dimension: int, firsts: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        """For each anchor, a number that is below 1 if this dimension's `ends` follow it."""
        spreads, is_shown = (
            reader.statistic("reset_spread")[self.anchors],
            reader.shown[self.anchors],
        )
        apart = ends[:, None] - firsts[:, self.anchors]
        meeting = np.abs(apart.mean(axis=0)) / (_MEETS * spreads)
        if len(ends) < _ENOUGH_VIDEOS:
            return np.where(is_shown, meeting * (self.anchors != dimension), np.inf)
        # An anchor keeps its place unless the videos clearly take it somewhere else, and less
        # proof is needed of a dimension that ends, on average, at its anchor.
        share = 1 / _FOLLOWS if dimension in self.anchors else _FOLLOWS ** (meeting > 1)
        misfits = apart.std(axis=0) / (share * ends.std() + 1e-9)
        # One camera cannot place a floating marker. Ends that lie as it does are taken to be at it,
        # unless an anchor that is shown explains them.
        is_alike = (meeting < _MEETS_UNSEEN) & (ends.std() > _MEETS * spreads)
        unseen = np.where(
            is_alike & (misfits[is_shown] >= 1).all(), meeting / _MEETS_UNSEEN, np.inf
        )
        return np.where(is_shown, misfits, unseen)

    @property
    def vary(self) -> bool:
        return bool(len(self.anchors))

    def offset(self, first_states: np.ndarray) -> np.ndarray:
        """What to subtract from the states of episodes that began so."""
        return (first_states - self._usual) @ self._follows


class Resets:
    """The first observations that some seeds give."""

    def __init__(self, game: Game, seeds: Sequence[int]) -> None:
        self._seeds = np.array(seeds)
        self._firsts = np.array(
            [flat_state(game.reset(seed, draw=False).observation).copy() for seed in seeds]
        )

    def nearest(self, state: np.ndarray, weights: np.ndarray) -> list[int]:
        """The seeds, from the one whose reset is nearest to `state`."""
        distances = np.linalg.norm((self._firsts - state) * weights, axis=1)
        return self._seeds[distances.argsort(kind="stable")].tolist()


def moved_objects(reader: StateFeaturizer, videos: list[np.ndarray]) -> np.ndarray:
    """Which dimensions the videos clearly move, and random play seldom does."""
    moved = np.median([np.abs(video[-1] - video[0]) for video in videos], axis=0)
    least = np.maximum(_MOVED * reader.statistic("error"), _FAR * reader.statistic("variation"))
    is_moved = reader.shown & (moved > least)
    return is_moved & (reader.statistic("play_drift") < _UNMOVED * moved)
