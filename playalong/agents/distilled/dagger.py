"""Distillation by DAgger (Ross et al. 2011): the teacher labels where either of the two goes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch.nn import functional

from playalong.agents.agent import Agent
from playalong.agents.distilled.stacks import DEPTH, SIDE, Stacks
from playalong.agents.distilled.student import Network, Student
from playalong.core.budget import Budget
from playalong.core.progress import PERCENTAGE, Bar
from playalong.core.settings import Settings
from playalong.core.workers import Pipe, working
from playalong.featurizers.training.devices import seeded
from playalong.featurizers.training.encoders import mixed_precision
from playalong.featurizers.training.loop import flatten_optimizer, restore_optimizer
from playalong.games.maker import GameMaker


@dataclass(frozen=True)
class DistilSettings(Settings):
    games: int = 16
    """For each process that plays."""
    round_steps: int = 48
    """Steps that each game plays between two updates of the workers' weights."""
    batch_size: int = 128
    reuse: float = 3
    """Examples trained on for each step played: about as long as the playing takes."""
    learning_rate: float = 1e-3
    remembered: int = 100_000
    """Steps, at 7 kB each."""
    students_share: float = 0.7
    """Fraction of turns that the student plays from half way on. The teacher's turns get it past
    what it cannot yet do."""
    turn_steps: int = 40
    patience: int = 120
    """Steps without a checkpoint, after which the teacher knows no better."""
    sharpness: float = 2
    """Multiplies the logits at the end, since a student is less sure than it should be."""


class _Lessons(NamedTuple):
    """One game's steps after another's."""

    pictures: np.ndarray
    ages: np.ndarray  # how many of the pictures before each belong to its stack
    labels: np.ndarray
    is_labelled: np.ndarray


class _Classroom:
    def __init__(
        self, teacher: Agent, maker: GameMaker, seed: int, settings: DistilSettings
    ) -> None:
        self._teacher, self._settings, self._stacks = teacher, settings, Stacks()
        self._rng, self._games = (
            np.random.default_rng(seed),
            [maker() for _ in range(settings.games)],
        )
        self._ages, self._students = np.zeros((2, settings.games), int)
        for slot in range(settings.games):
            self._begin(slot)

    def _begin(self, slot: int) -> None:
        time_step = self._games[slot].reset(int(self._rng.integers(2**31)))
        self._teacher.begin(slot, time_step)
        self._stacks.begin(slot, time_step)
        self._ages[slot] = 0

    def play(self, student: Student, share: float) -> _Lessons:
        slots, tuned, teacher = list(range(len(self._games))), self._settings, self._teacher
        earlier, rows = self._stacks.observe(slots)[:, :-1], []
        for _ in range(tuned.round_steps):
            stacks, (choices, labels) = self._stacks.observe(slots), teacher.advise(slots)
            rows.append((stacks[:, -1], np.minimum(self._ages, DEPTH - 1), labels))
            changing = self._rng.random(len(slots)) < 1 / tuned.turn_steps
            self._students[changing] = self._rng.random(changing.sum()) < share
            if len(own := np.flatnonzero(self._students).tolist()):
                for slot, choice in zip(own, self._choose(student, stacks[own]), strict=True):
                    choices[slot] = choice
            time_steps = [teacher.take(*pair) for pair in zip(choices, self._games, strict=True)]
            teacher.episodes.step(slots, choices, time_steps)
            self._stacks.step(slots, choices, time_steps)
            self._ages += 1
            for slot, time_step in enumerate(time_steps):
                waited = teacher.episodes.progress(slot).steps_since_checkpoint
                if time_step.over or (waited > tuned.patience and teacher.interface.state is None):
                    self._begin(slot)
        pictures, ages, labels = (np.stack(part, 1) for part in zip(*rows, strict=True))
        before = [(0, 0), (DEPTH - 1, 0)]
        parts = (
            np.concatenate([earlier, pictures], 1),
            np.pad(ages, before),
            np.pad(labels, [*before, (0, 0)]),
            np.pad(np.ones_like(ages, bool), before),
        )
        return _Lessons(*(part.reshape(-1, *part.shape[2:]) for part in parts))

    def _choose(self, student: Student, stacks: np.ndarray) -> list[Any]:
        with torch.inference_mode(), mixed_precision(student.mix.device):
            pictures = torch.from_numpy(stacks).permute(0, 2, 3, 1).to(student.mix.device)
            outputs = student.eval()(pictures).cpu().numpy()
        space = self._teacher.policy.action_space
        if isinstance(space, gym.spaces.Box):
            return outputs.clip(space.low, space.high).tolist()
        return (outputs + self._rng.gumbel(size=outputs.shape)).argmax(1).tolist()

    def close(self) -> None:
        for game in self._games:
            game.close()


class _Memory:
    """A ring of lessons. A picture is kept once, and stacks are put together when drawn."""

    def __init__(self, size: int, outputs: int) -> None:
        labels, pictures = (
            np.zeros((size, outputs), np.float32),
            np.zeros((size, SIDE, SIDE), np.uint8),
        )
        self._all = _Lessons(pictures, np.zeros(size, int), labels, np.zeros(size, bool))
        self._size, self._next = size, 0

    def add(self, lessons: _Lessons) -> None:
        places = (self._next + np.arange(len(lessons.ages))) % self._size
        for kept, new in zip(self._all, lessons, strict=True):
            kept[places] = new
        self._next = places[-1] + 1
        self._all.is_labelled[(self._next + np.arange(DEPTH)) % self._size] = False
        self._usable = np.flatnonzero(self._all.is_labelled)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        rows = rng.choice(self._usable, count)
        back = np.minimum(np.arange(DEPTH)[::-1], self._all.ages[rows, None])
        stacks = torch.from_numpy(self._all.pictures[rows[:, None] - back])
        return stacks.permute(0, 2, 3, 1).contiguous(), torch.from_numpy(self._all.labels[rows])


def _serve(
    teacher: Callable[[], Agent],
    maker: GameMaker,
    seed: int,
    settings: DistilSettings,
    number: int,
    pipe: Pipe,
) -> None:
    agent = teacher()
    torch.manual_seed(seed + number)
    room, student = (
        _Classroom(agent, maker, seed + number, settings),
        Student(agent.policy.action_space),
    )
    while True:
        weights, share = pipe.receive()
        student.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()})
        pipe.send(room.play(student, share))


class Teaching:
    """A student and how far it has got. It is all that an interrupted distillation needs."""

    def __init__(self, make: Callable[[], Network], device: torch.device, seed: int) -> None:
        with seeded(device, seed):
            self.student = make().to(device)
        self.optimizer = torch.optim.Adam(self.student.parameters(), fused=True)
        self.device, self.steps = device, 0

    def tensors(self) -> dict[str, torch.Tensor]:
        parts = {
            "student": self.student.state_dict(),
            "optimizer": flatten_optimizer(self.optimizer),
        }
        return {
            f"{part}/{name}": tensor.cpu().contiguous().clone()
            for part, own in parts.items()
            for name, tensor in own.items()
        }

    def resume(self, tensors: dict[str, torch.Tensor], steps: int) -> None:
        student, optimizer = (
            {key.removeprefix(part): each for key, each in tensors.items() if key.startswith(part)}
            for part in ("student/", "optimizer/")
        )
        self.student.load_state_dict(student)
        restore_optimizer(self.optimizer, optimizer)
        self.steps = steps


def teach(
    teacher: Callable[[], Agent],
    maker: GameMaker,
    teaching: Teaching,
    budget: Budget,
    seed: int,
    workers: int,
    after_round: Callable[[], bool],
    settings: DistilSettings = DistilSettings(),
) -> None:
    """Train `teaching`'s student, while other workers play. `after_round` says whether to stop."""
    student, optimizer, device = teaching.student, teaching.optimizer, teaching.device
    assert isinstance(student, Student)
    seed = (seed + teaching.steps) % 2**31  # so that a resumed job plays other games
    agent, rng, rounds = teacher(), np.random.default_rng(seed), 0
    space = agent.policy.action_space
    loss_of: Any = (
        functional.mse_loss if isinstance(space, gym.spaces.Box) else functional.cross_entropy
    )
    serve = partial(_serve, teacher, maker, seed, settings)
    with (
        seeded(device, seed),
        working(workers - 1, serve) as pipes,
        Bar(desc="Distilling", total=100, bar_format=PERCENTAGE) as bar,
    ):
        memory = _Memory(settings.remembered, gym.spaces.flatdim(space))
        room = None if pipes else _Classroom(agent, maker, seed, settings)
        round_steps = settings.games * settings.round_steps * max(1, len(pipes))
        # Its own batches are all that one process can train on, however many others play.
        updates = round(
            settings.reuse * settings.games * settings.round_steps / settings.batch_size
        )
        while rounds < 2 or not (budget.is_spent(teaching.steps) or after_round()):
            spent = budget.share_spent(teaching.steps)
            share = settings.students_share * min(1.0, 2 * spent)
            for pipe in pipes:
                pipe.send(
                    ({n: each.cpu().numpy() for n, each in student.state_dict().items()}, share)
                )
            optimizer.param_groups[0]["lr"] = settings.learning_rate * min(1.0, 2.02 - 2 * spent)
            for _ in range(updates if rounds else 0):
                stacks, labels = memory.draw(settings.batch_size, rng)
                with mixed_precision(device):
                    loss = loss_of(student.train()(stacks.to(device)), labels.to(device))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            for lessons in (
                [room.play(student, share)] if room else [pipe.receive() for pipe in pipes]
            ):
                memory.add(lessons)
            bar.n, rounds = 100 * spent, rounds + 1
            teaching.steps += round_steps
            bar.set_postfix_str(
                f"{teaching.steps:,} steps" + (f", loss {loss.item():.3f}" if rounds > 1 else "")
            )
        if room:
            room.close()
