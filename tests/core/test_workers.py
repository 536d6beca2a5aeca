"""Workers are spawned, take any code, and end with their leader."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil
import pytest
import torch
from corridor import CELLS, Corridor, draw
from nbclient import NotebookClient

import playalong as pa
from playalong.core.workers import at_most_threads, standing_by, working
from playalong.datasets.video.encode import write_video

pytestmark = pytest.mark.expensive

TESTS = Path(__file__).parents[1]
# No __main__ guard. Its game, featurizer and reward exist nowhere else.
SCRIPT = f"""
import os, sys
sys.path.insert(0, {str(TESTS)!r})
import gymnasium as gym, numpy as np, playalong as pa
from hall import Hall, hall_route

os.register_at_fork(after_in_child=lambda: open("forked", "w").close())
open("ran", "a").write("x")

class Noted(gym.Wrapper):
    def reset(self, **arguments):
        open(f"game-{{os.getpid()}}", "w").close()
        return super().reset(**arguments)

class Doubled(pa.Reward):
    def pay(self, episodes):
        open(f"reward-{{os.getpid()}}", "w").close()
        return [2 * progress.earned for progress in episodes]

route = pa.Route.from_video(hall_route().frames, lambda frames: frames[:, 50:52, :, 0])
options = {{"steps": 256, "envs": 4, "workers": 2, "reward": Doubled}}
result = pa.imitate(route, lambda: Noted(Hall()), "run", **options)
assert result.steps == 256 and result.used["search"]
"""


def check_two_spawned_workers_ran(folder):
    assert len(list(folder.glob("game-*"))) == len(list(folder.glob("reward-*"))) == 2
    assert (folder / "ran").read_text() == "x"


def test_a_script_with_no_guard_lambdas_and_a_factory_gets_two_workers(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    check_two_spawned_workers_ran(tmp_path)
    assert not (tmp_path / "forked").exists()


def test_a_notebook_gets_two_workers(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SCRIPT)])
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    check_two_spawned_workers_ran(tmp_path)


def test_a_worker_is_reused_and_its_error_or_death_reaches_the_leader():
    def report(number, line):
        line.send(os.getpid())
        if line.receive() == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        raise KeyError("lost")

    with standing_by(1):
        with working(1, report) as (line,):
            first = line.receive()
            line.send("fail")
            with pytest.raises(KeyError, match="lost"):
                line.receive()
        with pytest.raises(ChildProcessError, match="died"), working(1, report) as (line,):
            assert line.receive() == first != os.getpid()
            line.send("die")
            line.receive()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_busy_workers_of_either_kind_end_when_their_leader_is_killed(tmp_path, how):
    program = """
import pathlib, time
from playalong.core.jobs import run_jobs
from playalong.core.workers import standing_by
with standing_by(1):
    list(run_jobs(lambda job: (pathlib.Path(job).touch(), time.sleep(600)), ["busy"], workers=1))
"""
    leader = subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path)
    while not (tmp_path / "busy").exists():
        assert leader.poll() is None
        time.sleep(0.1)
    children = psutil.Process(leader.pid).children(recursive=True)
    leader.send_signal(how)
    leader.wait()

    def is_alive(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(children) >= 2 and not any(map(is_alive, children))


def test_a_worker_that_ignores_sigterm_as_pygame_does_is_still_ended():
    def stubborn(_, line):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        line.send(os.getpid())
        line.receive()

    with working(1, stubborn) as (line,):
        pid = line.receive()
    assert not psutil.pid_exists(pid)


@pytest.mark.expensive
def test_one_worker_also_fits_the_featurizer_on_one_thread(tmp_path):
    threads, before = set(), torch.get_num_threads()

    def columns(frames):
        threads.add(torch.get_num_threads())
        return frames.mean(axis=(1, 3))

    write_video(video := tmp_path / "a.mp4", [draw(cell) for cell in range(CELLS)], 10)
    torch.set_num_threads(2)
    try:
        asked = {"steps": 64, "envs": 2, "workers": 1, "reward_only": True, "ignore_audit": True}
        pa.imitate(video, Corridor, tmp_path / "run", featurizer=columns, **asked)
        assert threads == {1} and torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("count", [None, 0])
def test_no_count_of_workers_sets_no_limit_on_threads(count):
    before = torch.get_num_threads()
    with at_most_threads(count):
        assert torch.get_num_threads() == before
