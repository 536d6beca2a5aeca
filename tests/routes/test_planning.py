"""Checkpoints and progress, on drawn videos whose avatar positions are known."""

from dataclasses import replace

import numpy as np
import pytest
from corridor import draw
from hypothesis import given
from hypothesis import strategies as st

from playalong import ControlFeaturizer, PixelFeaturizer, Route, Rule
from playalong.featurizers.avatar.tracking import likeliest_path
from playalong.perception.rooms import find_crossings, find_jumps
from playalong.perception.settings import RoomSettings
from playalong.routes.matching import Matcher
from playalong.routes.planning import Avatar, plan_checkpoints
from playalong.routes.progress import Detection, Progress

SIZE = np.array([5.0, 10.0])
START, KEY, CORNER, DOOR = (40, 30), (10, 80), (70, 80), (76, 30)
RULE = Rule(centre=False)
embed = ControlFeaturizer().embed_positions


def plan_course(*arguments):
    return plan_checkpoints(*arguments).course


def advance(course, rule, progress, embedding, grey, lives=None, reach=np.inf):
    """A reward's step, from an embedding."""
    progress.life_lost = lives is not None and lives < (progress.lives or 0)
    progress.lives, progress.earned, progress.died_off_route = lives, False, False
    progress.seen = Detection(embedding, grey, *3 * [np.nan])
    Matcher(course, rule, reach=reach).advance(progress)
    return rule.bonus * progress.earned


class Film:
    """Draws a run. The key vanishes at a touch; a laser blinks; a hat goes with each life."""

    def __init__(self, speed=1.5, key_room=0, start=START):
        self.speed, self.key_room, self.room, self.has_key = speed, key_room, 0, False
        self.frames, self.positions, self.lives = [], [], [3]
        self.show(start)

    def show(self, position, lives=None):
        frame = np.zeros((105, 80, 1), np.uint8)
        frame[[np.s_[90:], np.s_[:20]][self.room]] = 120
        if self.room == self.key_room and np.linalg.norm(np.subtract(position, KEY)) < 3:
            self.has_key = True
        if self.room == self.key_room and not self.has_key:
            frame[76:84, 8:12] = 220
        frame[50:70, 58] = 200 * (len(self.frames) // 9 % 2)
        self.lives.append(lives or self.lives[-1])
        frame[2:5, : 5 * self.lives[-1]] = 250
        x, y = np.round(position).astype(int)
        frame[y - 5 : y + 5, x - 2 : x + 3] = 90
        self.frames.append(frame)
        self.positions.append(position)
        return self

    def walk(self, *targets):
        for target in targets:
            here = np.array(self.positions[-1], float)
            steps = int(np.ceil(np.linalg.norm(target - here) / self.speed))
            for position in np.linspace(here, target, steps + 1)[1:]:
                self.show(position)
        return self

    def wait(self, frames):
        for _ in range(frames):
            self.show(self.positions[-1])
        return self

    def die(self):
        return self.show(self.positions[-1], self.lives[-1] - 1).wait(8).show(START)

    def leave(self):
        self.walk(DOOR).room = 1
        return self.show((4, 30))

    def course(self, rule=RULE, idle_view=None):
        positions = np.array(self.positions, float)
        avatar = Avatar(positions, SIZE, np.array(START))
        opening = embed(avatar.start[None])[0]
        frames = np.array(self.frames)
        return plan_course(embed(positions), rule, frames, avatar, opening, idle_view)

    def follow(self, course, rule=RULE):
        progress, self.paid, self.off_route_deaths = Progress(), 0, 0
        steps = zip(
            embed(np.array(self.positions, float)), self.frames, self.lives[1:], strict=True
        )
        for embedding, frame, lives in steps:
            self.paid += advance(course, rule, progress, embedding, frame[..., 0], lives)
            self.off_route_deaths += progress.died_off_route
        return progress.reached


def fetch(film, as_far_as=KEY):
    return film.walk(CORNER, as_far_as, CORNER, START)


@pytest.mark.parametrize("speed", [0.5, 1.5, 8])
def test_the_key_is_the_only_lasting_change_and_cannot_be_skipped(speed):
    course = fetch(Film(speed)).course()
    (gate,) = course.gates
    assert np.linalg.norm(course.positions[gate] - KEY) < 8
    assert fetch(Film()).follow(course) == len(course)
    assert fetch(Film(), (17, 80)).follow(course) <= gate


@pytest.mark.parametrize("goes_by_itself", [False, True])
def test_a_key_taken_in_the_first_moves_is_a_lasting_change(goes_by_itself):
    film = Film(speed=6, start=(22, 80)).wait(1).walk(KEY, (10, 30), DOOR)
    course = film.course(idle_view=film.frames[-goes_by_itself][..., 0])
    assert len(course.gates) == (not goes_by_itself)


def test_without_landmarks_the_key_can_be_skipped():
    rule = Rule(centre=False, landmarks=False)
    course = fetch(Film()).course(rule)
    assert fetch(Film(), (14, 80)).follow(course, rule) == len(course)


def test_lasting_changes_work_in_a_later_room():
    def run(as_far_as):
        return fetch(Film(key_room=1).leave().walk(START), as_far_as)

    course = run(KEY).course()
    (gate,) = course.gates
    assert gate > course.first_room
    assert run(KEY).follow(course) == len(course) and run((17, 80)).follow(course) <= gate


def test_the_same_place_in_the_wrong_room_does_not_pay():
    course = Film().leave().walk(START).course()
    assert Film().walk(DOOR).show((4, 30)).walk(START).follow(course) == course.first_room


def test_pauses_dawdling_and_a_failed_attempt_are_left_out():
    clean = fetch(Film()).course()
    messy = Film().wait(50).walk((20, 30), START, (62, 66)).die().walk(CORNER).wait(80)
    course = messy.walk(KEY, CORNER, START).course()
    assert abs(len(course) - len(clean)) <= 2 and not course.respawns.any()
    assert fetch(Film()).follow(course) == len(course)


def test_a_dimmed_pause_screen_is_not_another_room():
    film = Film().walk(CORNER).wait(20)
    film.frames[-20:] = [frame // 4 for frame in film.frames[-20:]]
    course = film.walk(KEY, CORNER, START).course()
    assert course.first_room == len(course) == fetch(Film()).follow(course)


def test_a_death_after_the_key_is_part_of_the_route():
    def run():
        return Film().walk(CORNER, KEY, (35, 80)).die().walk(DOOR)

    course, player = run().course(), run()
    assert course.respawns.sum() == 1 and len(course.gates) == 1
    assert player.follow(course) == len(course) and player.off_route_deaths == 0


def test_dying_with_the_key_rejoins_the_way_back_unpaid():
    course = fetch(Film()).walk(DOOR).course()
    player = Film().walk(CORNER, KEY, (20, 80)).die().walk(DOOR)
    assert player.follow(course) == len(course) > player.paid + 10


def test_dying_is_no_shortcut_past_the_key():
    course = Film().walk(CORNER, KEY, (35, 80)).die().walk(DOOR).course()
    once, twice = Film().walk(CORNER).die(), Film().walk(CORNER).die().walk(CORNER).die().walk(DOOR)
    assert twice.follow(course) == once.follow(course) < min(course.gates)
    assert (twice.paid, twice.off_route_deaths) == (once.paid, 2)


def test_a_retry_rejoins_at_the_start_even_if_the_video_begins_after_it():
    course = fetch(Film(start=(46, 38))).course()
    # The throes wander a little, close to a checkpoint, before the respawn.
    player = Film().walk(CORNER, (50, 80)).show((50, 80), lives=2).walk((43, 80)).show(START)
    progress = Progress()
    for position, frame, lives in zip(
        player.positions, player.frames, player.lives[1:], strict=True
    ):
        advance(course, RULE, progress, embed(np.array([position], float))[0], frame[..., 0], lives)
    assert progress.cursor < 2 < progress.reached


def test_the_end_of_an_earlier_game_in_the_same_room_is_dropped():
    course = fetch(Film(start=(20, 55)).walk((35, 55)).wait(3).show(START)).course()
    assert fetch(Film()).follow(course) == len(course)


def test_the_papers_rule_is_as_stated():
    rule, rng = Rule.paper(), np.random.default_rng(0)
    embeddings = rng.normal(5, 1, (100, 256)).astype(np.float32)
    course = plan_course(embeddings, rule)
    assert course.frame_numbers.tolist() == [16, 32, 48, 64, 80, 96]
    centred = embeddings[16] - embeddings.mean(axis=0)
    assert np.allclose(course.embeddings[0], centred / np.linalg.norm(centred), atol=1e-5)
    progress, blank = Progress(), np.zeros((1, 1))
    paid = [advance(course, rule, progress, course.embeddings[n], blank) for n in (2, 1, 0, 3, 3)]
    assert (paid, progress.reached) == ([0, 0.5, 0, 0.5, 0], 4)


@given(st.lists(st.tuples(st.integers(6, 74), st.integers(26, 84)), min_size=1, max_size=4))
def test_any_walk_earns_its_own_route_in_order(targets):
    film = Film(speed=3).walk(CORNER, *targets)
    course = film.course()
    assert (np.diff(course.frame_numbers) > 0).all()
    assert film.follow(course) == len(course) >= film.paid


def test_tracking_outvotes_a_brief_distraction_but_follows_a_real_jump():
    avatar = np.array([(x, 10) for x in range(10)] + [(60, 60)] * 10, float)
    places = np.stack([avatar, np.full((20, 2), 35.0)], axis=1)
    scores = np.tile([3.0, -4.0], (20, 1))
    scores[4] = (1, 5)
    assert np.array_equal(likeliest_path(places, scores, 10), avatar)


@pytest.mark.parametrize("bad", [{"threshold": 1.5}, {"look_ahead": 0}, {"bonus": float("nan")}])
def test_a_senseless_rule_is_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Rule(**bad)


def test_a_score_line_gives_an_unproven_change_but_a_clock_and_the_lives_do_not():
    film = Film().walk(CORNER, KEY).die().walk(CORNER, DOOR)
    frames, scored_at = np.array(film.frames), 20
    frames[scored_at:, 8:11, 70:74] = 200
    for number, frame in enumerate(frames):
        frame[13:16, 40:42] = 31 * (number // 4 % 9)
    positions = np.array(film.positions, float)
    course = plan_course(embed(positions), RULE, frames, Avatar(positions, SIZE))
    assert course.frame_numbers[course.unproven].tolist() == [scored_at]


@pytest.mark.parametrize(("is_drawn", "delay"), [(True, -2), (True, 0), (True, 2), (False, -2)])
def test_a_drawn_score_that_comes_before_a_change_is_no_echo_of_it(is_drawn, delay):
    film = fetch(Film())
    course, frames = film.course(), np.array(film.frames)
    (taken_at,) = course.frame_numbers[list(course.gates)].tolist()
    frames[taken_at + delay :, 8:11, 70:74] = 200
    positions = np.array(film.positions, float)
    arguments = embed(positions), RULE, frames, Avatar(positions, SIZE)
    course = plan_checkpoints(*arguments, is_drawn=is_drawn).course
    scored_at = [taken_at + delay] * (is_drawn and delay < 0)
    assert course.frame_numbers[course.unproven].tolist() == scored_at
    assert course.frame_numbers[list(course.gates)].tolist() == [taken_at]


def test_walking_back_across_a_room_does_not_pass_for_entering_its_twin():
    film = Film(start=(6, 30)).walk(DOOR).show((4, 30)).walk(DOOR)
    positions, frames = np.array(film.positions, float), np.array(film.frames)
    course = plan_course(embed(positions), RULE, frames, Avatar(positions, SIZE))
    door = course.first_room
    assert door < len(course)
    for leapt in (False, True):
        progress = Progress(door, door, position=course.positions[door], leapt=leapt)
        assert advance(course, RULE, progress, course.embeddings[door], frames[0, ..., 0]) == leapt


@pytest.mark.parametrize("in_score_line", [False, True])
def test_a_key_counts_only_from_nearby_and_a_score_from_anywhere(in_score_line):
    film = fetch(Film())
    course = film.course()
    (gate,) = course.gates
    if in_score_line:  # that is, far from where the video's avatar is
        course.positions[gate] = DOOR
    for position, is_near in ((KEY, True), (CORNER, False)):
        progress = Progress(gate, gate, position=np.array(position, float))
        nothing, grey = np.zeros_like(course.origin), film.frames[-1][..., 0]
        assert advance(course, RULE, progress, nothing, grey, reach=15) == (
            is_near or in_score_line
        )


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=12))
def test_a_stretch_stays_in_its_room_and_between_its_gates(checkpoints):
    visits, is_gate = map(np.array, zip(*checkpoints, strict=True))
    gates = np.flatnonzero(is_gate)
    changes = dict.fromkeys(("checkpoints", "pixels", "before", "after"), gates)
    course = plan_course(np.eye(len(visits) + 1), RULE)
    course = replace(course, visits=visits, **{f"change_{k}": v for k, v in changes.items()})
    for cursor, (start, stop) in enumerate(course.stretches):
        room = np.flatnonzero(visits == visits[max(cursor - 1, 0)])
        assert start == max([room[0], *gates[gates < cursor]])
        assert stop == min([room[-1] + 1, *gates[gates >= cursor]])


def test_a_fall_and_a_respawn_above_it_is_not_a_new_room():
    film = Film(speed=8).walk((70, 30), (40, 30), (40, 84)).wait(1).show(START).walk(DOOR)
    positions = np.array(film.positions, float)
    course = plan_course(embed(positions), RULE, np.array(film.frames), Avatar(positions, SIZE))
    assert len(course.rooms) == 1


@given(st.floats(20, 70))
def test_the_videos_last_frame_always_matches_the_last_checkpoint(end):
    embeddings = embed(np.column_stack([np.linspace(5, end, 60), np.full(60, 30)]))
    assert plan_course(embeddings, RULE).embeddings[-1] @ embeddings[-1] >= RULE.threshold


def test_one_death_in_the_video_excuses_one_lost_life():
    course = Film().walk(CORNER, KEY, (35, 80)).die().walk(DOOR).course()
    player = Film().walk(CORNER, KEY, (35, 80)).show((35, 80), lives=2).show((35, 80), lives=1)
    player.follow(course)
    assert player.off_route_deaths == 1


def test_a_fall_that_passes_one_more_checkpoint_is_still_the_videos_death():
    course = Film().walk(CORNER, KEY, (35, 80)).die().walk(DOOR).course()
    for late, off_route_deaths in [(1, 0), (2, 1)]:
        cursor = int(course.respawns.argmax()) + late
        progress = Progress(cursor, cursor, lives=3, passed=cursor)
        advance(course, RULE, progress, 0 * course.origin, Film().frames[0][..., 0], lives=2)
        assert progress.off_route_deaths == off_route_deaths


@pytest.mark.parametrize(("waited", "goes_back"), [(15, False), (45, True)])
def test_a_death_that_the_video_has_too_gets_time_to_prove_a_short_cut(waited, goes_back):
    film = Film().walk(CORNER, (35, 80)).walk((10, 40))
    course = film.course()
    cursor = len(course) - 2
    course.respawns[cursor] = True
    progress = Progress(cursor, cursor, 3, waited, last_seen=course.embeddings[cursor - 1])
    advance(course, RULE, progress, course.embeddings[0], film.frames[0][..., 0], lives=2)
    assert (progress.cursor < cursor) == goes_back and not progress.off_route_deaths


def test_a_respawn_that_the_way_on_never_passes_goes_back_behind_the_key():
    course = Film().walk(CORNER, KEY, (10, 40)).course()
    (gate,) = course.gates
    player, progress, cursors = Film().walk(CORNER, KEY, (10, 60)).die(), Progress(), []
    respawn = len(player.frames) - 1
    player.walk(CORNER, KEY, (10, 40))
    for at, frame, lives in zip(player.positions, player.frames, player.lives[1:], strict=True):
        progress.position = at
        advance(course, RULE, progress, embed(np.array([at], float))[0], frame[..., 0], lives)
        cursors.append(progress.cursor)
    assert cursors[respawn - 1] > gate and cursors[respawn] == 0
    assert cursors[respawn:] == sorted(cursors[respawn:]) and cursors[-1] == len(course)


@pytest.mark.parametrize(("entered_at", "catches_up"), [((4, 30), True), ((76, 30), False)])
def test_catching_up_in_a_twin_room_needs_the_videos_door(entered_at, catches_up):
    film = Film(start=(6, 30)).walk(DOOR).show((4, 30)).walk(DOOR)
    positions, frames = np.array(film.positions, float), np.array(film.frames)
    course = plan_course(embed(positions), RULE, frames, Avatar(positions, SIZE))
    progress = Progress(1, 1, position=entered_at, entered_at=entered_at, leapt=True)
    # The first room's own checkpoints lie along the same floor, so they are moved out of the way.
    course.embeddings[: course.first_room] = 0
    for embedding in course.embeddings[-4:]:
        advance(course, RULE, progress, embedding, frames[0, ..., 0])
    assert (progress.cursor == len(course)) == catches_up


def test_without_catching_up_a_respawn_never_goes_back_behind_the_key():
    rule = replace(RULE, catch_up=0)  # as a search follows it
    course, progress = Film().walk(CORNER, KEY, (10, 40)).course(rule), Progress()
    player = Film().walk(CORNER, KEY, (10, 60)).die()
    for at, frame, lives in zip(player.positions, player.frames, player.lives[1:], strict=True):
        progress.position = at
        advance(course, rule, progress, embed(np.array([at], float))[0], frame[..., 0], lives)
    assert progress.cursor > max(course.gates)


def street(windows, walls=()):
    """Rooms that differ only in where a small window is, and in which have a faint wall."""
    film, frames = Film(start=(4, 30)), []
    for number, window in enumerate(windows):
        first = len(film.frames) - (not number)
        film.show((4, 30)).walk(DOOR)
        for frame in film.frames[first:]:
            frames.append(frame.copy())
            frames[-1][45:51, window : window + 4] = 200
            frames[-1][55:75, :55] = 30 * (number in walls)
    frames, positions = np.array(frames), np.array(film.positions, float)
    return frames, (embed(positions), RULE, frames, Avatar(positions, SIZE))


@pytest.mark.parametrize("is_drawn", [False, True])
def test_the_games_own_pixels_tell_look_alike_rooms_apart(is_drawn):
    frames, arguments = street([10, 20, 30])
    course = plan_checkpoints(*arguments, is_drawn=is_drawn).course
    door, paid = course.first_room, []
    for frame in frames[[5, len(frames) // 2, -5]]:
        progress = Progress(door, door, position=course.positions[door], leapt=True)
        paid.append(advance(course, RULE, progress, course.embeddings[door], frame[..., 0]))
    assert paid == [0, 1, not is_drawn]


def test_a_room_left_by_no_edge_stops_paying_but_one_with_a_new_detail_does_not():
    frames, arguments = street([10, 20, 30], walls=[2])
    course = plan_checkpoints(*arguments, is_drawn=True).course
    at, paid = course.first_room + 1, []
    for frame in frames[[len(frames) // 2, 5, -5]]:
        progress = Progress(at, at, position=course.positions[at], leapt=False)
        paid.append(advance(course, RULE, progress, course.embeddings[at], frame[..., 0]))
    assert paid == [1, 1, 0]


def test_new_scenery_is_a_change_even_in_rows_that_a_clock_shares():
    film = Film().walk(CORNER, KEY, CORNER)
    frames, positions = np.array(film.frames), np.array(film.positions, float)
    frames[40:, 13:16, 5:9] = frames[40:, 13:16, 70:74] = 200
    for number, frame in enumerate(frames):
        frame[13:16, 40:42] = 31 * (number // 4 % 9)
    course = plan_course(embed(positions), RULE, frames, Avatar(positions, SIZE))
    assert course.frame_numbers[course.unproven].tolist() == [40]


@pytest.mark.parametrize(
    ("levels", "rule", "passes"),
    [
        ([0, 200], RULE, True),
        ([0, 60], RULE, False),  # it had the video's score, and now has another
        ([60, 60], RULE, False),
        ([60, 0], RULE, True),
        ([60, 0], replace(RULE, catch_up=0), False),
    ],
)
def test_a_score_that_has_drifted_counts_when_it_changes(levels, rule, passes):
    film = Film().walk(CORNER, (30, 80))
    frames, positions = np.array(film.frames), np.array(film.positions, float)
    frames[30:, 8:11, 70:74] = 200
    course = plan_course(embed(positions), RULE, frames, Avatar(positions, SIZE))
    (gate,) = (course := course.requiring_all_but(())).gates
    progress, grey = Progress(gate, gate), frames[0, ..., 0].copy()
    for grey[8:11, 70:74] in levels:
        advance(course, rule, progress, np.zeros_like(course.origin), grey, reach=15)
    assert (progress.cursor > gate) == passes


def test_things_that_fly_past_are_not_new_scenery():
    film = Film().walk(CORNER, KEY, CORNER)
    frames, positions = np.array(film.frames), np.array(film.positions, float)
    for number, frame in enumerate(frames):
        frame[13:16, 40:42] = 31 * (number // 4 % 9)
        if 40 <= number < 52:
            flown = (number - 40) // 2 * 2
            frame[13:16, flown : flown + 2] = frame[13:16, 78 - flown : 80 - flown] = 200
    course = plan_course(embed(positions), RULE, frames, Avatar(positions, SIZE))
    assert not len(course.unproven)


def street_with_a_delivery():
    """Points come in the first room, and on entering the fourth. Each room has its own sign."""
    frames, arguments = street([10, 20, 30, 40, 50, 60, 70])
    positions = arguments[-1].positions
    doors = np.flatnonzero(np.diff(positions[:, 0]) < 0) + 1
    frames[20:, 8:11, 60:64] = frames[doors[2] :, 8:11, 70:74] = 200
    frames[20:, 14:17, 60:64] = 200
    for number, door in enumerate(doors):
        frames[door:, 14:17, 30:34] = 200 * (1 - number % 2)
    return frames, doors[2], plan_course(*arguments)


def test_points_for_entering_a_room_are_a_change_and_its_sign_is_not():
    _, door, course = street_with_a_delivery()
    assert course.frame_numbers[course.unproven].tolist() == [20, door]
    pixels = course.change_pixels[course.change_checkpoints == course.unproven[1]]
    assert set(pixels // 80) == {8, 9, 10} and set(pixels % 80) == {70, 71, 72, 73}


@pytest.mark.parametrize(("levels", "passes"), [((0, 0), 0), ((0, 200), 1), ((60, 0), 1)])
def test_points_for_entering_a_room_are_required_of_a_drifted_score_too(levels, passes):
    frames, door, course = street_with_a_delivery()
    gate = max((course := course.requiring_all_but(())).gates)
    progress = Progress(gate, gate)
    for number, level, entered_at in zip((door - 1, door), levels, ((4, 30), (5, 30)), strict=True):
        grey = frames[number, ..., 0].copy()
        grey[8:11, 70:74], progress.entered_at = level, entered_at
        advance(course, RULE, progress, np.zeros_like(course.origin), grey, reach=15)
    assert progress.cursor == gate + passes


@pytest.mark.parametrize("kicks", [(87, 88, 87, 88), (88, 87, 88, 87)])
def test_a_death_that_kicks_on_the_spot_is_no_door_whichever_frame_it_ends_on(kicks):
    rows = [*range(42, 88, 3), *kicks, 44, 46, 48]
    positions, settings = np.array([(40.0, row) for row in rows]), RoomSettings()
    jumps = find_jumps(positions, 8, settings)
    assert len(jumps) == 1 and not find_crossings(positions, jumps, 8, (80, 105), settings)


class Pointing(PixelFeaturizer):
    def points(self, embeddings):
        return np.zeros((len(embeddings), 2))


@pytest.mark.parametrize(("featurizer", "is_passed"), [(PixelFeaturizer, 1), (Pointing, 0)])
def test_a_focused_routes_last_checkpoint_must_be_matched_closely(featurizer, is_passed):
    frames = np.array([draw(cell) for cell in range(4)])
    route = Route.from_video(frames, featurizer(), rule=Rule(landmarks=False))
    threshold, last = route.rule.threshold, len(route) - 1

    def cursor_after(checkpoint, cosine):
        seen = Detection(cosine * route.course.embeddings[checkpoint], frames[0], *[np.nan] * 3)
        route.matcher.advance(progress := Progress(cursor=checkpoint, seen=seen))
        return progress.cursor

    assert cursor_after(0, threshold + 0.01) == 1
    assert cursor_after(last, threshold + 0.01) == last + is_passed
    assert cursor_after(last, 0.99) == last + 1
