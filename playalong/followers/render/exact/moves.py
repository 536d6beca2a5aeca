"""What may be played between two pictures, likeliest first."""

import math
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from playalong.followers.render.optics.camera import Camera
from playalong.games.emulator import DIRECTIONS

_UNSEEN = 2.0  # counts given to what has not happened yet
_FURTHER_BUTTON = 0.7  # how much less likely each makes an action
_ODD_GAP_BITS = 8.0
_WAIT_BITS = 4.0
_TWO_CHANGES_BITS = 6.0
_BUTTON_BITS = 1.3
_PASSING_BITS = 1.5
_UNUSED_BITS = 7.0  # for a button that the player has not used, once another has been
_MOST_EDIT_BITS = 6.0
_MOST_DELAY_BITS = 5.5
_REFRESH = 32  # pictures


class Move(NamedTuple):
    """`first` for `offset` frames, then `action`."""

    first: int
    offset: int
    action: int
    odd: bool = False
    """Also try gaps that the camera does not have."""
    waits: bool = False
    """Go on for as long as the screen stays the same."""


Ranked = list[tuple[float, Move]]  # with bits


@cache
def _two_changes(actions: int, frames: int) -> Ranked:
    """Every move that changes the action twice. They are rare, and there are very many."""
    bits = _TWO_CHANGES_BITS + 2 * math.log2(actions)
    pairs = list(permutations(range(actions), 2))
    return [(bits, Move(one, offset, other)) for offset in range(1, frames) for one, other in pairs]


class Moves:
    """Learns the player's habits, and how late in a gap actions change: sticky actions do."""

    def __init__(self, camera: Camera, buttons: list[frozenset[str]], waits: bool) -> None:
        self.waits = waits
        self.are_fine = False
        """Whether an edit may add a second change between two pictures, as a person's hand does
        when it lets go of one button just before it presses the next."""
        action_count = len(buttons)
        self._buttons = buttons
        self._unseen = _UNSEEN * _FURTHER_BUTTON ** np.array([len(keys) - 1 for keys in buttons])
        self.released = [
            buttons.index(keys & DIRECTIONS) if keys & DIRECTIONS in buttons else 0
            for keys in buttons
        ]
        """For each action, the same without fire."""
        self._edits: dict[tuple[int, Move], Ranked] = {}
        self._actions = range(action_count)
        self._offsets = range(max(camera.gaps))
        self._follows = np.zeros((action_count, action_count))
        self._delays = 4.0 ** -np.array(self._offsets) * 4
        self._seen, self._used = 0, frozenset[str]()
        self._unused_bits = [0.0] * action_count
        self._ranked: dict[tuple[int, bool], Ranked] = {}

    def learn(self, held: int, move: Move) -> None:
        self._follows[held, move.action] += 1
        if move.action != held:
            self._delays[move.offset] += 1
        self._seen += 1
        if is_new := bool(self._buttons[move.action] - DIRECTIONS - self._used):
            self._used |= self._buttons[move.action] - DIRECTIONS
            unused = (keys - DIRECTIONS - self._used for keys in self._buttons)
            self._unused_bits = [_UNUSED_BITS * bool(keys) for keys in unused]
        if is_new or self._seen % _REFRESH == 0:
            self._ranked, self._edits = {}, {}

    def after(self, held: int, late_only: bool = False) -> Ranked:
        """Moves that follow `held`; with `late_only`, just those that depend on it."""
        if (held, late_only) not in self._ranked:
            self._ranked[held, late_only] = self._rank(held, late_only)
        return self._ranked[held, late_only]

    def like(self, held: int, move: Move) -> Ranked:
        """Small edits of a move that matched, which are the likeliest to match as well."""
        if (held, move) not in self._edits:
            delay, pressed = self._delay_bits(), self._buttons[move.action]
            edits = [
                (
                    _BUTTON_BITS * len(pressed ^ self._buttons[action])
                    + self._unused_bits[action]
                    + (offset != move.offset) * float(delay[offset] + 0.5),
                    Move(held if offset else action, offset, action, move.odd, move.waits),
                )
                for action in self._actions
                for offset in (self._offsets if action != held else [0])
            ]
            edits += [
                (
                    _BUTTON_BITS * len(pressed ^ self._buttons[action])
                    + self._unused_bits[action]
                    + float(delay[offset] + _PASSING_BITS),
                    Move(move.action, offset, action, move.odd, move.waits),
                )
                for action in self._actions
                for offset in self._offsets[1:]
                if self.are_fine and move.action not in (held, action)
            ]
            self._edits[held, move] = sorted(e for e in edits if e[0] <= _MOST_EDIT_BITS)
        return self._edits[held, move]

    def _delay_bits(self) -> np.ndarray:
        return np.minimum(-np.log2(self._delays / self._delays.sum()), _MOST_DELAY_BITS)

    def _rank(self, held: int, late_only: bool) -> Ranked:
        holds = self._follows.trace()
        changes = self._follows.sum(axis=0) - self._follows.diagonal() + self._unseen
        odds = self._follows[held] + len(changes) * changes / changes.sum()
        odds[held] = 0
        change = -np.log2((odds + 1e-9) / (odds.sum() + 1e-9) * changes.sum())
        change += math.log2(changes.sum() + holds) + np.array(self._unused_bits)
        delay = self._delay_bits()
        ranked = [
            (
                float(change[action] + delay[offset]),
                Move(held if offset else action, offset, action),
            )
            for action in self._actions
            for offset in self._offsets[late_only:]
            if action != held
        ]
        if late_only:
            return sorted(ranked)
        ranked.append((0.0, Move(held, 0, held)))
        plain = [(bits, move) for bits, move in ranked if not move.offset]
        ranked += [(bits + _ODD_GAP_BITS, move._replace(odd=True)) for bits, move in plain]
        if self.waits:
            ranked += [(bits + _WAIT_BITS, move._replace(waits=True)) for bits, move in plain]
        return sorted(ranked) + _two_changes(len(self._actions), len(self._offsets))
