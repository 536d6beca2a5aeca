import json
import os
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
