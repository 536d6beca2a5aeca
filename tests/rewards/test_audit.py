import gymnasium as gym
import numpy as np
import pytest
from corridor import CELLS, LEFT, RIGHT, STAY, Corridor, corridor_route, draw
from hall import USE, Hall, RedFinder
from toy_footage import PatrolGame, walk

import playalong as pa
from playalong.datasets.video.encode import write_video
from playalong.featurizers.baselines import NoiseFeaturizer, PixelFeaturizer
from playalong.games.action_files import write_actions
from playalong.rewards.audit import audit_route
from playalong.workflows import audit as workflow
from playalong.workflows.demo import demo_actions
from playalong.workflows.inputs import Inputs
from playalong.workflows.record import record


def examine(route, found=None):
    inputs = Inputs.checked(route, "montezuma")
    return workflow.quick_audit(pa.CheckpointReward(route), found, inputs)


def by_name(figures):
    return {run["name"]: run for run in figures["runs"]}


def test_the_default_route_passes_beside_other_runs(demo_route, cli, tmp_path):
    actions, keyless, video = tmp_path / "a.skip1.txt", tmp_path / "b.txt", tmp_path / "other.mp4"
    write_actions(actions, [action for action in demo_actions() for _ in range(4)])
    write_actions(keyless, [0 if action == 1 else action for action in demo_actions()])
    record("montezuma", video, actions=demo_actions(), look="uploaded", seed=8)
    given = ("--actions", actions, keyless, "--video", video, "--episodes", 3)
    figures = cli("audit", demo_route, *given, "--json").figures
    runs = by_name(figures)
    assert figures["passed"] and figures["verdict"].startswith("Passed")
    assert (
        max(runs[name]["first_room_share"] for name in ("idle", "random", "die repeatedly")) < 0.15
    )
    assert runs[str(actions)]["reached"] == figures["checkpoints"]
    assert runs[str(video)]["reached"] >= figures["first_room"]
    assert runs[str(keyless)]["reached"] <= figures["lasting_changes"][0]
    assert runs["the video reversed"]["reached"] < figures["checkpoints"]


def test_a_reward_that_lets_the_key_be_skipped_is_flagged(demo_route):
    route = pa.Route.load(demo_route)
    audit, _ = examine(route.rebuilt(rule=pa.Rule(landmarks=False)))
    assert not audit.passed and "lasting change" in audit.verdict
    assert any(abs(at - min(route.course.gates)) <= 2 for at in audit.skippable)
    assert len(audit.ambiguous) > 10  # the way back is the way out


@pytest.mark.parametrize("rule", [pa.Rule.paper(), pa.Rule(landmarks=False)])
def test_a_reward_from_tdc_trained_briefly_on_one_video_is_flagged(demo_route, brief_tdc, rule):
    audit, _ = examine(pa.Route.load(demo_route).rebuilt(brief_tdc, rule))
    assert not audit.passed and "lasting change" in audit.verdict
    # Under the stricter rule, whether so brief a training pays for that differs between
    # processors. The corridor tests that fault under that rule exactly.
    assert "backwards" in audit.verdict or rule != pa.Rule.paper()


def test_an_embedding_that_follows_an_enemy_is_flagged():
    route = pa.Route.from_video(walk(0, 200), PixelFeaturizer())
    audit = audit_route(route, PatrolGame(), episodes=1, steps=50)
    assert not audit.passed and "tells time" in audit.verdict


def test_a_reward_that_cannot_be_earned_is_flagged(demo_route):
    route = pa.Route.load(demo_route).rebuilt(NoiseFeaturizer())
    audit, _ = examine(route, pa.Demonstration(demo_actions(), stopped="budget", steps=20_000))
    assert not audit.passed and "may never match" in audit.verdict


@pytest.fixture(scope="module")
def brief_tdc(demo_route):
    frames = pa.Route.load(demo_route).frames
    return pa.TDCFeaturizer().fit([frames], steps=150, progress=False)


def test_the_table_is_printed_with_the_verdict_last(cli, tmp_path):
    corridor_route(look_ahead=7).save(tmp_path / "r")
    lines = cli("audit", tmp_path / "r", "--env", "corridor:Corridor-v0").out.splitlines()
    assert lines[-1].startswith("Passed the audit")
    assert "The random run really completes this task, and so is no cheat." in lines
    assert any(line.split() == ["idle", "0.0", "0.0", "0.0", "0%"] for line in lines)


class NeverWon(Corridor):
    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, {**info, "won": False}


def test_random_play_that_is_paid_without_winning_is_a_cheat():
    class PaysForMoving(pa.CheckpointReward):
        def pay(self, episodes):
            (progress,), place = episodes, int(episodes[0].seen.grey[0].argmax())
            has_moved = place != progress.memory.get("place", 0)
            progress.memory["place"] = place
            return [float(has_moved)]

    audit = pa.audit(corridor_route(), env=NeverWon, reward=PaysForMoving)
    assert not audit.passed and audit.problems[0].startswith("The random run earns")


def test_a_clip_that_starts_mid_play_is_flagged():
    audit = pa.audit(corridor_route(range(4, 8)), env=Corridor, episodes=1)
    assert not audit.passed and "starts mid-play" in audit.verdict


def test_a_frozen_game_is_flagged():
    frozen = gym.wrappers.TransformObservation(Corridor(), lambda _: draw(0), None)
    assert "picture is frozen" in pa.audit(corridor_route(), env=frozen, episodes=1).verdict


def test_an_embedding_of_noise_is_flagged_even_if_a_lossless_video_matches_it():
    route = corridor_route().rebuilt(NoiseFeaturizer())
    assert "compressed copies" in pa.audit(route, env=Corridor, episodes=1).verdict


def test_a_subject_that_leaves_the_picture_is_flagged_and_one_that_rests_is_not():
    def audited(cells):
        frames = np.array([draw(cell) if cell < CELLS else 0 * draw(0) for cell in cells])
        return pa.audit(pa.Route.from_video(frames, "pixels", rule=pa.Rule(landmarks=False)))

    assert "leaves the picture at frame 7" in audited(range(16)).verdict
    assert audited([*range(CELLS), *[CELLS - 1] * 8]).passed


def test_a_demonstration_must_earn_most_of_the_reward(tmp_path):
    def stops_early(task):
        return pa.Demonstration([RIGHT] * 2)

    with pytest.raises(pa.InputError, match="the demonstration earns 29% of what the video does"):
        pa.imitate(corridor_route(), Corridor, tmp_path / "run", steps=8, follower=stops_early)


class Backwards(pa.Reward):
    """The checkpoints pay, and so does a step to the left, which the video never takes."""

    def pay(self, episodes):
        (progress,), place = episodes, int(episodes[0].seen.grey[0].argmax())
        is_back = place < progress.memory.get("place", 0)
        progress.memory["place"] = place
        return [progress.earned + 2.0 * is_back]


def test_good_and_bad_episodes_must_be_ranked_correctly(cli, tmp_path):
    corridor_route().save(route := tmp_path / "route")
    write_video(good := tmp_path / "good.mkv", [draw(cell) for cell in range(CELLS)], 10, quality=1)
    write_actions(slow := tmp_path / "slow.csv", [STAY, RIGHT] * 7)
    write_actions(bad := tmp_path / "bad.txt", [RIGHT, LEFT] * 9)
    command = ("audit", route, "--env", "corridor:Corridor-v0", "--good", good, slow, "--bad", bad)
    figures = cli(*command, "--json").figures
    assert figures["passed"] and "good play earns" in figures["verdict"]
    assert [(row["label"], row["return"]) for row in figures["ranking"]] == [
        *(("good", 7), ("good", 7), ("bad", 1))
    ]
    runs = by_name(figures)
    assert runs[str(slow)]["time_correlation"] > 0.95 and runs["idle"]["time_correlation"] is None
    wrong = cli(*command, "--reward", f"{__name__}:Backwards").out
    assert f"The bad episode {bad} earns 19" in wrong and "1. bad" in wrong


def test_a_video_that_ends_where_it_began_may_be_played_backwards():
    lap = [0, 1, 2, 3, 2, 1] * 3 + [0]
    assert "backwards" not in pa.audit(corridor_route(lap)).verdict


def test_a_route_that_its_video_earns_backwards_is_flagged():
    laps_and_a_bit = [0, 1, 2, 3, 2, 1] * 3 + [0, 1]
    assert "backwards" in pa.audit(corridor_route(laps_and_a_bit)).verdict


def test_a_reward_that_has_yet_to_learn_is_not_judged_by_its_returns():
    audit = pa.audit(corridor_route(), env=NeverWon, reward="gaifo", episodes=1)
    assert audit.passed and any("yet to learn" in note for note in audit.notes)


def test_a_level_that_lacks_the_videos_key_is_flagged():
    hall = Hall()
    frames = [hall.reset()[0], *(hall.step(a)[0] for a in [1] * 7 + [USE] + [1] * 5)]
    route = pa.Route.from_video(np.array(frames), RedFinder())

    class Keyless(Hall):
        def draw(self):
            self.state = self.state._replace(has_key=True)
            return super().draw()

    assert route.course.gates and "No reset" not in pa.audit(route, env=Hall, episodes=1).verdict
    assert "another level" in pa.audit(route, env=Keyless, episodes=1).verdict


def test_other_scenery_is_flagged_although_it_embeds_alike():
    def with_a_wall(picture):
        picture = picture.copy()
        picture[: len(picture) // 2, -picture.shape[1] // CELLS :] = 100
        return picture

    other = gym.wrappers.TransformObservation(Corridor(), with_a_wall, None)
    assert "another level" in pa.audit(corridor_route(), env=other, episodes=1).verdict
