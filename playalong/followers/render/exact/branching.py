"""Growing the tree: playing a move from a candidate, and keeping what looks like the clip."""

from dataclasses import replace

import numpy as np

from playalong.followers.render.exact.cached_emulator import CachedEmulator
from playalong.followers.render.exact.moves import Move, Moves
from playalong.followers.render.exact.novelty import Fleeting, Novelty
from playalong.followers.render.exact.tree import Layer, Node, Tree
from playalong.followers.render.optics.camera import Camera
from playalong.followers.render.optics.lens import mismatch
from playalong.followers.render.settings import RenderSettings
from playalong.followers.render.take import Trail

_BITS_DECAY = 0.7  # an unlikely move is soon forgiven if it keeps matching
_ODD_BITS = 4.0
_LINGER_BITS = 0.3
_DRIFT_BITS = 0.1  # for each frame that random gaps have strayed from their mean
_LAG_DECAY = 0.95  # lets the lag find a resampled clip's phase
_CENTRING_PICTURES = 30  # by which it has
_MOST_ROUNDING = 0.55  # steps


class Branching:
    def __init__(
        self,
        tree: Tree,
        camera: Camera,
        moves: Moves,
        cached: CachedEmulator,
        settings: RenderSettings,
    ) -> None:
        self.changes = self.odd_gaps = 0
        """Counts over the frames matched so far, which the decoder keeps up to date."""
        self._tree, self._camera, self._moves = tree, camera, moves
        self._cached, self._settings = cached, settings
        self._fleeting = Fleeting(len(cached.emulator.state_key()))
        self._merged = False  # whether the last move led to a known state

    def mismatch(self, layer: Layer, shot: int, look: np.ndarray) -> float:
        if shot not in layer.mismatches:
            difference = self._cached.lens.difference(look, layer.picture.look)
            layer.mismatches[shot] = mismatch(difference, layer.tolerance)
        return layer.mismatches[shot]

    def try_next(self, number: int) -> None:
        """Try the likeliest move left in a layer, and see where it leads."""
        node, untried = self._tree.take(self._tree.layers[number])
        if untried is None:
            self.follow(number, node)
            return
        bits, move = untried
        child = self._play(number, node, move, bits)
        if child and self._is_promising(number + 1, child):
            self.follow(number + 1, child)

    def follow(self, number: int, node: Node | None) -> None:
        """Repeat the moves that worked before, as far as they lead somewhere new."""
        while node is not None and number < self._tree.frontier:
            node.followed = True
            chosen = self._tree.layers[number + 1].chosen
            hold, child = Move(node.held, 0, node.held), None
            if chosen is None and self._has_held_fire(node):
                hold = Move(self._moves.released[node.held], 0, self._moves.released[node.held])
            # A hold was only the first guess, so an edit may as well last through it.
            if chosen is None or (chosen.parent and chosen.move.action == chosen.parent.held):
                child = self._play(number, node, hold, 0.0)
            if child is None and chosen is not None:
                child = self._play(number, node, chosen.move, 0.0)
                if child is None and not self._merged and node.aside:
                    # Its difference matters, so the old move may have been making up for it.
                    edits = self._moves.like(node.held, chosen.move)
                    self._tree.queue(self._tree.layers[number], node, edits)
            number += 1
            node = child if child and self._is_promising(number, child) else None

    def _has_held_fire(self, node: Node) -> bool:
        """Letting go is then the safer guess: a press is one edit away, and a fresh one two."""
        frames, trail = self._settings.fire_frames, node.trail
        if self._moves.released[node.held] == node.held:
            return False
        while frames > 0 and trail.before and not trail.played.strip(bytes([node.held])):
            frames, trail = frames - max(1, len(trail.played)), trail.before
        return frames <= 0

    def _is_promising(self, number: int, node: Node) -> bool:
        return node.novelty is Novelty.NEW or node is self._tree.layers[number].best

    def _play(self, number: int, node: Node, move: Move, bits: float) -> Node | None:
        """Offer the move, at each gap, for the next picture. Returns the best new candidate."""
        cached, layer, gaps = self._cached, self._tree.layers[number + 1], self._camera.gaps
        found, self._merged = [], False
        repeats = 0 in gaps or node.at_start or layer.picture.doubtful
        if number and (repeats or move.odd):
            found.append(self._offer(number, node, move, bits, 0, odd=not repeats))
        cached.begin(node.snapshot, node.key, self._camera.pooling)
        gap = still = 0
        while gap < max(still + gaps[-1], 2 * gaps[-1] * move.odd):
            cached.step(move.first if gap < move.offset else move.action)
            gap += 1
            is_step = gap - still in gaps
            waits = is_step and move.waits and cached.shot() == node.shot
            if gap in gaps or (is_step and not waits) or move.odd:
                odd = not is_step and gap not in gaps
                found.append(self._offer(number, node, move, bits, gap, odd))
            if self._moves.waits and number and gap == gaps[-1] and cached.shot() == node.shot:
                self._linger(number, node)
            if waits and gap < self._settings.longest_wait:
                still = gap
        return min(filter(None, found), key=Node.standing, default=None)

    def _linger(self, number: int, node: Node) -> None:
        """A step that changed nothing on show may have been merged into the same picture."""
        cached, layer = self._cached, self._tree.layers[number]
        if cached.key in layer.nodes or not self._tree.has_room(layer, cached.key, node.debt):
            return
        state, played = cached.state_key(), node.trail.played + bytes(cached.played)
        later = replace(
            node, snapshot=cached.snapshot(), key=cached.key, state=state, held=played[-1]
        )
        later.trail, later.bits = Trail(node.trail.before, played), node.bits + _LINGER_BITS
        later.followed, later.aside, later.also_held, later.at_start = False, True, 0, False
        later.novelty = layer.seen.add(state, self._fleeting)
        self._tree.admit(number, later)

    def _offer(
        self, number: int, parent: Node, move: Move, bits: float, gap: int, odd: bool
    ) -> Node | None:
        cached, settings, layer = self._cached, self._settings, self._tree.layers[number + 1]
        key, shot = (cached.key, cached.shot()) if gap else (parent.key, parent.shot)
        if gap and layer.reached_from.setdefault(key, parent.key) != parent.key:
            parent.twin_bits = min(parent.twin_bits + settings.twin_bits, settings.most_twin_bits)
        chosen = layer.chosen
        if gap and chosen and chosen.parent and chosen.trail.played == cached.played:
            self._fleeting.learn(parent.state, chosen.parent.state, key == chosen.key)
        miss = layer.mismatches.get(shot)
        if miss is None:
            miss = self.mismatch(layer, shot, cached.look() if gap else parent.look)
        lag, timing_bits, slip = self._timing(parent.lag, gap)
        debt = settings.debt_decay * parent.debt + miss
        debt += max(odd, slip) * (miss + settings.odd_gap_debt / (1 + self.odd_gaps))
        held = cached.played[-1] if gap else parent.held
        if not self._tree.has_room(layer, key, debt):
            known = layer.nodes.get(key)
            self._merged |= known is not None
            if known and held != known.held and not known.also_held >> held & 1:
                known.also_held |= 1 << held
                late = self._moves.after(held, late_only=True)
                self._tree.queue(layer, known, late, 0, settings.aside_bits)
            return None
        state = cached.state_key() if gap else parent.state
        novelty = layer.seen.add(state, self._fleeting)
        if novelty is Novelty.TWIN:
            if layer.twins >= settings.most_twins and layer.best and debt >= layer.best.debt:
                return None
            layer.twins += 1
        child = Node(
            parent,
            move,
            Trail(parent.trail, bytes(cached.played) if gap else b""),
            cached.snapshot() if gap else parent.snapshot,
            key,
            shot,
            cached.look() if gap else parent.look,
            held,
            mismatch=miss,
            debt=debt,
            bits=_BITS_DECAY * parent.bits + (1 - _BITS_DECAY) * bits + timing_bits,
            lag=_LAG_DECAY * lag,
            odd=odd or slip == 1,
            at_start=parent.at_start and not gap,
            state=state,
            novelty=novelty,
        )
        self._tree.admit(number + 1, child)
        return child

    def _timing(self, lag: float, gap: int) -> tuple[float, float, float]:
        """After `gap`: the lag, its bits, and from 0 to 1 how surely it breaks an even pace."""
        camera = self._camera
        if gap not in camera.gaps:
            return 0.0, _ODD_BITS, 0.0
        lag += gap - camera.rate
        if camera.random:
            return lag, _DRIFT_BITS * abs(lag), 0.0
        steps = abs(lag) / max(1, camera.gaps[-1] - camera.gaps[0])
        # Rounding to a step is out by half a step at most, once the lag has found its centre.
        is_centred = self.changes > _CENTRING_PICTURES
        return lag, 2 * steps, is_centred * min(1.0, max(0.0, 2 * (steps - _MOST_ROUNDING)))
