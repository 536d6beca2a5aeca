"""Local processes, Ray and torchrun, each for real with two workers on loopback."""

import csv
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from corridor import CELLS, draw
from safetensors.numpy import load_file
from toy_footage import walk

import playalong as pa
from playalong.core.intervals import confidence_interval
from playalong.core.jobs import run_jobs
from playalong.datasets.video.encode import write_video

pytestmark = pytest.mark.expensive

TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address of a head that does no work, and two nodes of one core each."""
    home = tmp_path_factory.mktemp("home")
    # Without this file, Ray's head asks cloud metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 2\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, (TESTS, TESTS / "core"))))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only, on Linux too
        from ray.cluster_utils import Cluster

        node = {"object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}
        nodes = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **node})
        for _ in range(2):
            nodes.add_node(num_cpus=1, **node)
        yield nodes.address
        nodes.shutdown()


@pytest.fixture(params=["local", "ray"])
def engine(request):
    return {"ray": request.getfixturevalue("cluster")} if request.param == "ray" else {"workers": 2}


def fragile(file):
    """Kills its worker on the first try, or on every try; or fails; or just works."""
    first = not file.exists()
    file.write_text(str(os.getpid()))
    if file.name == "doomed" or (file.name == "killed" and first):
        os.kill(os.getpid(), signal.SIGKILL)
    if file.name == "bad":
        raise pa.InputError("bad input")


def test_jobs_survive_a_killed_worker_and_errors_stay_with_their_job(engine, tmp_path):
    jobs = [tmp_path / name for name in ("killed", "bad", "doomed", "fine")]
    errors = {job.name: error for job, error in run_jobs(fragile, jobs, **engine)}
    assert errors["killed"] is errors["fine"] is None and errors["doomed"] is not None
    assert isinstance(errors["bad"], pa.InputError)
    assert str(os.getpid()) not in {job.read_text() for job in jobs}


def test_a_dataset_is_the_same_on_every_engine(engine, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(3):
        write_video(f"in/{seed}.mp4", walk(seed), 15)
    Path("in/broken.mp4").write_bytes(b"\0" * 99)
    ((flag, value),) = engine.items()
    shared = cli("dataset", "in", "--out", "shared", f"--{flag}", value, "--json")
    monkeypatch.setenv("PLAYALONG_CACHE", "other-cache")
    alone = cli("dataset", "in", "--out", "alone", "--workers", 1, "--json")
    assert shared.figures == {**alone.figures, "dataset": "shared"} and "broken.mp4" in shared.err
    assert all(
        f.read_bytes() == Path("shared", f.name).read_bytes() for f in Path("alone").iterdir()
    )
    assert not list(tmp_path.glob(".partial*"))


def test_a_sweep_gives_the_same_rows_on_ray_and_skips_finished_runs(cluster, cli, tmp_path):
    clip = tmp_path / "=walk $1$.mkv"
    write_video(clip, [draw(cell) for cell in range(CELLS) for _ in range(2)], 10, quality=1)
    game = ("--env", "corridor:Corridor-v0", "--envs", 4, "--episodes", 3, "--steps", 256, "--json")
    command = ("sweep", clip, *game, "--featurizers", "default", "pixels", "--seeds", 0, 1)
    local = cli(*command, "--out", tmp_path / "local").figures
    remote = cli(*command, "--out", tmp_path / "ray", "--ray", cluster).figures
    assert not local["failed"] and not remote["failed"] and len(local["runs"]) == 4
    for part in ("runs", "table"):
        assert [{**row, "minutes": 0} for row in local[part]] == [
            {**row, "minutes": 0} for row in remote[part]
        ]
    for name in ("route/frames.npy", "agent.safetensors"):
        ours, theirs = (tmp_path / out / local["runs"][0]["run"] / name for out in ("local", "ray"))
        assert ours.read_bytes() == theirs.read_bytes()

    with Path(local["table_file"]).open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["clip"], row["seeds"]) for row in rows] == [(f"'{clip.name}", "2")] * 2
    assert Path(local["plot"]).read_bytes().startswith(b"\x89PNG")
    again = cli(*command, "--out", tmp_path / "local").figures
    assert again["skipped"] == 4 and again["runs"] == local["runs"]
    assert "another steps" in cli(*command, "--out", tmp_path / "local", "--steps", 9).err


def test_a_failed_run_is_listed_and_bad_options_stop_a_sweep_early(cli, tmp_path):
    (clip := tmp_path / "empty.mp4").touch()
    command = ("sweep", clip, "--env", "zelda", "--out", tmp_path / "out", "--seeds", 0, "--json")
    for flags in (("--featurizers", "nope"), ("--episodes", 0), ("--workers", 0)):
        assert cli(*command, *flags).code == 2 and not (tmp_path / "out").exists()
    result = cli(*command)
    assert result.code == 1 and "is empty" in result.figures["failed"][0]["error"]


def test_an_address_with_no_cluster_is_refused_at_once():
    with socket.socket() as reserved:  # bound but not listening, so nothing else can answer
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(pa.InputError, match=f"{address}: no Ray cluster"):
            list(run_jobs(print, [1], ray=address))


def test_the_confidence_interval_is_students():
    assert confidence_interval([1, 2, 3]) == pytest.approx((2 - 2.4841, 2 + 2.4841), abs=1e-3)
    assert confidence_interval([5]) == (None, None)


def torchrun(*arguments):
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1")
    command = [
        sys.executable,
        *map(str, (*launcher, "--master-port", 29500 + os.getpid() % 999, *arguments)),
    ]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_workers_have_one_workers_gradients_on_the_same_batches(tmp_path):
    from two_workers import gradients

    torchrun(TESTS / "two_workers.py", tmp_path)
    both, first = gradients(batches_per_step=2), gradients(batches_per_step=1)
    for rank in range(2):
        np.testing.assert_allclose(np.load(tmp_path / f"{rank}.npy"), both, atol=1e-6, rtol=1e-4)
    assert np.linalg.norm(both - first) > 0.1 * np.linalg.norm(both)


def test_the_train_command_runs_under_torchrun(cli, tmp_path):
    write_video(video := tmp_path / "walk.mp4", walk(0), 15)
    command = ("train", "vae", video, "--steps", 3, "--json", "--out")
    assert json.loads(torchrun("-m", "playalong", *command, tmp_path / "two"))["steps"] == 3
    cli(*command, tmp_path / "one", "--batches-per-step", 2)
    one, two = (load_file(tmp_path / name / "weights.safetensors") for name in ("one", "two"))
    name = "decoder.sprites.weight"
    np.testing.assert_allclose(one[name], two[name], atol=1e-5)
