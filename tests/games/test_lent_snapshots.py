import threading

import gymnasium as gym
import pytest
from corridor import RIGHT, Corridor, draw

from playalong.games.adapter import Game
from playalong.games.maker import GameMaker
from playalong.games.probing import has_momentum


class Engine:
    """Cannot be copied, as a physics engine's world cannot."""

    def __init__(self):
        self.lock, self.cell = threading.Lock(), 0


class Hidden(Corridor):
    def __init__(self):
        super().__init__(pictures=False, render_mode="rgb_array")
        self.engine = Engine()

    cell = property(
        lambda self: self.engine.cell, lambda self, to: setattr(self.engine, "cell", to)
    )


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1"])
def test_a_stock_env_is_lent_snapshots_that_keep_its_time_limit_and_chance(name):
    maker = GameMaker(name)
    game = maker()
    game.reset(5, draw=False)
    snapshot, runs = game.snapshot(), []
    for _ in range(2):
        game.restore(snapshot)
        runs.append([str(game.step(step % 2, draw=False).observation) for step in range(6)])
    assert runs[0] == runs[1] and len(set(runs[0])) > 1
    assert game.member("_elapsed_steps") == 6
    assert maker.description == {"id": name, "arguments": dict(gym.spec(name).kwargs)}


def test_state_that_a_copy_misses_is_restored_by_replay():
    maker = GameMaker(Hidden)
    assert not maker().has_snapshots
    game = maker.with_snapshots()()
    game.reset(0)
    game.step(RIGHT)
    snapshot = game.snapshot()
    game.step(RIGHT)
    game.restore(snapshot)
    assert game.step(RIGHT).observation == 2


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", "zelda"])
def test_momentum_is_found_in_games_of_physics(name):
    assert has_momentum(GameMaker(name)()) == (name != "zelda")


def test_a_snapshot_from_before_the_first_step_suits_gymnasiums_own_checker():
    game = Game(gym.make("playalong/Zelda-v0"))
    game.reset(0)
    snapshot, pictures = game.snapshot(), []
    for _ in range(2):
        game.restore(snapshot)
        pictures.append([game.step(3).picture.tobytes() for _ in range(3)])
    assert pictures[0] == pictures[1]


class Painter:
    def __init__(self, place):
        self.place = place


class Painted(Corridor):
    """Its renderer holds the state that it was made with, and cannot be copied."""

    def __init__(self):
        super().__init__(pictures=False, render_mode="rgb_array")
        self.place = [0]
        self.painter = Painter(self.place)
        self.painter.lock = threading.Lock()

    cell = property(lambda self: self.place[0], lambda self, to: self.place.__setitem__(0, to))

    def render(self):
        return draw(self.painter.place[0])


def test_copies_that_would_freeze_the_picture_are_not_lent():
    assert not GameMaker(Painted)().has_snapshots
