"""MkDocs hooks: pages that live outside docs/, the command reference, and equations.

The pages are written to read well in the repository too, so their links are relative to their
own files, and their equations are in GitHub's notation.
"""

import os
import re
from html import unescape
from importlib import import_module
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

from playalong.cli import COMMANDS
from playalong.cli.flags import grouped_flags, usage_of

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
OUTSIDE = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "changelog.md",
    ROOT / "CONTRIBUTING.md": "contributing.md",
    **{path: f"notebooks/{path.name}" for path in ROOT.glob("notebooks/*.*")},
}


def command_reference() -> str:
    lines = []
    for name, summary in COMMANDS.items():
        command = import_module(f"playalong.cli.{name}")
        groups = grouped_flags(command)
        lines += [f"## {name}", "", f"{summary}: `{usage_of(name, groups)}`", ""]
        lines += ["```sh", command.EXAMPLE, "```", ""]
        for title, flags in groups.items():
            lines += [f"| {title} | Meaning |", "|---|---|"]
            lines += [f"| `{flag.usage.replace('|', ' or ')}` | {flag.text} |" for flag in flags]
            lines.append("")
    return "\n".join(lines)


def on_files(files, config):
    for path, name in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(path)))


def on_page_markdown(markdown, page, **_):
    def relinked(link):
        """A link to any other file outside docs/ is left broken, which fails the build."""
        target = (Path(page.file.abs_src_path).parent / link[1]).resolve()
        inside = DOCS / OUTSIDE[target] if target in OUTSIDE else target
        return "](" + Path(os.path.relpath(inside, (DOCS / page.file.src_uri).parent)).as_posix()

    markdown = re.sub(r"\]\((?!https?:)([^)#]+)", relinked, markdown)
    return markdown.replace("<!-- commands -->", command_reference())


def on_page_content(html, **_):
    """Browsers draw MathML themselves, so the site needs no script from elsewhere."""

    def drawn(display):
        return lambda found: convert(unescape(found[1]), display=display)

    html = re.sub(r'<pre class="math"><code>(.*?)</code></pre>', drawn("block"), html, flags=re.S)
    return re.sub(r"\$<code>(.*?)</code>\$", drawn("inline"), html)
