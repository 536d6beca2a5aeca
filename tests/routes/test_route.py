import json
import shutil
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from corridor import CELLS, Corridor, corridor_route, draw
from runs import trial

import playalong as pa
from playalong.core.budget import Budget
from playalong.featurizers.baselines import PixelFeaturizer
from playalong.followers.explore.go_explore import GoExplore
from playalong.games.maker import GameMaker
from playalong.rewards.audit import audit_route
from playalong.rewards.trials import run_trial, watched
from playalong.routes.settings import MatchingSettings, RouteSettings
from playalong.workflows.demo import demo_actions


def test_the_control_featurizer_places_the_avatar_where_the_ram_says(demo_route):
    featurizer, game = pa.Route.load(demo_route).featurizer, pa.make_game("montezuma", exact=True)
    frames, truth = [], []
    for time_step in islice(pa.Game(game).replay(demo_actions(), 0), 1, None):
        frames.append(time_step.picture)
        truth.append(game.unwrapped.ale.getRAM()[[42, 43]] * [0.5, -0.5])
    errors = featurizer.track(np.array(frames)) - truth
    assert np.percentile(np.linalg.norm(errors - np.median(errors, axis=0), axis=1), 95) < 2.5


def test_similarities_left_at_their_defaults_suit_an_embedding_whose_frames_are_all_alike():
    def offset(frames):
        return frames.mean(axis=(1, 3)) + 2000

    frames, uncentred = np.array([draw(cell) for cell in range(CELLS)]), pa.Rule(centre=False)
    route = pa.Route.from_video(frames, offset, rule=replace(uncentred, landmarks=False))
    assert len(route) == CELLS - 1 and route.rule.threshold > 0.99
    assert run_trial(pa.CheckpointReward(route), watched([frames[0]] * 9)).reached == 0
    assert route.rebuilt(rule=replace(route.rule, threshold=0.7)).rule.threshold == 0.7
    assert route.rebuilt(PixelFeaturizer()).rule.threshold == pa.Rule().threshold


def test_the_default_route_needs_the_key(demo_route):
    route, game = pa.Route.load(demo_route), pa.make_game("montezuma", exact=True)
    actions = demo_actions()
    without_the_jump = [0 if action == 1 else action for action in actions]
    assert trial(route, game, actions).reached == len(route)
    assert trial(route, game, without_the_jump).reached <= min(route.course.gates)


def test_the_search_follows_the_route_and_its_run_replays(demo_route):
    route, game = pa.Route.load(demo_route), pa.make_game("montezuma", exact=True)
    found = pa.load_demonstration(demo_route)
    game.reset(seed=0)
    assert sum(game.step(action)[1] for action in found.actions) >= 100
    task = pa.FollowTask(GameMaker("montezuma"), pa.CheckpointReward(route), Budget())
    resumed = GoExplore(task, pa.Game(game), actions=found.actions)
    assert resumed.best.progress.cursor == found.reached


def test_a_route_moves_and_keeps_its_game_frames_and_rule(demo_route, tmp_path):
    route = pa.Route.load(shutil.copytree(demo_route, tmp_path / "moved"))
    assert route.game == {"id": "playalong/Atari-v0", "arguments": {"game": "montezuma_revenge"}}
    assert np.array_equal(route.rebuilt().course.frame_numbers, route.course.frame_numbers)
    route.rebuilt(rule=pa.Rule.paper()).save(tmp_path / "paper")
    assert pa.Route.load(tmp_path / "paper").rule == pa.Rule.paper()


def test_a_route_from_embeddings_pays_and_saves(tmp_path):
    featurizer = PixelFeaturizer()
    embeddings = featurizer.featurize(np.array([draw(cell) for cell in range(CELLS)]))
    pa.Route.from_embeddings(embeddings, featurizer).save(tmp_path / "route")
    env = pa.ImitationWrapper(Corridor(), tmp_path / "route")
    env.reset()
    assert [env.step(1)[1] for _ in range(7)] == [1] * 7
    for bad in (embeddings[:, :3], embeddings[:0], embeddings * np.nan, embeddings[:1]):
        with pytest.raises(pa.InputError):
            pa.Route.from_embeddings(bad, featurizer)


def test_a_game_without_snapshots_asks_for_a_featurizer():
    with pytest.raises(ValueError, match="Corridor: the control method needs clone_state"):
        pa.ControlFeaturizer().fit(np.array([draw(0), draw(1)]), env=Corridor())


def test_saving_never_costs_the_user_a_file(tmp_path):
    route, folder = corridor_route(), tmp_path / "route"
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(ValueError, match="not a playalong route"):
        route.save(tmp_path, force=True)
    route.save(folder)
    (folder / "featurizer" / "notes.txt").write_text("notes")
    with pytest.raises(ValueError, match="--force"):
        route.save(folder)
    corridor_route(range(3)).save(folder, force=True)
    assert len(pa.Route.load(folder)) == 2
    assert (folder / "featurizer" / "notes.txt").read_text() == "notes"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.txt", "route"]


@pytest.mark.parametrize(
    "name",
    ["route.json", "checkpoints.safetensors", "frames.npy", "featurizer/weights.safetensors"],
)
@pytest.mark.parametrize("keep", [0, 0.5, None], ids=["emptied", "halved", "deleted"])
def test_a_damaged_route_is_named(tmp_path, name, keep):
    corridor_route().save(tmp_path / "hurt")
    file = tmp_path / "hurt" / name
    data = file.read_bytes()
    file.unlink()
    if keep is not None:
        file.write_bytes(data[: int(keep * len(data))])
    with pytest.raises(pa.InputError, match="hurt"):
        pa.Route.load(tmp_path / "hurt")


def rewrite(file, **fields):
    file.write_text(json.dumps({**json.loads(file.read_text()), **fields}))


def test_a_later_format_is_refused_plainly(tmp_path):
    corridor_route().save(tmp_path / "r")
    rewrite(tmp_path / "r" / "route.json", format_version=99)
    with pytest.raises(ValueError, match="newer playalong"):
        pa.Route.load(tmp_path / "r")


def test_a_saved_route_cannot_name_code_to_import(tmp_path, cli):
    corridor_route().save(tmp_path / "r")
    rewrite(tmp_path / "r" / "route.json", game={"id": "corridor:Corridor-v0", "arguments": {}})
    result = cli("audit", tmp_path / "r")
    assert result.code == 2 and "--env" in result.err


def test_a_mistyped_value_is_read_or_named_and_a_misspelt_argument_is_no_damage(tmp_path):
    corridor_route().save(folder := tmp_path / "r")
    rule = json.loads((folder / "route.json").read_text())["rule"]
    rewrite(folder / "route.json", rule={**rule, "look_ahead": 5.0})
    assert type(pa.Route.load(folder).rule.look_ahead) is int
    with pytest.raises(TypeError, match="modul"):
        pa.Route.load(folder, modul=None)
    for wrong in ({"rule": {**rule, "look_ahead": 5.5}}, {"source": {"stride": "x"}}, {"game": 3}):
        rewrite(folder / "route.json", **{"rule": rule, "source": {}, "game": None, **wrong})
        with pytest.raises(pa.InputError, match=r"r\b.*(look_ahead|stride|game)"):
            pa.Route.load(folder)


def test_a_swapped_in_featurizer_or_nan_checkpoints_are_refused_even_without_checksums(tmp_path):
    route = corridor_route()
    route.save(tmp_path / "swapped")
    pa.NoiseFeaturizer().save(tmp_path / "swapped" / "featurizer", force=True)
    with pytest.raises(pa.InputError, match="not as it was saved"):
        pa.Route.load(tmp_path / "swapped")
    route.course.embeddings[2] = np.nan
    route.save(tmp_path / "nan")
    for name, cause in (("swapped", "another featurizer"), ("nan", "finite")):
        rewrite(tmp_path / name / "route.json", checksums={})
        with pytest.raises(pa.InputError, match=cause):
            pa.Route.load(tmp_path / name)


def test_a_route_keeps_the_numbers_that_it_was_made_with(tmp_path):
    settings = RouteSettings(matching=MatchingSettings(unrelated=0.2))
    frames = np.array([draw(cell) for cell in range(CELLS)])
    pa.Route.from_video(frames, "pixels", settings=settings).save(tmp_path / "r")
    assert pa.Route.load(tmp_path / "r").rebuilt().matcher.settings == settings


def test_the_papers_rule_pays_nothing_while_the_avatar_is_unseen(demo_route):
    route = pa.Route.load(demo_route).rebuilt(rule=pa.Rule.paper())
    route = replace(route, rule=replace(route.rule, threshold=-0.9))
    blank = run_trial(pa.CheckpointReward(route), watched(np.zeros((5, 210, 160, 3), np.uint8)))
    assert blank.reached == 0 and not any(blank.similarities)


def test_the_audit_says_what_planning_dropped(demo_route):
    audit = audit_route(pa.Route.load(demo_route), pa.make_game("montezuma"), episodes=1, steps=50)
    assert audit.dropped["opening"] == 3
    assert any("3 in the opening" in note and "would earn up to" in note for note in audit.notes)
