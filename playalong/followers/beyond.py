"""Going on from where a video ends: Go-Explore by novelty and by the game's own score."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from playalong.core.budget import Budget
from playalong.core.progress import Bar
from playalong.core.settings import Settings
from playalong.core.workers import Pipe, worker_count, working
from playalong.games.adapter import Game, TimeStep
from playalong.games.archive import Archive, Cell, Trajectory
from playalong.games.maker import GameMaker
from playalong.games.probing import idle_action
from playalong.perception.rooms import RoomCatalogue
from playalong.routes.detections import Detector
from playalong.routes.progress import Progress
from playalong.routes.route import Route


@dataclass(frozen=True)
class BeyondSettings(Settings):
    rounds: int = 8
    """After each, every worker takes up the best run of any."""
    cell_pixels: int = 6
    """About an avatar's width."""
    room_share: float = 0.08
    """Fraction of a thumbnail that may differ within one room. With less, enemies make new
    rooms."""
    try_steps: int = 40
    release: float = 0.15
    """The chance, each step, that a held action ends."""
    pauses: float = 0.3
    """The share of tries that begin by waiting, for up to `longest_pause` steps."""
    longest_pause: int = 32
    doomed_steps: int = 5
    """Before a death, when it is often too late."""
    small_room: float = 40
    """Cells. One in a room with so many is tried twice as often as in a large one."""
    level_weight: float = 0.35
    """All of one score's cells are chosen this often, relative to the next higher score's. Lower
    scores matter because a key can be wasted."""
    life_weight: float = 2
    """How much likelier a cell with one more life is to be chosen."""
    most_cells: int = 20_000
    """With their snapshots. Those of the lowest scores go first."""
    settling_steps: int = 12
    """Played after the last points, so that the route shows them."""


class ScoredRun(NamedTuple):
    score: float
    lives: int
    actions: list[int]

    @property
    def rank(self) -> tuple[float, ...]:
        return self.score, self.lives, -len(self.actions)


def _rank(cell: Cell) -> tuple[float, ...]:
    return cell.score, cell.lives, -cell.steps


class _Explorer:
    """A cell is a score, a room, and the avatar's place if it has one. No try loses a life."""

    def __init__(
        self,
        route: Route,
        game: Game,
        seed: int,
        is_finer: bool,
        stream: Sequence[int],
        settings: BeyondSettings,
    ) -> None:
        self._is_finer, self._actions_a_step = is_finer, game.frameskip if is_finer else 1
        self._game, self._seed, self._settings = game, seed, settings
        self._detector, self._idle = Detector(route), idle_action(game)
        self._rooms = RoomCatalogue(route.settings.rooms, settings.room_share)
        self._rng = np.random.default_rng([seed, *stream])
        self._archive = Archive[float](self._rng, settings.life_weight)

    def search(self, run: Sequence[int], budget: Budget) -> tuple[ScoredRun, int]:
        """The best run, which may branch off `run` anywhere, and the steps taken."""
        progress = Progress(lives=self._game.reset(self._seed).lives)
        start = Cell(self._game.snapshot(), progress)
        if self._archive.get(0.0, ()) is None:
            self._archive.put(0.0, start)
        steps, tuned = self._play(start, run, may_die=True), self._settings
        while not budget.is_spent(steps):
            holds = self._rng.geometric(tuned.release, tuned.try_steps)
            actions = self._rng.choice(self._game.actions, len(holds)).repeat(holds)
            pause = self._rng.integers(tuned.longest_pause) * (self._rng.random() < tuned.pauses)
            tried = [self._idle] * pause + actions[: len(holds)].tolist()
            steps += self._play(self._choose(), np.repeat(tried, self._actions_a_step).tolist())
        best = max(self._archive.levels[self._archive.frontier].values(), key=_rank)
        return ScoredRun(best.score, best.lives, best.run[0]), steps

    def _choose(self) -> Cell:
        archive, tuned = self._archive, self._settings
        while len(archive.levels) > 1 and len(archive) > tuned.most_cells:
            del archive.levels[min(archive.levels)]
        cell = archive.choose(1 / (1 - tuned.level_weight), self._favour)
        cell.tries += 1
        return cell

    def _favour(self, cells: list[Cell]) -> np.ndarray:
        """A room of which little is known may have a hazard at its door, and takes more tries."""
        rooms = np.array([cell.key[0] if cell.key else 0 for cell in cells])
        return (1 + self._settings.small_room / np.bincount(rooms)[rooms]) ** 2

    def _play(self, start: Cell, actions: Sequence[int], may_die: bool = False) -> int:
        self._game.restore(start.snapshot)
        progress, score, trajectory = start.progress.copy(), start.score, start.trajectory
        found: dict[tuple[float, tuple[int, ...]], Cell] = {}
        linked, step, each = 0, 0, self._actions_a_step
        for step, last in enumerate(range(each, len(actions) + 1, each), 1):
            own = actions[last - each : last]
            time_step = self._game.step_frames(own) if self._is_finer else self._game.step(own[0])
            score, steps = score + time_step.reward, start.steps + step
            progress.begin_step(time_step.lives)
            is_won = time_step.over and time_step.reward > 0
            if (progress.life_lost or time_step.over) and not is_won:
                safe = steps - self._settings.doomed_steps
                found = {key: cell for key, cell in found.items() if cell.steps < safe}
                start.tries += not may_die and step <= self._settings.doomed_steps
                if time_step.over or not may_die:
                    break
            key = self._key(progress, time_step)
            known = found.get((score, key)) or self._archive.get(score, key)
            if known is None or (score, progress.lives or 0, -steps) > _rank(known):
                trajectory, linked = Trajectory(trajectory, actions[linked:last], ()), last
                cell = Cell(self._game.snapshot(), progress.copy(), trajectory, steps, score, key)
                cell.tries = known.tries // 2 if known else 0
                found[score, key] = cell
            if time_step.over:
                found.get((score, key), start).tries = _NEVER_AGAIN
                break
        for cell in found.values():
            self._archive.put(cell.score, cell)
        return step

    def _key(self, progress: Progress, time_step: TimeStep) -> tuple[int, ...]:
        self._detector.read([progress], [time_step.picture])
        self._detector.follow_avatar(progress)
        _, grey, x, y, _ = progress.seen
        room = self._rooms.number_of(grey)
        side = self._settings.cell_pixels
        return (room,) if math.isnan(x) else (room, int(x // side), int(y // side))


_NEVER_AGAIN = 10**6  # tries, for a cell in which the game is over


def _serve(
    route: Route,
    maker: GameMaker,
    seed: int,
    is_finer: bool,
    first_round: int,
    settings: BeyondSettings,
    number: int,
    pipe: Pipe,
) -> None:
    with maker(exact=True) as game:
        explorer = _Explorer(route, game, seed, is_finer, (number, first_round), settings)
        while True:
            run, minutes, steps = pipe.receive()
            pipe.send(explorer.search(run, Budget(minutes, steps)))


@dataclass(frozen=True)
class Explored:
    """How far exploring has got. A run saves it after each round, so that it can be resumed."""

    actions: list[int] = field(default_factory=list)
    """The highest-scoring run so far."""
    score: float = 0.0
    rounds: int = 0
    steps: int = 0
    minutes: float = 0.0
    is_finer: bool = False
    """Whether there is an action for each emulator frame, as the demonstration has."""


def go_beyond(
    route: Route,
    maker: GameMaker,
    begun: Explored,
    seed: int,
    budget: Budget,
    workers: int | None,
    save: Callable[[Explored], None],
    settings: BeyondSettings = BeyondSettings(),
) -> Explored:
    """Search on from the run in `begun`, which replays from `seed`, for the rounds left."""
    route, explored = replace(route, frames=None, branches=()), begun
    count, first = worker_count(workers, maker, route), begun.rounds
    serve = partial(_serve, route, maker, seed, begun.is_finer, first, settings)
    with maker(exact=True) as game, working(count - 1, serve) as pipes:
        # With the round in its seed, a resumed search does not repeat the tries that it has made.
        explorer = _Explorer(route, game, seed, begun.is_finer, (0, first), settings)
        for left in (bar := Bar(range(settings.rounds - first, 0, -1), "Exploring", unit="round")):
            minutes = (rest := budget.rest().minutes) and rest / left
            steps = budget.steps and max(1, (budget.steps - explored.steps) // (left * count))
            for pipe in pipes:
                pipe.send((explored.actions, minutes, steps))
            results = [explorer.search(explored.actions, Budget(minutes, steps))]
            results += [pipe.receive() for pipe in pipes]
            best = max((found for found, _ in results), key=lambda found: found.rank)
            spent = explored.steps + sum(steps for _, steps in results), budget.seconds_spent / 60
            explored = Explored(
                best.actions, best.score, explored.rounds + 1, *spent, begun.is_finer
            )
            save(explored)
            bar.set_postfix_str(f"game score {best.score:,.10g}")
    return explored
