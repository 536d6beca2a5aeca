import gc
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from playalong.cli import main
from playalong.core import workers

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("quick")
torch.set_num_threads(1)
workers._MOST_BY_DEFAULT = 1  # spawning takes seconds, so only the tests that ask for more get them
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.setdefault("MUJOCO_GL", "osmesa")  # which draws with no screen


def pytest_collection_modifyitems(items):
    for item in items:
        if "demo_route" in item.fixturenames:  # fitting its detector takes 20 seconds
            item.add_marker(pytest.mark.expensive)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all of torch


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"{folder} is needed in CI")
        pytest.skip("needs the third-party data in ../shared")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["PLAYALONG_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(capsys):
    """Run a command in this process; `figures` is its JSON output, if it printed any."""

    def run(*arguments):
        capsys.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        figures = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(code=code, out=out, err=err, figures=figures)

    return run


@pytest.fixture(scope="module")  # while Playwright is open, no other event loop can run
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` is a path that `make` wrote, in whichever process asked first."""
    base = tmp_path_factory.getbasetemp()
    common = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def path_of(name, make):
        with FileLock(common / f"{name}.lock"):
            if not (common / name).exists():
                make(common / name)
        return common / name

    return path_of


@pytest.fixture(scope="session")
def demo_video(made_once, tmp_path_factory):
    """The demo's way out of Montezuma's first room, as messy as `record` can make it."""
    import playalong as pa

    def film(note):
        path = tmp_path_factory.mktemp("video") / "<b>run & co.mp4"
        extras = {"look": "uploaded", "title_card": True, "side_panel": True, "seed": 3}
        note.write_text(
            json.dumps(pa.record("montezuma", path, actions=pa.demo_actions(), **extras))
        )

    figures = json.loads(made_once("demo-video.json", film).read_text())
    return SimpleNamespace(path=Path(figures["video"]), **figures)


@pytest.fixture(scope="session")
def demo_route(made_once, demo_video):
    """A folder with the route that Go-Explore refines for `demo_video`."""
    from playalong.workflows.route import route

    search = {"steps": 20_000, "follower": "explore"}
    return made_once("route", lambda out: route(demo_video.path, "montezuma", out, **search))


@pytest.fixture
def start_command():
    """Start `playalong` in a process that takes Ctrl-C, as a background job's children do not."""
    children = []

    def start(arguments, log):
        program = (
            "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
            "from playalong.cli import main; sys.exit(main())"
        )
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        with log.open("w") as errors:
            command = [sys.executable, "-c", program, *map(str, arguments)]
            children.append(subprocess.Popen(command, stderr=errors, env=environment))
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.wait()
