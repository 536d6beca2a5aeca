"""The rendering follower, on the real emulator and real video files."""

import json
from dataclasses import asdict, replace

import cv2
import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from stock_atari import ASTERIX_PLAY, env_id, save_gif, stock
from toy_footage import PatrolGame, walk

from playalong.core.budget import Budget
from playalong.core.errors import InputError
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.encode import write_video
from playalong.demos.demonstration import Demonstration, leading_steps
from playalong.demos.judging import goal_by_goal
from playalong.demos.judging.samples import Samples
from playalong.demos.judging.score_line import _clocks, ink
from playalong.demos.judging.settings import JudgingSettings
from playalong.followers.follower import FollowTask, SharedTask
from playalong.followers.render.follower import Renderer, render
from playalong.followers.render.optics.camera import Camera
from playalong.followers.render.scoring.milestones import Milestones
from playalong.followers.render.settings import RenderSettings
from playalong.followers.render.take import Take
from playalong.followers.render.timing import Counter, timing_of
from playalong.followers.render.whole_steps import grey
from playalong.games.atari_emulator import AtariEmulator
from playalong.games.maker import GameMaker

pytestmark = pytest.mark.expensive

# Short clips need less proof, and a lost cause less effort.
QUICK = RenderSettings(idle_frames=60, race_pictures=16, race_effort=6000, most_patience=1000)
EAGER = replace(QUICK, most_patience=300, lost_pictures=6)


def task_for(path, game="asterix", steps=10_000, workers=1, **options):
    maker = GameMaker(env_id(game))
    return FollowTask(maker, None, Budget(steps=steps), 0, Clip(path), workers, **options)


def decode(path, game="asterix", settings=QUICK, **options):
    shared_task = SharedTask(task_for(path, game, **options))
    return shared_task.closed(Renderer.required(shared_task, settings).exactly())


def score_of(found, game="asterix"):
    return stock(game, found.frame_actions)[1]


@pytest.fixture(scope="module")
def play():
    screens, score = stock("asterix", ASTERIX_PLAY)
    assert score > 0
    return screens, score


def test_the_emulator_plays_as_stock_ale_does_whatever_it_did_before():
    actions = np.random.default_rng(0).integers(9, size=60)
    game = AtariEmulator("asterix")
    game.step(3)
    game.reset()
    for action in actions:
        game.step(action)
    assert np.array_equal(game.screen(), stock("asterix", actions)[0][-1])
    assert game.lives() == 3 and not game.game_over()


def test_a_state_key_tells_apart_paddles_that_memory_does_not_show_yet():
    game = AtariEmulator("breakout")
    start, keys = game.snapshot(), []
    for action in (2, 3, 2):
        game.restore(start)
        game.step(action)
        keys.append(game.state_key())
    assert keys[0] == keys[2] != keys[1]


def test_a_gif_of_every_fourth_frame_gives_the_very_pictures_and_score(play, tmp_path):
    screens, score = play
    found = decode(save_gif(tmp_path / "a.gif", screens[::4]))
    again, got = stock("asterix", found.frame_actions)
    assert (got, found.matched, found.reproduced) == (score, 1, True)
    assert np.array_equal(again[::4], screens[::4])
    assert found.video_frames[-1] == 60 and len(found.video_frames) == len(found.actions)
    assert found.figures["camera"]["gaps"] == [4] and found.verdict.manner == "frame by frame"


def test_random_gaps_are_worked_out(play, tmp_path):
    screens, score = play
    times = np.random.default_rng(1).integers(2, 5, 100).cumsum()
    found = decode(save_gif(tmp_path / "a.gif", screens[times[times <= 240]]))
    assert found.reproduced and found.figures["camera"]["random"]
    assert score_of(found) == score


def test_an_agents_pooled_grey_view_with_a_late_start_is_followed(play, tmp_path):
    screens, score = play
    pooled = np.maximum(screens[3::4], screens[4::4])
    grey = [cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY) for screen in pooled]
    small = [cv2.resize(screen, (84, 84), interpolation=cv2.INTER_AREA) for screen in grey]
    found = decode(save_gif(tmp_path / "a.gif", small))
    assert (
        found.reproduced
        and found.figures["camera"]["grey"]
        and found.figures["camera"]["pooling"] != "none"
    )
    assert score_of(found) == score


def test_frames_that_are_blended_as_on_a_television_are_followed(play, tmp_path):
    screens, score = play
    earlier, later = screens[3::4], screens[4::4]
    blends = 0.77 * np.maximum(earlier, later) + 0.23 * np.minimum(earlier, later)
    write_video(tmp_path / "a.mp4", blends.round().astype(np.uint8), 15)
    found = decode(tmp_path / "a.mp4")
    assert found.reproduced and score_of(found) == score
    assert found.figures["camera"]["pooling"] == "phosphor"


def test_a_last_picture_that_the_games_end_left_stale_is_no_fault(tmp_path):
    with gym.make(env_id("montezuma_revenge"), frameskip=1, repeat_action_probability=0) as env:
        screens = [env.reset()[0]]
        while not (outcome := env.step(3))[2]:
            screens.append(outcome[0])
    pooled = np.maximum(screens[3:-1:4], screens[4::4])
    write_video(tmp_path / "a.mp4", [screens[0], *pooled, pooled[-1]], 15)
    found = decode(tmp_path / "a.mp4", "montezuma_revenge")
    assert found.reproduced and found.matched == 1


def test_a_clip_that_runs_on_into_another_game_is_followed_to_the_first_ones_end(play, tmp_path):
    screens, score = play
    both = save_gif(tmp_path / "a.gif", [*screens[::4], *screens[:100:4]])
    found = decode(both, settings=replace(QUICK, next_game_effort=500))
    assert found.reproduced and score_of(found) == score
    assert found.figures["next_game_at"] == 61 and "first game" in found.reason


def test_a_game_that_begins_after_the_end_of_another_is_followed_from_there(play, tmp_path):
    screens, score = play
    found = decode(save_gif(tmp_path / "a.gif", [*screens[-80::4], *screens[::4]]))
    assert found.reproduced and score_of(found) == score
    assert 20 <= found.figures["camera"]["first_frame"] <= 36


def test_the_first_moments_of_a_next_game_do_not_pass_for_the_whole_clip(play, tmp_path):
    screens, _ = play
    assert not decode(
        save_gif(tmp_path / "a.gif", [*screens[-80::4], *screens[:20:4]]), settings=EAGER
    ).reproduced


def uploaded(screen):
    picture = np.full((340, 400, 3), 20, np.uint8)
    picture[10:325, 50:370] = cv2.resize(screen, (320, 315)) * 0.85 + 12
    return picture


def test_a_scaled_faded_and_compressed_clip_with_a_blank_opening_is_followed(play, tmp_path):
    screens, score = play
    pictures = [np.zeros((340, 400, 3), np.uint8)] * 3 + [uploaded(s) for s in screens[::4]]
    write_video(tmp_path / "a.mp4", pictures, 15)
    found = decode(tmp_path / "a.mp4")
    assert found.reproduced and score_of(found) == score
    assert (
        found.figures["camera"]["first_frame"] == 3 and found.video_frames[-1] == len(pictures) - 1
    )
    assert found.figures["camera"]["box"] == pytest.approx([50, 10, 320, 315], abs=0.5)


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_a_clip_whose_score_line_alone_differs_is_not_reproduced(play, tmp_path, suffix):
    pictures = play[0][::4].copy()
    score_line = np.s_[182:195]
    assert not np.array_equal(pictures[0, score_line], pictures[-1, score_line])
    pictures[-8:, score_line] = pictures[0, score_line]
    path = tmp_path / f"a{suffix}"
    save_gif(path, pictures) if suffix == ".gif" else write_video(path, pictures, 15)
    found = decode(path, settings=EAGER)
    assert not found.reproduced and found.matched == pytest.approx(53 / 61)
    parting = found.verdict.parting
    assert "part at frame 53" in found.verdict.reason and parting.video_frame == 53
    assert parting.video.shape == parting.replay.shape == (210, 160, 3)


def test_a_mouse_pointer_and_scenery_that_is_two_pixels_off_are_passed_over(play, tmp_path):
    pictures = play[0][4::4].copy()
    pictures[:, 8:16, 100:104] = 255
    pictures[:, 151:168] = np.roll(pictures[:, 151:168], 2, axis=2)
    write_video(tmp_path / "a.mp4", pictures, 15)
    found = decode(tmp_path / "a.mp4", settings=EAGER)
    assert found.reproduced and score_of(found) == play[1]
    assert 0 <= found.figures["camera"]["ignored"] < 0.25


def test_a_score_that_never_changes_is_not_passed_over(play, tmp_path):
    pictures, score_line = play[0][4::4].copy(), np.s_[182:195]
    pictures[:, score_line] = np.maximum(
        *(np.roll(pictures[-1, score_line], -n, 1) for n in (0, 24))
    )
    write_video(tmp_path / "a.mp4", pictures[:25], 15)
    found = decode(tmp_path / "a.mp4", settings=EAGER)
    assert not found.reproduced and found.verdict.starts_mid_game


@pytest.mark.parametrize("duration", [0, 1000 / 30])
def test_merged_frames_are_stepped_through_whatever_their_durations_say(tmp_path, duration):
    actions = np.repeat([0, 2, 0, 3, 0, 2, 0, 3, 2, 3], [8, 24, 60, 32, 88, 28, 40, 28, 24, 20])
    screens = stock("breakout", actions)[0][::4]
    path = save_gif(tmp_path / "a.gif", screens, duration)
    assert Image.open(path).n_frames < len(screens) - 20
    found = decode(path, "breakout")
    assert found.reproduced
    assert np.array_equal(stock("breakout", found.frame_actions)[0][-1], screens[-1])


def test_a_rounded_duration_is_doubted_until_another_settles_the_rate(tmp_path):
    pictures = [np.full((8, 8, 3), shade, np.uint8) for shade in range(20)]
    counter = Counter(timing_of(Clip(save_gif(tmp_path / "a.gif", pictures, 30))))
    counts = [counter.pictures_in(seconds) for seconds in (0.03, 0.3, 0.1, 0.3)]
    assert counts == [(1, 1), (9, 10), (3, 3), (9, 9)]


def test_a_run_that_ran_out_says_so_repeats_and_resumes(play, tmp_path):
    screens, score = play
    path, saves = save_gif(tmp_path / "a.gif", screens[::4]), []
    settings = replace(QUICK, resume_pictures=3)
    whole = decode(path)
    short = {"steps": whole.steps * 3 // 4, "save": saves.append}
    part, twice = (decode(path, settings=settings, **short) for _ in range(2))
    assert not part.reproduced and 0.2 < part.matched < 1 and part.stopped == "budget"
    assert part.frame_actions == twice.frame_actions
    found = decode(path, begun=saves[-1])
    assert found.reproduced and score_of(found) == score
    assert found.frame_actions[:40] == part.frame_actions[:40]
    assert 0 < found.steps - part.steps < whole.steps


def test_a_clip_that_starts_a_moment_into_play_is_followed(tmp_path):
    screens, score = stock("asterix", np.concatenate([[1] * 24, ASTERIX_PLAY]))
    found = decode(save_gif(tmp_path / "a.gif", screens[24::4]))
    assert found.reproduced and score_of(found) == score


@pytest.mark.parametrize("workers", [1, 2])
def test_a_thinned_clip_is_followed_goal_by_goal(play, tmp_path, workers):
    screens, score = play
    task = task_for(save_gif(tmp_path / "a.gif", screens[::16]), steps=20_000, workers=workers)
    found = render(task, replace(QUICK, race_effort=1000))
    assert found.reproduced and found.verdict.manner == "goal by goal"
    assert score_of(found) == score and found.figures["camera"]["rate"] == 16


@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_that_loses_the_pictures_reaches_the_scores_and_says_so(tmp_path, workers):
    screens, score = stock("amidar", np.random.default_rng(1).integers(10, size=70).repeat(12))
    pictures = screens[::12].copy()
    pictures[10:, :170] = pictures[10, :170]  # from here on, only the score says what happens
    path = save_gif(tmp_path / "a.gif", pictures)
    task = task_for(path, "amidar", steps=40_000, workers=workers)
    beam = replace(QUICK.beam, paces=(12,) * 6, dated_paces=0, goal_cost=1e-3, tries=(24, 24))
    found = render(task, replace(QUICK, race_effort=100, passes=(0.1,), beam=beam))
    assert found.reproduced and score_of(found, "amidar") == score > 0
    assert 0 < found.figures["improvised_from"] < 70 and "moves of its own" in found.reason
    assert np.all(np.diff(found.video_frames) >= 0)


def test_milestones_are_scores_and_not_the_lives_that_turn_with_the_player():
    screens, score = stock("asterix", np.random.default_rng(1).integers(9, size=70).repeat(12))
    filmed, line = np.array([grey(each) for each in screens[12::12]]), np.zeros((210, 160), bool)
    line[169:180] = line[184:191] = True
    milestones = Milestones(filmed, line, grey, screens[12])
    assert len(milestones.samples) == 1 + score / 50
    assert milestones.shown_by(screens[-1])[1] == [score / 50]


def test_an_unusual_pace_is_found_from_what_moves_by_itself(tmp_path):
    path = save_gif(tmp_path / "a.gif", stock("gravitar", [0] * 80)[0][4::11])
    beam = replace(QUICK.beam, paces=(1, 2, 3, 4, 6, 8, 16))
    settings = replace(QUICK, idle_frames=100, passes=(1.0,), beam=beam)
    renderer = Renderer.required(SharedTask(task_for(path, "gravitar", 4000)), settings)
    assert renderer.loosely(Demonstration([])).figures["camera"]["rate"] == 11


def test_a_thinned_clip_waits_for_the_run_where_a_stretch_was_cut_out(tmp_path):
    down_the_ladder = np.repeat([0, 5], [48, 96])
    screens = stock("montezuma_revenge", down_the_ladder)[0]
    path = save_gif(tmp_path / "a.gif", [*screens[:49:8], *screens[112::8]])
    beam = replace(QUICK.beam, paces=(8,) * 6, dated_paces=0, repairs=0, rise=(2, 0.3), goal_cost=1)
    task = task_for(path, "montezuma_revenge", steps=10_000)
    found = render(task, replace(QUICK, race_effort=100, passes=(1.0,), beam=beam))
    assert np.bincount(found.video_frames).max() * (1 if found.is_finer else 4) > 16


def test_a_title_screen_at_reset_does_not_make_a_clip_start_mid_game():
    def replay(game):
        return game.replay([0] * 40, 0)

    game, video = GameMaker(env_id("gravitar"))(exact=True), Samples(100)
    for step, picture in list(enumerate(grey(each.picture) for each in replay(game)))[4:]:
        video.add(step, picture)
    verdict = goal_by_goal.judge(video, game, replay, 40, 40, grey)
    assert not verdict.starts_mid_game and verdict.matched == 1


@pytest.mark.parametrize(
    "name",
    [
        "amidar",  # the score stands beside the lives
        "riverraid",  # a crash earns points
        "up_n_down",  # a faint 8 is nearly a 9
        "name_this_game",  # a death swaps the score for a title
        "space_invaders",  # thin, dim digits differ by less than a lossy clip's blur
    ],
)
def test_a_run_that_stops_short_of_the_videos_last_points_is_not_reproduced(name):
    game, video = GameMaker(env_id(name))(exact=True), Samples(400)
    actions = np.random.default_rng(1).choice(game.actions, 150).repeat(4)
    last_paid = np.flatnonzero([each.reward for each in game.replay(actions, 0)])[-1]
    for step, each in enumerate(game.replay(actions[: last_paid + 11], 0)):
        video.add(step, grey(each.picture))

    def is_reproduced(steps):
        run = (lambda game: game.replay(actions[:steps], 0)), steps, video.total
        return goal_by_goal.judge(video, game, *run, grey).reproduced

    assert is_reproduced(last_paid + 11) and not is_reproduced(last_paid - 3)


def test_a_clock_is_masked_as_far_as_its_tens_of_minutes():
    game = GameMaker(env_id("pitfall"))(exact=True)
    *_, running = (each.picture.copy() for each in game.replay([3] * 5 + [0] * 30, 0))
    mask = _clocks(game, lambda picture: picture.max(axis=2), [game.snapshot()], JudgingSettings())
    assert running[22:30, 30:36].max() > 200  # the 1 of 19:58
    assert mask[23:29, 30:69].all() and not mask[9:17].any()  # the score is above it


def test_a_patterned_floor_is_not_taken_for_a_score_line(shared):
    game, video = GameMaker("montezuma")(exact=True), Samples(400)
    actions = np.loadtxt(shared / "actions" / "montezuma-71500.skip1.txt", int)[:2400].tolist()

    def replay(game):
        return game.replay_frames(actions, 0)

    for step, each in enumerate(replay(game)):
        picture = grey(each.picture)
        picture[100:] = np.roll(picture[100:], 2, axis=1)  # as scaling shifts a fine pattern
        video.add(step, picture)
    assert goal_by_goal.judge(video, game, replay, 600, 600, grey).matched > 0.95


def test_white_digits_have_full_strength_beside_a_black_border():
    score_line = grey(stock("boxing", [0] * 4)[0][-1])[None, :14]
    is_white = score_line == score_line.max()
    assert score_line.min() == 0 and (ink(score_line, JudgingSettings())[is_white] == 255).all()


def test_the_verdict_names_the_stretch_of_the_video_that_the_run_skips():
    def replay(game):
        return game.replay([0] * 40, 0)

    game, video = GameMaker(env_id("pitfall"))(exact=True), Samples(100)
    for step, picture in enumerate(grey(each.picture) for each in replay(game)):
        video.add(step, picture[::-1] if 12 <= step <= 20 else picture)
    verdict = goal_by_goal.judge(video, game, replay, 40, 40, grey)
    assert verdict.reason.endswith(" It skips the scenes of frames 12 to 20.")


def test_a_clip_of_nothing_is_named_as_such(tmp_path):
    pictures = [np.full((210, 160, 3), shade, np.uint8) for shade in range(5)]
    with pytest.raises(InputError, match=r"a\.gif: .*another game"):
        decode(save_gif(tmp_path / "a.gif", pictures))


def test_somebody_elses_clip_ends_on_its_score(shared):
    path = shared / "footage" / "atari" / "whole" / "ms-pacman.gif"
    found = decode(path, "ms_pacman", RenderSettings(), steps=30_000)
    assert found.reproduced and score_of(found, "ms_pacman") == 120


@given(st.lists(st.binary(max_size=5), min_size=1, max_size=8), st.integers(1, 4))
def test_a_take_survives_saving_and_its_whole_steps_play_the_same_frames(parts, step):
    take = Take(tuple(parts), Camera((2, 3, 4), 3, random=True), len(parts) // 2)
    assert Take.restored(*take.saved()) == take
    frames = bytes(np.repeat(leading_steps(take.actions, step), step).astype(np.uint8))
    rest = take.actions.removeprefix(frames)
    assert frames + rest == take.actions and (len(rest) < step or len(set(rest[:step])) > 1)


def test_settings_read_back_as_a_route_saves_them():
    assert RenderSettings(**json.loads(json.dumps(asdict(QUICK)))) == QUICK


def test_in_one_scene_with_no_score_line_only_what_is_really_shown_is_matched():
    game, video = GameMaker(PatrolGame)(exact=True), Samples(100)
    for step, frame in enumerate(walk(0)):
        video.add(step, grey(frame))

    def stands_still(game):
        return game.replay([0] * 60, 0)

    verdict = goal_by_goal.judge(video, game, stands_still, 60, 60, grey)
    assert not verdict.reproduced and verdict.matched < 0.5
