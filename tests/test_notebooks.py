import runpy
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
TOOL = runpy.run_path(str(ROOT / "tools" / "render_tutorials.py"))
each_notebook = pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem
)


@each_notebook
@pytest.mark.expensive
def test_a_tutorial_runs_with_small_budgets(path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    for cell in code:
        cell.source = cell.metadata.get("quick", cell.source)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    TOOL["executed"](notebook)
    assert any("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)


@each_notebook
def test_a_tutorials_page_shows_the_present_notebook(path):
    page = (ROOT / "docs" / "tutorials" / f"{path.stem}.md").read_text("utf-8")
    for cell in nbformat.read(path, as_version=4).cells:
        assert TOOL["source_of"](cell) in page, "run `make tutorials`"
