import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from torch import nn
from toy_footage import SIDE, PatrolGame, PatrolGameWithSnapshots, draw, walk

import playalong as pa
from playalong.core.budget import Budget
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.datasets.video.encode import write_video
from playalong.featurizers.cmc import spectrograms
from playalong.featurizers.pretrained import standardised
from playalong.featurizers.registry import FEATURIZERS
from playalong.featurizers.training.augment import augment
from playalong.featurizers.training.branches import play_branches
from playalong.featurizers.training.encoders import to_pictures
from playalong.featurizers.training.footage import Span, split
from playalong.featurizers.training.losses import GAP_CLASSES, contrastive_loss
from playalong.featurizers.training.validation import collapse_figures, has_collapsed

pytestmark = [pytest.mark.expensive, pytest.mark.filterwarnings("ignore:.*has collapsed")]

TINY = {"feature_vector_size": 16, "initial_size": 42, "crop_size": 40}
CASES = {
    "tdc": ("tdc", TINY),
    "stacked": ("tdc", {**TINY, "frame_stack": 3}),
    "variational": ("tdc", {**TINY, "variational": True}),
    "paper": ("tdc", {"feature_vector_size": 16, "encoder": "paper", "crop_size": 16}),
    "cmc": ("cmc", TINY),
    "vae": ("vae", {}),
    "forward": ("forward", {}),
    "tcc": ("tcc", {}),
    "tcn": ("tcn", {}),
    "pixels": ("pixels", {}),
    "random": ("random", {}),
    "noise": ("noise", {}),
}


@pytest.fixture(scope="module")
def video_with_sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "walk.mkv"
    sound = np.sin(np.linspace(0, 150, 64_000) ** 2).astype(np.float32) / 2
    write_video(path, walk(0), 15, sound=sound)
    return path


@pytest.mark.parametrize("case", CASES)
def test_each_method_trains_saves_and_pays_a_live_game(case, video_with_sound, tmp_path):
    method, settings = CASES[case]
    first, second = (
        FEATURIZERS.load(method)(**settings).fit(video_with_sound, 2, seed=3, progress=False)
        for _ in range(2)
    )
    frames = walk(1, 20)
    features = first.featurize(frames)
    assert features.shape == (20, first.feature_vector_size) and features.dtype == np.float32
    np.testing.assert_array_equal(second.featurize(frames), features)
    np.testing.assert_allclose(first.featurize(frames[:5]), features[:5], atol=1e-4)

    first.save(tmp_path / "model")
    reopened = pa.load_featurizer(tmp_path / "model")
    np.testing.assert_array_equal(reopened.featurize(frames), features)

    game = PatrolGame()
    actions = [1] * 8 + [3] * 8
    shown = np.array([game.reset()[0], *(game.step(action)[0] for action in actions)])
    rule = pa.Rule(every=4, threshold=0.9, landmarks=False)
    route = pa.Route.from_video(shown, reopened, rule=rule)
    env = pa.ImitationWrapper(PatrolGame(), route)
    env.reset()
    assert [env.step(action)[4]["checkpoint"] for action in actions][-1] == len(route)


def test_own_play_teaches_tdc_place_rather_than_time():
    tdc = pa.TDCFeaturizer(64, initial_size=42, crop_size=40, play_steps=4000)
    tdc.fit([walk(0), walk(1)], 200, env=PatrolGameWithSnapshots(), progress=False)
    rng = np.random.default_rng(0)
    places, times = rng.integers(2, 16, (50, 2)), rng.integers(36, size=50)

    def embedded(places, times):
        return tdc.featurize([draw(x, y, t) for (x, y), t in zip(places, times, strict=True)])

    same_place = (embedded(places, times) * embedded(places, times + 9)).sum(1)
    same_time = (embedded(places, times) * embedded(places + 12, times)).sum(1)
    assert same_place.min() > 0.8 > 0.5 > same_time.max()
    assert tdc.game_steps >= 4000


def test_branches_share_the_player_across_times_and_the_patrol_across_places():
    game, rng = pa.Game(PatrolGameWithSnapshots()), np.random.default_rng(0)
    examples, _ = play_branches(game, FrameFormat(42, 42), 2, Budget(steps=1500), rng)
    player, patrol = examples[..., -1, :36, :, :], examples[..., -1, 36:, :, :]
    assert len(examples) > 20
    np.testing.assert_array_equal(player[:, 0], player[:, 1])
    np.testing.assert_array_equal(patrol[:, :, 0], patrol[:, :, 1])
    assert (player[:, 0, 0] != player[:, 0, 1]).any(axis=(1, 2, 3)).all()


def test_a_game_without_snapshots_leaves_tdc_to_the_videos():
    with pytest.warns(UserWarning, match="PatrolGame.*videos alone"):
        tdc = pa.TDCFeaturizer(**TINY).fit(walk(0), 1, env=PatrolGame(), progress=False)
    assert (tdc.steps_trained, tdc.game_steps) == (1, 0)


def test_the_paper_encoder_has_the_papers_shapes():
    tdc = pa.TDCFeaturizer(encoder="paper")
    assert (tdc.frame_format.shape, tdc.crop_size, tdc.frame_stack) == ((140, 140, 3), 128, 4)
    widths = [m.out_channels for m in tdc.network.modules() if isinstance(m, nn.Conv2d)]
    dense = [m.out_features for m in tdc.network.modules() if isinstance(m, nn.Linear)]
    assert (widths, dense) == ([32] + [64] * 8, [1024, 1024, 1024, 6])


@pytest.mark.parametrize(
    "settings",
    [{"feature_vector_size": 0}, {"encoder": "big"}, {"initial_size": 40, "crop_size": 41}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(pa.InputError, match=list(settings)[-1]):
        pa.TDCFeaturizer(**settings)


def test_short_and_silent_videos_are_refused_by_name(tmp_path):
    write_video(tmp_path / "short.mp4", walk(0, 10), 15)
    write_video(tmp_path / "mute.mp4", walk(0), 15)
    write_video(tmp_path / "hush.mkv", walk(0), 15, sound=np.zeros(64_000, np.float32))
    with pytest.raises(pa.InputError, match=r"short\.mp4: has 10 frames.*at least 22"):
        pa.TDCFeaturizer(**TINY).fit(tmp_path / "short.mp4", 1)
    for name in ("mute.mp4", "hush.mkv"):
        with pytest.raises(pa.InputError, match=f"{name}: is silent"):
            pa.CMCFeaturizer(**TINY).fit(tmp_path / name, 1)


def test_a_spectrogram_hears_its_own_moment():
    sound = np.zeros(32_000, np.float32)
    sound[14_000:18_000] = np.sin(2 * np.pi * 2000 * np.arange(4000) / 16_000)
    start, middle, end = spectrograms(sound, np.array([0.0, 1.0, 2.0]))
    assert start.max() == end.max() == 0
    assert middle.sum(1).argmax() == 16  # bins are 125 Hz wide


@given(st.lists(st.integers(22, 600), min_size=1, max_size=3), st.integers(0, 99))
def test_pairs_stay_in_their_class_their_video_and_their_split(lengths, seed):
    rng = np.random.default_rng(seed)
    training, validation = split([range(length) for length in lengths], 22, "tdc")
    assert sum(map(len, training + validation)) == sum(lengths)
    assert len(validation) == sum(length >= 220 for length in lengths)
    for span in training + validation:
        classes = rng.integers(6, size=64)
        earlier, later = span.pairs(classes, rng)
        nearest, furthest = GAP_CLASSES[classes].T
        assert ((nearest <= later - earlier) & (later - earlier <= furthest)).all()
        assert earlier.min() >= 0 and later.max() < len(span)


def test_a_validation_stack_never_reaches_into_training_frames():
    video = np.arange(30, dtype=np.uint8).reshape(30, 1, 1, 1)
    stacks = Span(video, 20, 30).stacks(np.array([1, 9]), FrameFormat(1, 1, grey=True), 3)
    assert stacks.reshape(2, 3).tolist() == [[20, 20, 21], [27, 28, 29]]


@given(st.integers(0, 99))
def test_augmenting_reports_where_it_cropped(seed):
    stacks = np.zeros((4, 2, 20, 20, 3), np.uint8)
    stacks[:, :, 10, 10] = 255
    changed, shifts = augment(stacks, 16, np.random.default_rng(seed))
    np.testing.assert_array_equal(changed[:, 0], changed[:, 1])
    for frame, shift in zip(changed[:, 0].sum(-1), shifts, strict=True):
        assert (np.unravel_index(frame.argmax(), frame.shape) + shift).tolist() == [8, 8]


def test_a_constant_embedding_is_no_better_than_chance_to_the_forward_model():
    constant = torch.ones(8, 4) / 2
    assert contrastive_loss(constant, constant).item() == pytest.approx(np.log(8))
    assert contrastive_loss(torch.eye(8), torch.eye(8)) < 0.05


def test_collapse_figures_on_known_cases():
    spread_out = collapse_figures(np.concatenate([np.eye(5), -np.eye(5)]))
    assert spread_out == pytest.approx({"spread": 1, "effective_rank": 5})
    assert not has_collapsed(spread_out)
    line = np.outer(np.arange(9.0), np.ones(4))
    for collapsed in (np.ones((9, 4)), line, np.full((9, 4), np.nan), 1000 + np.eye(9)):
        assert has_collapsed(collapse_figures(collapsed))


def test_training_on_a_still_video_warns_of_collapse():
    with pytest.warns(UserWarning, match="has collapsed"):
        pa.TDCFeaturizer(**TINY).fit(walk(0, 1).repeat(30, axis=0), 2, progress=False)


@pytest.mark.parametrize("method", ["tdc", "vae", "forward"])
def test_from_videos_alone_it_embeds_the_player_and_not_the_patrol(method):
    kind = FEATURIZERS.load(method)
    small = {name: 12 for name in ("pairs", "batch") if hasattr(kind.tuning, name)}
    featurizer = kind.with_tuning(replace(kind.tuning, **small))
    featurizer.fit([walk(seed, 120) for seed in range(2)], 120, progress=False)
    here, later, elsewhere = featurizer.featurize([draw(10, 8, 0), draw(10, 8, 9), draw(28, 20, 0)])
    assert here @ later > 0.9 * here @ here and here @ elsewhere < 0.2 * here @ here
    (point,) = featurizer.points(here[None]) * SIDE / featurizer.frame_format.width
    assert np.linalg.norm(point - (12, 10.5)) < 4


def test_a_focused_encoder_gives_the_same_compiled_after_training_and_in_a_copy():
    featurizer, frames = pa.ForwardModelFeaturizer(), walk(0, 12)
    stacks = prepare_frames(frames, FrameFormat(80, 80))[:, None]
    for _ in range(2):
        encoder = featurizer.fit(frames, 2, progress=False).network["encoder"].eval()
        with torch.inference_mode():
            plain = encoder(to_pictures(stacks, featurizer.device))
            for each in (encoder, featurizer.copy().network["encoder"]):
                np.testing.assert_allclose(each.infer(stacks), plain, atol=1e-4)


def test_the_vae_redraws_frames_better_than_their_average():
    frames = walk(0, 12)
    vae = pa.VAEFeaturizer(32, focus=False).fit(frames, 220, progress=False)
    truth = prepare_frames(frames, vae.frame_format).astype(float)
    redrawn = vae.reconstruct(frames)
    assert np.square(redrawn - truth).mean() < truth.var(axis=0).mean() / 2
    np.testing.assert_array_equal(vae.decode(vae.featurize(frames)), redrawn)
    with pytest.raises(pa.InputError, match="shaped"):
        vae.decode(np.zeros((2, 5)))


def own_module(features=8):
    return nn.Sequential(
        nn.Conv2d(3, 4, 8, 8), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(64, features)
    )


@pytest.mark.parametrize("frozen", [False, True])
def test_fit_starts_from_the_weights_of_the_users_module(frozen):
    module = own_module().requires_grad_(not frozen)
    before = copy.deepcopy(module)
    pa.ModuleFeaturizer(module, size=32).fit(walk(0), 3, progress=False)
    moved = (module[0].weight - before[0].weight).abs().max()
    assert moved == 0 if frozen else 0 < moved < 1e-3
    assert torch.equal(module[1].running_mean, before[1].running_mean) == frozen


def test_the_users_module_comes_back_only_when_handed_over(tmp_path):
    featurizer = pa.ModuleFeaturizer(own_module(), size=32)
    featurizer.save(tmp_path / "own")
    reopened = pa.load_featurizer(tmp_path / "own", module=own_module())
    np.testing.assert_array_equal(reopened.featurize(walk(0)), featurizer.featurize(walk(0)))
    with pytest.raises(pa.InputError, match="module="):
        pa.load_featurizer(tmp_path / "own")
    with pytest.raises(pa.InputError, match="other layers"):
        pa.load_featurizer(tmp_path / "own", module=own_module(9))
    with pytest.raises(pa.InputError, match="cannot take pictures"):
        pa.ModuleFeaturizer(own_module(), size=64)
    with pytest.raises(pa.InputError, match=r"\(batch, features\)"):
        pa.ModuleFeaturizer(nn.Identity())


def test_dinov2_is_pretrained_and_reopens_from_its_own_folder(tmp_path):
    pytest.importorskip("transformers", reason="needs the dinov2 extra")
    try:
        dino = FEATURIZERS.load("dinov2")().fit(walk(0), save_to=tmp_path / "dino")
    except pa.InputError as error:
        pytest.skip(f"needs the model hub: {error}")
    features = dino.featurize(walk(0, 3))
    other_seed = FEATURIZERS.load("dinov2")().fit(walk(0), seed=1)
    for same in (other_seed, pa.load_featurizer(tmp_path / "dino")):
        np.testing.assert_allclose(same.featurize(walk(0, 3)), features, atol=1e-6)
    assert features.shape == (3, 384) and np.ptp(features, axis=0).max() > 1e-3


def fetched(method, *arguments, **options):
    pytest.importorskip("transformers", reason="needs the resnet extra")
    made = FEATURIZERS.load(method)()
    try:
        return made.retuned(options).fit(*arguments)
    except pa.InputError as error:
        pytest.skip(f"needs the model hub: {error}")


def test_resnet50s_sketch_keeps_the_cosine_distances_of_its_whole_maps():
    resnet, frames = fetched("resnet50", walk(0)), walk(0)[::9][:3]
    stacks = prepare_frames(frames, resnet.frame_format)[:, None]
    with torch.no_grad():
        maps = resnet.network["backbone"].eval()(standardised(stacks, resnet.device))
    whole = nn.functional.normalize(maps.last_hidden_state.flatten(1)).numpy()
    np.testing.assert_allclose(pdist(resnet.featurize(frames)), pdist(whole), rtol=0.06)


@pytest.mark.parametrize("method", ["xirl", "timerewarder"])
def test_a_fine_tuned_resnet_has_a_loss_that_rewards_telling_the_time_and_reopens(method, tmp_path):
    tuned = {"videos": 2, "frames": 4, "warm_up_steps": 1}
    made = fetched(method, [walk(0), walk(1)], 2, **tuned)
    made.save(tmp_path / "model")
    features = made.featurize(walk(0, 3))
    assert features.shape == (3, made.feature_vector_size) and np.ptp(features, axis=0).max() > 1e-3
    np.testing.assert_allclose(
        pa.load_featurizer(tmp_path / "model").featurize(walk(0, 3)), features
    )
    times = torch.linspace(0, 1, 9).repeat(2, 1)
    bins = torch.linspace(-1, 1, 20)
    telling = 30 * times[..., None].repeat(1, 1, made.feature_vector_size)
    if method == "timerewarder":  # logits that are a parabola around the gap
        slope = 100 * times[..., None] * bins
        telling = torch.cat([-slope, slope - 50 * bins**2], dim=2)
    assert made._loss(telling, times) < 0.6 * made._loss(0 * telling, times)
