"""Run the notebooks in full, and write each with its output as a page of the manual.

python tools/render_tutorials.py [NOTEBOOK ...]
"""

import base64
import io
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from PIL import Image

ROOT = Path(__file__).parents[1]
NOTEBOOKS, PAGES = ROOT / "notebooks", ROOT / "docs" / "tutorials"


def executed(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    with TemporaryDirectory() as scratch:
        for video in NOTEBOOKS.glob("*.mp4"):
            shutil.copy(video, scratch)
        return NotebookClient(notebook, resources={"metadata": {"path": scratch}}).execute()


def source_of(cell: nbformat.NotebookNode) -> str:
    """A cell as Markdown, with links that lead on from the manual's folder."""
    if cell.cell_type == "code":
        return f"```python\n{cell.source}\n```"
    return cell.source.replace("](../docs/", "](../").replace("](hop", "](../../notebooks/hop")


def write_page(path: Path) -> None:
    notebook, parts = executed(nbformat.read(path, as_version=4)), []
    for old in PAGES.glob(f"{path.stem}-*.png"):
        old.unlink()
    for number, cell in enumerate(notebook.cells):
        parts.append(source_of(cell))
        outputs = cell.get("outputs", [])
        if printed := "".join(each.text for each in outputs if each.get("name") == "stdout"):
            parts.append(f'```text title="Output"\n{printed}```')
        for data in (each.data for each in outputs if "image/png" in each.get("data", {})):
            picture = Image.open(io.BytesIO(base64.b64decode(data["image/png"]))).convert("RGB")
            picture.quantize().save(PAGES / (name := f"{path.stem}-{number}.png"), optimize=True)
            parts.append(f"![The picture that this cell draws]({name})")
    parts.insert(1, f"This page is the output of [a notebook](../../notebooks/{path.name}).")
    (PAGES / f"{path.stem}.md").write_text("\n\n".join(parts) + "\n")


if __name__ == "__main__":
    for each in map(Path, sys.argv[1:] or sorted(NOTEBOOKS.glob("*.ipynb"))):
        write_page(each)
