"""The candidates for each picture, and the moves that have yet to be tried from them."""

import heapq
import math
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from playalong.followers.render.exact.moves import Move, Moves, Ranked
from playalong.followers.render.exact.novelty import Novelty, Seen
from playalong.followers.render.footage import Picture
from playalong.followers.render.settings import RenderSettings
from playalong.followers.render.take import Trail
from playalong.games.emulator import Snapshot

_DEBT_BITS = 4.0  # for a debt of 1
_TIE_BREAK = 0.02  # debt for a bit: too little to outweigh any real difference


@dataclass(slots=True, eq=False)
class Node:
    """An emulator state that shows one picture."""

    parent: "Node | None"
    move: Move
    trail: Trail
    snapshot: Snapshot
    key: int
    shot: int
    look: np.ndarray
    held: int
    mismatch: float = 0.0
    debt: float = 0.0
    """Its own mismatch and its ancestors', decayed."""
    bits: float = 0.0
    """How unlikely its recent moves and gaps were."""
    lag: float = 0.0
    """Frames ahead of the camera's mean rate."""
    twin_bits: float = 0.0
    """Grows as it turns out to lead where other states do."""
    followed: bool = False
    """Whether the moves that worked before have been tried from it."""
    odd: bool = False
    """Whether the camera does not explain its gap."""
    at_start: bool = False
    """Whether nothing has been played since the first picture, which clips often hold."""
    state: bytes = b""
    """The emulator's key."""
    novelty: Novelty = Novelty.NEW
    aside: bool = True
    """Whether it is off the best path."""
    also_held: int = 0
    """A bit for each other action that has led here."""

    def standing(self) -> float:
        return self.debt + _TIE_BREAK * self.bits


@dataclass(slots=True, eq=False)
class Layer:
    """One picture's candidates."""

    picture: Picture
    tolerance: float
    nodes: dict[int, Node] = field(default_factory=dict)
    best: Node | None = None
    chosen: Node | None = None
    """On the way to the newest picture's best."""
    seen: Seen = field(default_factory=Seen)
    twins: int = 0
    mismatches: dict[int, float] = field(default_factory=dict)
    """By shot."""
    reached_from: dict[int, int] = field(default_factory=dict)
    """For each state ever offered, the first that led to it."""
    untried: list[tuple[float, int, Node, Ranked, int, float]] = field(default_factory=list)
    """A heap of (priority, order of arrival, node, its moves, the next one's index, extra bits)."""

    def bits_left(self) -> float:
        """How much less likely the next untried move is than the best state's first."""
        if not self.untried or self.best is None:
            return math.inf
        return self.untried[0][0] - _DEBT_BITS * self.best.debt - self.best.bits


class Tree:
    """A window of layers. Layer 0 holds the idle game's moments, and layer n picture n - 1."""

    def __init__(self, moves: Moves, settings: RenderSettings) -> None:
        self.layers: dict[int, Layer] = {}
        self.frontier = self.oldest = 0
        self.mended: int | None = None
        """The first picture that was passed unmatched, and has since been matched."""
        self._moves, self._settings = moves, settings
        self._order = count()

    def open(self, number: int, picture: Picture, tolerance: float) -> Layer:
        if not self.layers:
            self.oldest = number
        self.frontier = number
        self.layers[number] = Layer(picture, tolerance)
        if number - self.oldest > self._settings.window:
            del self.layers[self.oldest]
            self.oldest += 1
            for node in self.layers[self.oldest].nodes.values():
                node.parent = None
        return self.layers[number]

    def cut_back(self, number: int) -> None:
        for later in range(number + 1, self.frontier + 1):
            del self.layers[later]
        self.frontier, self.mended = number, None

    def has_room(self, layer: Layer, key: int, debt: float) -> bool:
        if layer.best is None:
            return True
        if key in layer.nodes:
            return debt < layer.nodes[key].debt - self._settings.margin / 4
        if len(layer.nodes) - layer.twins >= self._settings.width:
            return debt < layer.best.debt
        return debt <= layer.best.debt + self._settings.margin

    def admit(self, number: int, node: Node) -> None:
        layer = self.layers[number]
        if (outdone := layer.nodes.get(node.key)) and outdone.parent:
            layer.nodes[id(outdone)] = outdone  # its children keep it, so it must be cut loose too
        layer.nodes[node.key] = node
        if layer.best is None or node.standing() < layer.best.standing():
            layer.best = node
        self.queue(layer, node, self._moves.after(node.held))
        chosen, shown = layer.chosen, self._settings.shown_mismatch
        mends = chosen and node.mismatch <= shown < chosen.mismatch and 2 * node.debt < chosen.debt
        if mends and number < self.frontier:
            self.mended = min(number, self.mended or number)

    def choose(self, best: Node) -> None:
        """Make the path to the frontier's `best` the one that repairs start from."""
        node: Node | None = best
        for number in range(self.frontier, self.oldest - 1, -1):
            layer = self.layers[number]
            if node is None or layer.chosen is node:
                break
            if layer.chosen is not None:
                layer.chosen.aside = True
            layer.chosen, node.aside, node.twin_bits = node, False, 0.0
            self.queue(layer, node, self._moves.after(node.held))
            if node.parent is not None and number > self.oldest:
                edits = self._moves.like(node.parent.held, node.move)
                self.queue(self.layers[number - 1], node.parent, edits)
            node = node.parent

    def queue(
        self, layer: Layer, node: Node, ranked: Ranked, index: int = 0, extra: float = 0.0
    ) -> None:
        if index < len(ranked):
            priority = self._priority(node, ranked[index][0] + extra)
            heapq.heappush(layer.untried, (priority, next(self._order), node, ranked, index, extra))

    def take(self, layer: Layer) -> tuple[Node, tuple[float, Move] | None]:
        """The layer's likeliest untried move, with its bits; None if its node needs following."""
        while True:
            priority, _, node, ranked, index, extra = heapq.heappop(layer.untried)
            bits, move = ranked[index]
            if priority >= self._priority(node, bits + extra):  # else it has lost favour since
                self.queue(layer, node, ranked, index + node.followed, extra)
                return node, (bits + extra, move) if node.followed else None
            self.queue(layer, node, ranked, index, extra)

    def _priority(self, node: Node, bits: float) -> float:
        settings = self._settings
        aside = node.aside * settings.aside_bits
        if node.aside and node.novelty is not Novelty.NEW:
            aside += (
                settings.stale_bits if node.novelty is Novelty.STALE else settings.fleeting_bits
            )
        return _DEBT_BITS * node.debt + node.bits + node.twin_bits + aside + bits
