import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from playalong.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("quick")
torch.set_num_threads(1)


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
def demo_video(tmp_path_factory):
    """The demo's way out of Montezuma's first room, as messy as `record` can make it."""
    from playalong.workflows.demo import demo_actions
    from playalong.workflows.record import record

    path = tmp_path_factory.mktemp("video") / "<b>run & co.mp4"
    extras = {"look": "uploaded", "title_card": True, "side_panel": True, "seed": 3}
    figures = record("montezuma", path, actions=demo_actions(), **extras)
    return SimpleNamespace(path=path, **figures)


@pytest.fixture(scope="session")
def demo_route(demo_video, tmp_path_factory):
    """A folder with the default route for `demo_video`."""
    from playalong.workflows.route import route

    folder = tmp_path_factory.mktemp("route") / "route"
    route(demo_video.path, "montezuma", folder, steps=20_000)
    return folder
