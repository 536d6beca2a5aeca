"""Finding the avatar by playing."""

import numpy as np
import pytest
from hall import RIGHT, STAY, Hall

import playalong as pa
from playalong.core.frames import FrameFormat
from playalong.datasets.registration.register import DrawnVideo
from playalong.featurizers.avatar.play import OwnPlay, Sighting
from playalong.games.adapter import Game

OPENING_STEPS = 20


class HallWithAnOpening(Hall):
    def step(self, action):
        return super().step(action if self.state.time >= OPENING_STEPS else STAY)


def sightings(count, side, brightness):
    room = np.full((8, 8, 3), brightness, np.uint8)
    return [Sighting(room, room, (0, 0, side, side), np.ones((side, side), bool))] * count


def test_a_room_that_is_seen_enough_has_its_own_usual_size():
    usual, on_a_map = sightings(300, 8, 20), sightings(100, 2, 60)
    accidents = sightings(5, 2, 20) + sightings(5, 8, 60) + sightings(20, 14, 100)
    play = OwnPlay(FrameFormat(8, 8), sightings=usual + on_a_map + accidents)
    assert list(map(id, play.clean_sightings())) == list(map(id, usual + on_a_map))


def test_a_runs_snapshots_get_past_an_opening_that_ignores_the_controls():
    hall, frames, states = HallWithAnOpening(), [], []
    (game := Game(hall)).reset()
    for _ in range(OPENING_STEPS + 12):
        frames.append(game.step(RIGHT).picture)
        states.append(game.snapshot())

    def method(snapshots):
        video = DrawnVideo("hall", lambda: iter(frames), np.arange(len(frames)), {}, snapshots)
        return pa.Route.from_video(video, env=hall, effort=0.1).featurizer.method

    with pytest.warns(UserWarning, match="found no small avatar"):
        assert method(None) == "scenery"
    assert method(lambda: states) == "control"
