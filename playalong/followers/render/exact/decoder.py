"""Sequential decoding: go on while the pictures match, and search backwards when they do not.

Most actions look alike now and differ later, so a beam fills with copies. Here the first move
that matches is taken, and the others are left untried until some later picture fails. Each is
then followed, with the moves already found, until it mismatches, merges into a known state, or
gets past the failure.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from playalong.followers.render.exact.branching import Branching
from playalong.followers.render.exact.cached_emulator import CachedEmulator, shot_key
from playalong.followers.render.exact.moves import Move, Moves
from playalong.followers.render.exact.schedule import Schedule
from playalong.followers.render.exact.tree import Layer, Node, Tree
from playalong.followers.render.footage import Footage
from playalong.followers.render.opening import Instant
from playalong.followers.render.optics.camera import Camera, pooled
from playalong.followers.render.optics.noise import Noise
from playalong.followers.render.settings import RenderSettings
from playalong.followers.render.take import Trail

_BOOKKEEPING = 0.3  # effort for a move that needed no emulation
_CREDIT_DECAY = 0.98  # so a lasting difference still gets a little effort at each picture
_CLEARLY_BETTER = 0.97  # of the debt


@dataclass(frozen=True)
class Tally:
    """Counts over the clip's frames that the decoder has passed."""

    passed: int = 0
    shown: int = 0
    changes: int = 0
    """Those shown that differ from the one before, and that the camera explains."""
    odd_gaps: int = 0
    trouble: int = 0
    """The last ones in a row that are not shown."""
    residual: float = 0.0
    """Squared differences, noise included."""


class Decoder:
    """Call `start_from` or `resume_from`, and then `work` until `ended`."""

    def __init__(
        self, camera: Camera, footage: Footage, cached: CachedEmulator, settings: RenderSettings
    ) -> None:
        self.camera = camera
        self.noise = Noise(cached.lens, settings)
        self.tally = Tally()
        self.ended = False
        self.effort = 0.0
        self.learns_colours = False
        """Off while decoders share a lens."""
        self._footage, self._cached, self._settings = footage, cached, settings
        self.moves = Moves(camera, cached.emulator.buttons, footage.loses_time)
        self._tree = Tree(self.moves, settings)
        self._branching = Branching(self._tree, camera, self.moves, cached, settings)
        self._schedule = Schedule(self._tree, camera.rate, 0, settings)
        self._tallies: dict[int, Tally] = {}  # as each layer was opened
        self._credit = 0.0  # effort that the present debt has already had
        self._starts: list[Node] = []
        self._spent_on_starts = 0.0

    def start_from(self, opening: list[Instant]) -> None:
        """The first picture shows one of these, or is one move from it."""
        first, tree, starts = self._footage.get(0), self._tree, []
        assert first is not None
        tree.open(0, first, self.noise.tolerance)
        self._open_layer()
        layer = tree.layers[1]
        for time, moment in enumerate(opening):
            earlier, views = moment.before or moment, []
            for pooling in (self.camera.pooling, "none"):  # wrappers do not pool a reset's picture
                shot = shot_key(pooling, earlier.screen_key, moment.screen_key)
                look = self._cached.developed(shot)
                if look is None:
                    look = self._cached.develop(
                        shot, pooled(pooling, earlier.screen, moment.screen)
                    )
                views.append((self._branching.mismatch(layer, shot, look), shot, look))
            miss, shot, look = min(views, key=lambda view: view[0])
            trail, held = Trail(None, moment.played), moment.held
            hold = Move(held, 0, held)
            node = Node(None, hold, trail, moment.snapshot, moment.key, shot, look, held)
            node.state = moment.state_key
            starts.append((miss, time, node))
        # Whatever moves by itself will have moved on by the end of a move.
        gap = round(self.camera.rate)
        later = [min(miss, starts[min(time + gap, len(starts) - 1)][0]) for miss, time, _ in starts]
        ranks = np.argsort(later, kind="stable").argsort().tolist()
        for rank, (miss, time, node) in enumerate(sorted(starts)):
            node.bits = math.log2(1 + rank)
            if tree.has_room(layer, node.key, miss):
                shown = replace(node, parent=node, trail=Trail(node.trail, b""), at_start=True)
                shown.mismatch = shown.debt = miss
                tree.admit(1, shown)
            node.followed, node.bits = True, math.log2(1 + ranks[time])
            tree.admit(0, node)
        self._starts = list(layer.nodes.values())[::-1]

    def resume_from(self, parts: list[bytes], moment: Instant) -> None:
        """Go on after `parts`, as `played` gave them, which lead to `moment`."""
        trail, number = Trail(None, b""), len(parts)
        for part in parts:
            trail = Trail(trail, part)
        picture, held = self._footage.get(number - 1), moment.held
        assert picture is not None
        move = Move(held, 0, held)
        node = Node(None, move, trail, moment.snapshot, moment.key, 0, picture.look, held)
        node.state = moment.state_key
        self._tree.open(number, picture, self.noise.tolerance)
        self._tree.admit(number, node)
        self._tree.choose(node)
        self.tally = Tally(passed=number, shown=number)
        self.ended = not self._open_layer()

    @property
    def is_complete(self) -> bool:
        tally = self.tally
        return self.ended and tally.shown >= self._settings.reproduced_share * tally.passed

    def played(self) -> list[bytes]:
        """For each picture passed, the frames played since the one before."""
        node = self._tree.layers[self.tally.passed].chosen
        if node is None or not self.tally.passed:
            return []
        idle, first, *rest = node.trail.unwound()
        return [idle + first, *rest]

    def is_over_at(self, pictures: int) -> bool:
        """Whether the best run's game is over once it has passed so many."""
        layer = self._tree.layers.get(pictures)
        if layer is None or layer.chosen is None:
            return False
        self._cached.emulator.restore(layer.chosen.snapshot)
        return self._cached.emulator.game_over()

    def work(self) -> None:
        """Try one more move, or go on to the next picture."""
        if self._tree.mended is not None:
            self._tree.cut_back(self._tree.mended)
            self.tally, self._credit = self._tallies[self._tree.frontier], 0.0
            self._begin_repair()
        best = self._tree.layers[self._tree.frontier].best
        if not (best and self._is_satisfied(best)) and self._try_a_move():
            return
        if best:
            self._advance(best)
        else:
            self.ended = True

    def _patience(self, debt: float) -> float:
        settings = self._settings
        most = settings.first_patience * settings.patience_growth**self.tally.trouble
        return min(settings.patience * debt * debt, most, settings.most_patience)

    def _is_satisfied(self, best: Node) -> bool:
        own = min(self._patience(best.mismatch), 2 * self._settings.patience)
        return self._schedule.total >= max(own, self._patience(best.debt) - self._credit)

    def _try_a_move(self) -> bool:
        """False if none is left."""
        tree, settings, schedule = self._tree, self._settings, self._schedule
        newest, before, number = tree.layers[tree.frontier], self._cached.steps, None
        if newest.best and (
            not newest.chosen or newest.best.debt < _CLEARLY_BETTER * newest.chosen.debt
        ):
            tree.choose(newest.best)
            schedule.reconsider_soon()
        while self._starts and (tree.oldest > 1 or self._starts[-1].followed):
            self._starts.pop()
        for_starts = settings.start_share * (schedule.total - settings.patience)
        chosen = tree.layers[tree.frontier - 1].chosen
        if chosen and not chosen.followed:
            self._branching.follow(tree.frontier - 1, chosen)
        elif self._starts and tree.frontier > 1 and self._spent_on_starts < for_starts:
            self._branching.follow(1, self._starts.pop())
            self._spent_on_starts += self._cached.steps - before
        elif (number := schedule.next_layer()) is not None:
            self._branching.try_next(number)
        else:
            return False
        effort = self._cached.steps - before + _BOOKKEEPING
        self.effort += effort
        schedule.charge(number, effort)
        return True

    def _advance(self, best: Node) -> None:
        settings, tree, tally = self._settings, self._tree, self.tally
        layer, spent = tree.layers[tree.frontier], self._credit + self._schedule.total
        self._credit = min(_CREDIT_DECAY * spent, self._patience(best.debt))
        tree.choose(best)
        difference = self._cached.lens.difference(best.look, layer.picture.look)
        shown = best.mismatch <= settings.shown_mismatch
        self.tally = Tally(
            tree.frontier,
            tally.shown + shown,
            tally.changes + (shown and _changes(best) and not best.odd),
            tally.odd_gaps + (shown and best.odd),
            0 if shown else tally.trouble + 1,
            tally.residual + cv2.norm(difference, cv2.NORM_L2SQR),
        )
        self.noise.add(difference)
        # The newest moves are only first guesses, so habits are learned from older ones.
        settled = tree.layers.get(
            tree.frontier - math.ceil(settings.near_frames / self.camera.rate)
        )
        if settled and (node := settled.chosen) and node.parent and _changes(node):
            self.moves.learn(node.parent.held, node.move)
        if shown and self.learns_colours and tree.frontier % settings.palette_pictures == 0:
            self._learn_colours(best, layer)
        self.ended = self.tally.trouble >= settings.lost_pictures or not self._open_layer()

    def _learn_colours(self, best: Node, layer: Layer) -> None:
        cached = self._cached
        if cached.lens.palette and best.parent and best.trail.played:
            cached.begin(best.parent.snapshot, best.parent.key, self.camera.pooling)
            for action in best.trail.played:
                cached.step(action)
            cached.lens.learn(layer.picture.cut_out, cached.screen())

    def _open_layer(self) -> bool:
        tree = self._tree
        picture = self._footage.get(tree.frontier)
        if picture is None:
            return False
        tree.open(tree.frontier + 1, picture, self.noise.tolerance)
        self._tallies[tree.frontier] = self.tally
        self._tallies.pop(tree.oldest - 1, None)
        self._begin_repair()
        return True

    def _begin_repair(self) -> None:
        self._schedule = Schedule(self._tree, self.camera.rate, self.tally.trouble, self._settings)
        self._spent_on_starts = 0.0
        self._branching.changes, self._branching.odd_gaps = self.tally.changes, self.tally.odd_gaps


def _changes(node: Node) -> bool:
    return node.parent is not None and node.shot != node.parent.shot
