"""Taking training games' snapshots, and beginning episodes from them."""

from collections import defaultdict
from collections.abc import Sequence

from playalong.agents.start_states import Start, StartStates
from playalong.agents.vector_env import AgentObservations
from playalong.games.adapter import Game


class SnapshotEpisodes:
    """Some begin part of the way through a pause, if there is an `idle` choice.

    An agent that hurries meets each timed hazard in much the same phase, above all after a
    respawn, and never sees what a wait would have shown it.
    """

    def __init__(
        self,
        venv: AgentObservations,
        games: Sequence[Game],
        starts: StartStates,
        idle: int | None,
        patience: int,
    ) -> None:
        self._venv, self._games, self._starts, self._idle = venv, games, starts, idle
        self._tuning, self._patience = starts.settings, patience
        self._unproven: dict[int, list[Start]] = defaultdict(list)
        self._paused: list[Start] = []

    def remember(self, index: int) -> None:
        """Game `index` has just reached a checkpoint."""
        unproven = self._unproven[index]
        unproven.append(self._here(index))
        if len(unproven) > self._tuning.proof:
            self._starts.add(unproven.pop(0))

    def end(self, index: int) -> None:
        self._unproven[index].clear()

    def begin(self, index: int) -> Start | None:
        """Put game `index` at a start. None calls for the true start."""
        if self._paused:
            start: Start | None = self._paused.pop()
        elif (start := self._starts.choose()) and self._will_pause(self._tuning.pause_share):
            self._pause(index, start)
        if start is not None:
            self._restore(index, start)
        return start

    def go_on(self, index: int) -> None:
        """Game `index` has just lost a life, and will be played on."""
        if self._will_pause(self._tuning.recovery_pause_share):
            self._pause(index, start := self._here(index))
            self._restore(index, start)

    def _will_pause(self, share: float) -> bool:
        return self._idle is not None and self._starts.rng.random() < share

    def _pause(self, index: int, start: Start) -> None:
        """Stand still from `start`, and keep some of the moments that prove safe."""
        assert self._idle is not None
        tuning, venv, game = self._tuning, self._venv, self._games[index]
        first = self._starts.rng.integers(tuning.pause_every)
        wanted, kept = range(first, tuning.longest_pause, tuning.pause_every), {}
        self._restore(index, start)
        for step in range(tuning.longest_pause + tuning.pause_proof):
            time_step = game.step(game.actions[self._idle])
            venv.reward.step([index], [time_step.picture], [time_step.lives])
            progress, before = venv.reward.progress(index), venv.memories[index]
            if time_step.over or progress.life_lost:
                break
            venv.memories[index] = venv.observer.remember(
                progress.seen, self._idle, before, time_step.observation
            )
            if step in wanted:
                kept[step] = self._here(index).with_time_left(self._patience)
            if step - tuning.pause_proof in kept:
                self._paused.append(kept[step - tuning.pause_proof])

    def _here(self, index: int) -> Start:
        snapshot, memory = self._games[index].snapshot(), self._venv.memories[index]
        return Start(snapshot, self._venv.reward.clone_state(index), memory)

    def _restore(self, index: int, start: Start) -> None:
        self._games[index].restore(start.snapshot, same_chance=False)
        self._venv.reward.restore_state(index, start.progress)
        self._venv.memories[index] = start.memory
