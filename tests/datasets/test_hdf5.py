"""Robot episodes, laid out as the public datasets' own documents describe them."""

import cv2
import h5py
import numpy as np
import pytest
from toy_footage import walk

import playalong as pa
from playalong.datasets.video.decode import read_frames

FRAMES = walk(0, 24)


def encoded(suffix=".png"):
    return [cv2.imencode(suffix, frame[..., ::-1])[1] for frame in FRAMES]


def padded():
    rows = encoded()
    return np.array([np.pad(row, (0, max(map(len, rows)) - len(row))) for row in rows])


LAYOUTS = {
    "raw": lambda: {"data": FRAMES},
    "channels first": lambda: {"data": np.moveaxis(FRAMES, 3, 1)},
    "byte strings": lambda: {"data": np.array([row.tobytes() for row in encoded()])},
    "padded rows": lambda: {"data": padded()},
    "ragged rows": lambda: {"data": np.array(encoded(), object), "dtype": h5py.vlen_dtype("u1")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_frames(layout, tmp_path):
    with h5py.File(tmp_path / "run.hdf5", "w") as file:
        file.create_dataset("observations/top", **LAYOUTS[layout]())
        file["action"], file["labels"] = np.zeros((24, 7)), np.array([b"grab", b"place"])
    np.testing.assert_array_equal(list(read_frames(tmp_path / "run.hdf5")), FRAMES)


def test_a_file_of_many_episodes_gives_a_video_for_each_in_order(tmp_path):
    with h5py.File(tmp_path / "demos.h5", "w") as file:
        for number in (10, 2):
            file[f"data/demo_{number}/obs/front"] = FRAMES[:number]
            file[f"data/demo_{number}/obs/wrist"] = 255 - FRAMES[:number]
    size = FRAMES.shape[2:0:-1]
    for key, expected in (("front", FRAMES), ("obs/wrist", 255 - FRAMES)):
        videos = pa.generate_dataset(pa.Clip(tmp_path, key=key), None, *size)
        assert [len(video) for video in videos] == [2, 10]
        np.testing.assert_array_equal(videos[1], expected[:10])
    with pytest.raises(
        pa.InputError, match=r"demos\.h5: has several cameras.*obs/front, obs/wrist"
    ):
        pa.generate_dataset(tmp_path)
    with pytest.raises(pa.InputError, match="2 episodes"):
        next(read_frames(pa.Clip(tmp_path / "demos.h5", key="front")))


def test_tdc_trains_on_costars_files_and_passes_over_broken_ones(cli, tmp_path):
    (folder := tmp_path / "episodes").mkdir()
    for name, count in (("1.success.h5f", 24), ("2.error.failure.h5f", 0)):
        with h5py.File(folder / name, "w") as file:
            for key, suffix in (("image", ".jpg"), ("depth_image", ".png")):
                file[key] = np.array([row.tobytes() for row in encoded(suffix)])[:count]
    (folder / "3.h5f").write_text("cut short")
    flags = ("--key", "image", "--steps", 2, "--crop-size", 16, "--json")
    trained = cli("train", "tdc", folder, *flags, "--out", tmp_path / "model")
    assert [trained.figures[key] for key in ("videos", "frames", "steps")] == [1, 24, 2]
    assert "failure.h5f: holds no" in trained.err and "3.h5f: cannot be read" in trained.err


def frames_of(path, key=None):
    return pa.generate_dataset(pa.Clip(path, key=key), None, *FRAMES.shape[2:0:-1])


def test_robomimics_second_copy_of_a_camera_is_no_episode(tmp_path):
    with h5py.File(path := tmp_path / "image.hdf5", "w") as file:
        for demo in ("demo_0", "demo_1"):
            file[f"data/{demo}/obs/agentview_image"] = FRAMES[:-1]
            file[f"data/{demo}/next_obs/agentview_image"] = FRAMES[1:]
    for key in (None, "agentview_image"):
        np.testing.assert_array_equal(list(frames_of(path, key)), [FRAMES[:-1]] * 2)
    np.testing.assert_array_equal(frames_of(path, "next_obs/agentview_image")[0], FRAMES[1:])


@pytest.mark.parametrize("name", ["camera_{}/rgb", "data/demo_0/obs/cam{}/rgb", "images/{}/rgb"])
def test_numbered_cameras_are_not_episodes(tmp_path, name):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file[name.format(0)], file[name.format(1)] = FRAMES, 255 - FRAMES
    for key in (None, "rgb"):
        with pytest.raises(pa.InputError, match="has several cameras"):
            frames_of(path, key)
    np.testing.assert_array_equal(list(frames_of(path, name.format(1))), [255 - FRAMES])


def test_alohas_compressed_frames_keep_their_colours(tmp_path):
    rows = [cv2.imencode(".png", frame)[1] for frame in FRAMES]  # as its recorder does, from RGB
    with h5py.File(path := tmp_path / "episode_0.hdf5", "w") as file:
        file.attrs["compress"] = True
        file["observations/images/cam_high"] = [np.pad(row, (0, 999 - len(row))) for row in rows]
    np.testing.assert_array_equal(frames_of(path)[0], FRAMES)


@pytest.mark.parametrize(("convention", "rows"), [("opengl", -1), ("opencv", 1), (None, -1)])
def test_liberos_frames_are_upright(tmp_path, convention, rows):
    with h5py.File(path := tmp_path / "task_demo.hdf5", "w") as file:
        file["data/demo_0/obs/agentview_rgb"] = FRAMES[:, ::rows]
        if convention:
            file["data"].attrs["macros_image_convention"] = convention
    np.testing.assert_array_equal(frames_of(path)[0], FRAMES)


@pytest.mark.parametrize(
    ("shape", "cause"), [((2, 90_000, 90_000, 3), "pixels a side"), ((10**8, 8, 8, 3), "hours")]
)
def test_an_array_past_the_limits_is_refused_before_it_is_read(tmp_path, shape, cause):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("image", shape, np.uint8, chunks=(1, 8, 8, 3))
    for read in (pa.generate_dataset, lambda path: next(read_frames(path))):
        with pytest.raises(pa.InputError, match=rf"a\.h5: .*{cause}"):
            read(path)


def test_an_encoded_picture_past_the_limit_is_refused(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["image"] = [cv2.imencode(".png", np.zeros((4, 9000), np.uint8))[1]] * 2
    with pytest.raises(pa.InputError, match="over the limit of 8192"):
        pa.generate_dataset(path)
