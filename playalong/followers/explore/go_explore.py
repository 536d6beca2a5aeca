"""Go-Explore (Ecoffet et al., 2021) for actions that follow a route.

The game's reward plays no part unless `by_score`. The longer the frontier holds, the more the
search departs from the video: it skips further, dies, waives a lasting change, and at last
goes back to try another way.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from playalong.core.workers import Pipe, worker_count, working
from playalong.followers.explore.archive import RouteArchive
from playalong.followers.explore.exploration import Exploration, Findings, Goal, Leeway
from playalong.followers.explore.settings import ExplorationSettings, SearchSettings
from playalong.followers.explore.steering import no_moves
from playalong.followers.follower import FollowTask
from playalong.games.adapter import Game
from playalong.games.archive import Cell, Trajectory
from playalong.games.maker import GameMaker
from playalong.rewards.base import Reward


class GoExplore:
    """`game` must replay the same way from the task's seed.

    `actions` is a run to begin from, and `cursors` its progress after each, if that is known.
    """

    def __init__(
        self,
        task: FollowTask,
        game: Game,
        settings: SearchSettings = SearchSettings(),
        actions: Sequence[int] = (),
        cursors: Sequence[int] | None = None,
        waived: Collection[int] = (),
    ) -> None:
        self.route, self.game, self.settings, self._seed = task.route, game, settings, task.seed
        self.steps = self.refits = 0
        self.stalled_steps = 0  # since the frontier last moved
        self.unseen_steps = 0  # of those, with the avatar not found
        self.retreats = 0  # since the best run last got further
        self._steps_since_best = 0  # which, unlike `stalled_steps`, giving way does not reset
        self._refitted_at = -settings.refit_gap
        self._left_the_tail = False
        self._waived = set(waived)
        self._lives_gates: set[int] = set()
        self._pardons: dict[int, int] = {}  # how often each change has been waived
        self._rng = np.random.default_rng([task.seed, len(actions)])
        self._exploration = Exploration(task.reward, game, settings.exploration)
        self._moves = no_moves(len(game.actions))
        self.archive = RouteArchive(self._rng, task.by_score, settings.archive)
        self._begin_from(actions, cursors)
        self.best, self.best_waived = self.archive.furthest(), frozenset(waived)
        reward = task.reward.without_video()
        self._work = partial(_serve, reward, task.game, settings.exploration, task.seed)
        self.workers = worker_count(task.workers, self._work, self.best.snapshot)

    @property
    def finished(self) -> bool:
        return self._left_the_tail or self.archive.frontier >= len(self.route)

    @property
    def run_so_far(self) -> tuple[list[int], list[int]]:
        """The best run's actions, and the cursor after each."""
        return self.best.run

    @property
    def obstacle(self) -> int | None:
        """The required change that the frontier is waiting for, if any."""
        ahead = self.archive.frontier + np.arange(self.route.rule.look_ahead)
        required = np.setdiff1d(self.route.course.change_checkpoints, list(self._waived))
        return next(iter(np.intersect1d(ahead, required).tolist()), None)

    @property
    def wants_refit(self) -> bool:
        settings, stalled = self.settings, self.stalled_steps
        steps, share = settings.lost_sight
        lost_sight = stalled > steps and self.unseen_steps > share * stalled
        is_late = stalled > settings.refit_before_retreat * settings.goes_back
        return (
            (lost_sight or (is_late and self.obstacle is None))
            and self.route.avatar is not None
            and self.archive.frontier >= self._refitted_at + settings.refit_gap
        )

    def refit(self) -> None:
        """Teach the detector the places near the frontier, by playing there."""
        avatar, frames, settings = self.route.avatar, self.route.frames, self.settings
        assert avatar is not None
        self.refits, self._refitted_at = self.refits + 1, self.archive.frontier
        cells = (self.archive.start(settings.spread[2]) for _ in range(settings.refit_starts))
        videos, starts = [] if frames is None else [frames], [cell.snapshot for cell in cells]
        seed = self._seed + self.refits
        self.steps += avatar.refit(videos, self.game.env, starts, settings.refit_steps, seed)
        self.stalled_steps = self.unseen_steps = 0
        self.game.reset(self._seed)  # that play reseeded it

    def why_it_stopped(self) -> tuple[str, str]:
        """A word for programs, and a sentence for people."""
        if self._left_the_tail:
            return "finished", "It followed the route, and dropped a tail that it could not reach."
        if self.finished:
            return "finished", "It followed the route to its end."
        if self._steps_since_best < self.settings.skips_further[-1]:
            return "budget", "Its budget ran out while it was still advancing."
        if self.unseen_steps > self.stalled_steps / 2:
            return "lost sight", "It stalled where the featurizer cannot find the avatar."
        if self.obstacle is not None:
            return "change", "It stalled at a lasting change that it could not make."
        lives = self.best.progress.lives
        return "dead end", (
            "It found no way to the next checkpoint"
            + ("" if lives is None else f", with {lives} lives left")
            + f", and went back {self.retreats} times to try another way."
        )

    def run(self, should_stop: Callable[[], bool]) -> None:
        """Search until told to stop, or the route ends."""
        with working(self.workers - 1, self._work) as pipes:
            while not (self.finished or should_stop()):
                self._round(pipes)
                self._give_way()

    def _round(self, pipes: list[Pipe]) -> None:
        # The longer the frontier holds, the likelier it is a dead end, so look further back.
        (least, per, most), (pause_per, most_pauses) = self.settings.spread, self.settings.pauses
        spread = min(most, least + self.stalled_steps / per)
        pause_share = min(most_pauses, self.stalled_steps / pause_per)
        chosen = [
            [self.archive.start(spread) for _ in range(self.settings.starts_per_goal)]
            for _ in range(self.workers)
        ]
        goals = [
            Goal(
                [replace(start, trajectory=None) for start in starts],
                self._leeway(),
                self._moves,
                pause_share,
                int(self._rng.integers(2**63)),
            )
            for starts in chosen
        ]
        for pipe, goal in zip(pipes, goals[1:], strict=True):
            pipe.send(goal)
        found = [self._exploration.run(goals[0]), *(pipe.receive() for pipe in pipes)]
        frontier = self.archive.frontier
        for starts, findings in zip(chosen, found, strict=True):
            self._absorb(starts, findings)
        if self.archive.frontier > frontier:
            self.stalled_steps = self.unseen_steps = 0

    def _absorb(self, starts: list[Cell], findings: Findings) -> None:
        self.steps += findings.steps
        self.stalled_steps += findings.steps
        self._steps_since_best += findings.steps
        self.unseen_steps += findings.unseen
        self._moves = self._moves + findings.moves
        for gate in findings.fatal.intersection(self.route.course.unproven.tolist()):
            # That display counts lives, and the video's deaths need not be copied.
            self._lives_gates.update(self._on_same_display(gate))
            self._waived.update(self._lives_gates)
        for number, tries in findings.tries.items():
            starts[number].tries += tries
        for number, cell in findings.cells:
            cell.trajectory = Trajectory(starts[number].trajectory, *cell.run)
            self.archive.add(cell)
            if self.archive.rank(cell) > self.archive.rank(self.best):
                if cell.progress.cursor > self.best.progress.cursor:
                    self.retreats = self._steps_since_best = 0
                self.best, self.best_waived = cell, frozenset(self._waived)

    def _leeway(self) -> Leeway:
        widenings = sum(self.stalled_steps > steps for steps in self.settings.skips_further)
        look_ahead = self.route.rule.look_ahead * 2**widenings
        return Leeway(
            look_ahead, frozenset(self._waived), self.stalled_steps > self.settings.may_die
        )

    def _give_way(self) -> None:
        if self.stalled_steps < self.settings.waives_again:
            return
        if (gate := self.obstacle) is not None:
            doubted = self._waived.intersection(self._on_same_display(gate))
            patience = self.settings.waives_again if doubted else self.settings.waives
            if self.stalled_steps > patience * 2 ** self._pardons.get(gate, 0):
                self._waived.add(gate)
                self._pardons[gate] = self._pardons.get(gate, 0) + 1
                self.stalled_steps = self.unseen_steps = 0
        elif self.archive.frontier + self.route.rule.look_ahead >= len(self.route):
            # A misplaced checkpoint is usually leapt, but the last few have none beyond them.
            self._left_the_tail = self.stalled_steps > self.settings.waives
        elif self.stalled_steps > self.settings.goes_back:
            self._retreat()

    def _on_same_display(self, gate: int) -> list[int]:
        width = self.route.featurizer.frame_format.width
        return self.route.course.unproven_on_same_display(gate, width)

    def _retreat(self) -> None:
        """Go back, twice as far each time, and require again the changes waived since."""
        (actions, cursors), first = self.run_so_far, self.settings.first_retreat
        depths = max(1, int(np.log2(1 + cursors[-1] / first)) + 1) if cursors else 1
        back_to = self.best.progress.cursor - first * 2 ** (self.retreats % depths)
        steps = int(np.searchsorted(np.maximum.accumulate([0, *cursors]), back_to))
        self._waived = {gate for gate in self.best_waived if gate < back_to} | self._lives_gates
        self._begin_from(actions[:steps], cursors[:steps])
        self.retreats += 1
        self.stalled_steps = self.unseen_steps = 0

    def _begin_from(self, actions: Sequence[int], cursors: Sequence[int] | None) -> None:
        self.archive.levels.clear()
        self._exploration.allow(Leeway(self.route.rule.look_ahead, frozenset(self._waived)))
        for cell in self._exploration.retrace(
            self._seed, actions, cursors, self.settings.retraced_steps
        ):
            self.archive.add(cell)
        self.steps += len(actions)


def _serve(
    reward: Reward, maker: GameMaker, settings: ExplorationSettings, seed: int, _: int, pipe: Pipe
) -> None:
    with maker(exact=True) as game:
        game.reset(seed)
        exploration = Exploration(reward, game, settings)
        while True:
            pipe.send(exploration.run(pipe.receive()))
