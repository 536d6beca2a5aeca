"""Each tuned path gives what the plain one does."""

import shutil
import subprocess

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from toy_footage import PatrolGameWithSnapshots, walk

import playalong as pa
from playalong.core.frames import FrameFormat, prepare_frame, prepare_frames
from playalong.datasets.registration.overlap import overlapped
from playalong.datasets.video.decode import read_frames
from playalong.featurizers.training import validation
from playalong.featurizers.training.augment import augment
from playalong.featurizers.training.encoders import PaperEncoder, mixed_precision, to_pictures

CPU = torch.device("cpu")


@given(st.integers(0, 999), st.sampled_from([1, 3]), st.integers(1, 2))
def test_batched_augmentation_matches_opencvs(seed, channels, depth):
    stacks = np.random.default_rng(seed).integers(
        256, size=(6, depth, 20, 20, channels), dtype=np.uint8
    )
    (plain, shifts), (batched, same_shifts) = (
        augment(given, 16, np.random.default_rng(seed)) for given in (stacks, torch.tensor(stacks))
    )
    difference = 255 * (to_pictures(plain, CPU) - to_pictures(batched, CPU)).abs()
    assert np.array_equal(shifts, same_shifts) and difference.mean() < 0.3 and difference.max() < 9


@given(st.integers(0, 999))
def test_the_paper_encoder_is_the_same_as_with_the_relu_before_pooling(seed):
    torch.manual_seed(seed)
    stage, pictures = PaperEncoder(3, 8, 4)[0], torch.rand(4, 3, 8, 8, requires_grad=True)
    outputs = stage(pictures), torch.max_pool2d(stage[0](pictures).relu(), 2)
    gradients = [torch.autograd.grad(output.square().sum(), pictures)[0] for output in outputs]
    assert torch.equal(*outputs) and torch.allclose(*gradients)


def first_gradients(make):
    featurizer = make().fit([walk(0)], 1, env=PatrolGameWithSnapshots(), progress=False)
    return torch.cat([p.grad.flatten() for p in featurizer.network.parameters() if p.requires_grad])


def small_tdc():
    return pa.TDCFeaturizer(16, initial_size=42, frame_stack=2, play_steps=500)


@pytest.mark.parametrize("make", [small_tdc, pa.VAEFeaturizer, pa.ForwardModelFeaturizer])
def test_footage_kept_on_the_device_trains_alike(make, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    streamed = first_gradients(make)
    monkeypatch.setattr(validation, "spare_bytes", lambda device: 2**30)
    assert torch.cosine_similarity(streamed, first_gradients(make), dim=0) > 0.95


def test_bfloat16_is_used_only_where_the_processor_has_it(monkeypatch):
    found = {}
    for native, kind in ((True, torch.bfloat16), (False, torch.float32)):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda n=native: {"avx512_bf16": n})
        with mixed_precision(CPU):
            assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == kind
        found[native] = first_gradients(pa.VAEFeaturizer)
    assert torch.cosine_similarity(found[True], found[False], dim=0) > 0.9


@pytest.mark.parametrize(
    "flags",
    [(), ("-colorspace", "bt709"), ("-color_range", "pc"), ("-vf", "setsar=2")],
    ids=str,
)
@pytest.mark.parametrize("turn", [0, 90])
def test_shrinking_while_decoding_matches_the_one_preprocessing_path(tmp_path, flags, turn):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg on PATH")
    source = ("-f", "lavfi", "-i", "testsrc2=s=320x240:d=0.2", "-pix_fmt", "yuv420p")
    subprocess.run(["ffmpeg", "-v", "error", *source, *flags, tmp_path / "a.mp4"], check=True)
    turned = ("-c", "copy", "-metadata:s:v", f"rotate={turn}", tmp_path / "b.mp4")
    subprocess.run(["ffmpeg", "-v", "error", "-i", tmp_path / "a.mp4", *turned], check=True)
    fast = pa.generate_dataset(tmp_path / "b.mp4", width=60, height=44)[0]
    plain = prepare_frames(list(read_frames(tmp_path / "b.mp4")), FrameFormat(60, 44))
    assert np.abs(fast.astype(int) - plain).mean() < 2.5  # the wrong colour matrix gives over 5


@example(84, 80, 105, True, 1)
@given(
    st.integers(5, 90), st.integers(5, 120), st.integers(5, 120), st.booleans(), st.integers(0, 99)
)
def test_a_batch_is_resized_as_its_frames_would_be_one_by_one(side, width, height, grey, seed):
    size = FrameFormat(width, height, grey)
    frames = np.random.default_rng(seed).integers(
        256, size=(4, side, side, size.shape[2]), dtype=np.uint8
    )
    one_by_one = np.array([prepare_frame(frame, size) for frame in frames])
    assert np.array_equal(prepare_frames(list(frames), size), one_by_one)
    assert np.array_equal(prepare_frames(frames, size), one_by_one)


@given(st.lists(st.integers(), max_size=20))
def test_overlapping_keeps_the_order(items):
    assert list(overlapped(str, items)) == list(map(str, items))
