import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.projector.projector_plugin import ProjectorPlugin
from toy_footage import draw, walk

import playalong as pa
from playalong.datasets.video.decode import read_frames
from playalong.datasets.video.encode import write_video
from playalong.featurizers.baselines import PixelFeaturizer, RandomFeaturizer
from playalong.visualize.alignment import synchronised_frames, warping_path
from playalong.visualize.explorer import explorer_page
from playalong.visualize.projection import project
from playalong.visualize.saliency import featurizer_saliency, saliency

AWKWARD = "$\\x$ <img src=x onerror=document.title=1> {{7*7}}.mp4"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plots")
    write_video(folder / "videos" / AWKWARD, walk(0, 30), 15)
    write_video(folder / "videos" / "_slow.mp4", walk(0, 30).repeat(2, axis=0), 15)
    RandomFeaturizer(16).save(folder / "random")
    pa.VAEFeaturizer().save(folder / "vae")
    return folder


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_projections_keep_clusters_apart(method):
    rng = np.random.default_rng(0)
    one, other = project([rng.normal(centre, 1, (40, 8)) for centre in (0, 30)], method)
    gap = np.linalg.norm(one[:, None] - other, axis=-1).min()
    assert one.shape == (40, 2) and gap > one.std(axis=0).max()


def test_umap_keeps_clusters_apart():
    script = """
import numpy as np, playalong as pa
rows = np.random.default_rng(0).normal(size=(30, 8)) + 30 * np.arange(2).repeat(15)[:, None]
dots = pa.visualize_embeddings([rows[:15], rows[15:]], projection="umap").axes[0].collections[0]
points, colours = np.array(dots.get_offsets()), dots.get_facecolors()
closest = np.linalg.norm(points[:, None] - points, axis=-1).argsort(axis=1)[:, 1]
print(len(np.unique(points, axis=0)), (colours[closest] == colours).all())
"""
    # Uncompiled, since in a fresh install numba would compile for over a minute.
    uncompiled = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=uncompiled, text=True)
    assert output.split() == ["30", "True"]


@pytest.mark.parametrize("embeddings", [np.ones((1, 4)), np.ones((9, 4)), np.eye(3, 1), np.eye(2)])
def test_degenerate_embeddings_still_draw(embeddings):
    points = pa.visualize_embeddings(embeddings).axes[0].collections[0].get_offsets()
    assert points.shape == (len(embeddings), 2) and np.isfinite(points).all()


@pytest.mark.parametrize("embeddings", [[], [np.ones((3, 2)), np.ones((3, 4))], [[[np.nan]]]])
def test_unusable_embeddings_are_refused(embeddings):
    with pytest.raises(pa.InputError, match="embeddings must be"):
        pa.visualize_embeddings(embeddings)


def test_a_hundred_thousand_frames_are_all_drawn(tmp_path):
    embeddings = np.random.default_rng(0).normal(size=(2, 50_000, 16))
    figure = pa.visualize_embeddings(embeddings, projection="pca", colour_by="time")
    assert len(figure.axes[0].collections[0].get_offsets()) == 100_000
    figure.savefig(tmp_path / "map.svg")
    assert (tmp_path / "map.svg").stat().st_size < 2e6


@given(st.integers(0, 99), st.integers(1, 7), st.integers(1, 7))
def test_the_warping_path_is_the_cheapest(seed, rows, columns):
    cost = np.random.default_rng(seed).random((rows, columns))
    best = {(-1, -1): 0.0}
    for i, j in np.ndindex(cost.shape):
        before = ((i - 1, j), (i, j - 1), (i - 1, j - 1))
        best[i, j] = cost[i, j] + min(best.get(cell, np.inf) for cell in before)
    path = warping_path(cost)
    assert cost[tuple(path.T)].sum() == pytest.approx(best[rows - 1, columns - 1])
    assert {tuple(step) for step in np.diff(path, axis=0)} <= {(0, 1), (1, 0), (1, 1)}


def test_a_dawdling_copy_is_brought_into_step():
    video = walk(0, 20)
    videos = [video, video.repeat(np.arange(20) % 3 + 1, axis=0)]
    embeddings = [PixelFeaturizer().featurize(frames) for frames in videos]
    joined = list(synchronised_frames(embeddings, videos))
    np.testing.assert_array_equal(joined, np.concatenate([video, video], axis=2))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_saliency_finds_the_pixels_that_a_policy_reads(dtype):
    picture = (torch.rand(4, 40, 60, generator=torch.manual_seed(0)) * 255).to(dtype)
    heat = saliency(lambda batch: batch[:, :, 28:32, 8:12], picture)
    assert np.unravel_index(heat.argmax(), heat.shape) == pytest.approx((30, 10), abs=2)
    assert heat.max() == 1 and heat[:, 30:].max() < 0.01


def test_a_featurizers_saliency_leaves_the_plain_background_dark():
    heat = featurizer_saliency(PixelFeaturizer(), [draw(4, 4, 0)], 0)
    assert heat[6:14, 6:12].max() > 0.1 and heat[:30, 30:].max() < 0.01


@pytest.mark.parametrize(
    "flags",
    [
        ("--projection", "pca", "--thumbnails", "--trajectories"),
        ("--kind", "alignment"),
        ("--kind", "neighbours"),
        ("--kind", "saliency", "--framerate", 0.4),
        ("--kind", "reconstructions"),
    ],
)
def test_each_picture_is_drawn_whatever_the_files_are_called(cli, folder, tmp_path, flags):
    model = folder / ("vae" if "reconstructions" in flags else "random")
    command = ("plot", model, folder / "videos", "--out", tmp_path / "p.png", *flags)
    assert cli(*command).code == 0
    blue, green, red = cv2.imread(str(tmp_path / "p.png")).astype(int).T
    assert ((red - green > 100) & (red - blue > 100)).sum() > 100  # the player shows
    assert "--force" in cli(*command).err


def test_the_side_by_side_video_keeps_the_first_videos_length(cli, folder, tmp_path):
    videos, out = [folder / "videos" / name for name in (AWKWARD, "_slow.mp4")], tmp_path / "v.mp4"
    assert cli("plot", folder / "random", *videos, "--kind", "alignment", "--out", out).code == 0
    assert np.shape(list(read_frames(out))) == (30, 42, 84, 3)


def test_tensorboard_reads_the_projector_export(cli, folder, tmp_path):
    out = tmp_path / "export"
    cli("plot", folder / "random", folder / "videos", "--kind", "projector", "--out", out)
    plugin = ProjectorPlugin(TBContext(logdir=str(out)))
    plugin._update_configs()
    (embedding,) = plugin._configs["."].embeddings
    assert list(embedding.tensor_shape) == [90, 16]
    assert len((out / embedding.metadata_path).read_text().splitlines()) == 91
    assert cv2.imread(str(out / embedding.sprite.image_path)).shape == (640, 640, 3)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--out", "p.txt"), "must end in"),
        (("--out", "p.png", "--kind", "reconstructions"), "only a vae"),
        (("--out", "p.png", "--kind", "alignment"), "one more video"),
    ],
)
def test_bad_plots_are_refused(cli, folder, tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    result = cli("plot", folder / "random", folder / "videos" / "_slow.mp4", *flags)
    assert result.code == 2 and cause in result.err and not list(tmp_path.iterdir())


def open_page(browser, path):
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda sent: sent.url.startswith(("data:", "file:")) or trouble.append(sent))
    page.goto(path.as_uri())
    return page, trouble


def test_the_page_shows_the_frame_under_the_pointer(browser, tmp_path):
    ramp = np.linspace(0, 1, 50_000)
    points = [np.stack([ramp, 0 * ramp + height], axis=1) for height in (0, 1)]
    frames = [np.zeros((50_000, 2, 2, 3), np.uint8) for _ in points]
    frames[0][..., 0] = frames[1][..., 2] = 255 * ramp[:, None, None]
    names = ["</script><b>bold", "second"]
    (tmp_path / "p.html").write_text(explorer_page(points, frames, names), encoding="utf-8")
    page, trouble = open_page(browser, tmp_path / "p.html")
    box = page.locator("#map").bounding_box()

    def point_at(x, y):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        name, number = page.inner_text("#caption").split(", frame ")
        pixel = page.evaluate("[...frame.getContext('2d').getImageData(40, 40, 1, 1).data]")
        return name, int(number), pixel[:3]

    middle = pytest.approx(25_000, abs=200)
    assert point_at(0.5, 0.9) == (names[0], middle, pytest.approx([128, 0, 0], abs=6))
    assert point_at(0.99, 0.1) == (names[1], 49_999, pytest.approx([0, 0, 255], abs=6))
    page.get_by_label("second").uncheck()
    assert point_at(0.5, 0.1)[0] == names[0]
    assert not trouble and page.locator("b").count() == 0


def test_file_names_stay_text_in_the_page(cli, browser, folder, tmp_path):
    out = tmp_path / "p.html"
    cli("plot", folder / "random", folder / "videos", "--projection", "pca", "--out", out)
    page, trouble = open_page(browser, out)
    assert set(page.locator("#videos label").all_inner_texts()) == {AWKWARD, "_slow.mp4"}
    assert page.title() == "playalong embeddings" and not trouble


def test_plots_draw_in_the_users_axes_and_thumbnails_cover_no_point():
    frames = [walk(seed, 30) for seed in range(2)]
    embeddings = [PixelFeaturizer().featurize(video) for video in frames]
    figure = Figure(figsize=(16, 6), layout="constrained")
    left, right = figure.subplots(1, 2)
    assert pa.visualize_embeddings(embeddings, projection="pca", frames=frames, ax=left) is figure
    assert pa.plot_neighbours(embeddings, frames, ["a", "b"], ax=right) is figure
    figure.draw_without_rendering()
    points = left.transData.transform(left.collections[0].get_offsets())
    assert len(left.child_axes) > 3
    assert not any(inset.bbox.count_contains(points) for inset in left.child_axes)
    strips = figure.subfigs[0].axes
    assert len(strips) == 16 and all(axes.bbox.x0 > left.bbox.x1 for axes in strips)


def test_a_pdf_has_truetype_fonts_and_frames_at_full_size(cli, folder, tmp_path):
    write_video(tmp_path / "large.mp4", walk(0, 8).repeat(3, axis=1).repeat(3, axis=2), 15)
    flags = ("--projection", "pca", "--thumbnails", "--out", tmp_path / "map.pdf")
    assert cli("plot", folder / "random", tmp_path / "large.mp4", *flags).code == 0
    page = (tmp_path / "map.pdf").read_bytes()
    assert b"/FontFile2" in page and b"/Type3" not in page
    assert b"/Width %d" % (3 * walk(0, 1).shape[2]) in page
