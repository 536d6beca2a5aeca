"""`playalong download`: fetch a list of videos and playlists."""

import warnings
from pathlib import Path
from typing import Any

from playalong.core.errors import InputError, require_path
from playalong.core.locks import sole_use_of
from playalong.core.progress import say
from playalong.core.storage import PathLike
from playalong.datasets.download import fetch, require_yt_dlp
from playalong.datasets.url_list import Item, read_url_list


def download(url_list: PathLike, out: PathLike) -> dict[str, Any]:
    """Fetch what `out` lacks, going on past any failure. Run it again to resume."""
    items = read_url_list(url_list)
    require_path(out=out)
    require_yt_dlp()
    with sole_use_of(out):
        return _fetch_all(items, url_list, out)


def _fetch_all(items: list[Item], url_list: PathLike, out: PathLike) -> dict[str, Any]:
    try:
        Path(out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot be made a folder ({error.strerror})") from error
    files: list[Path] = []
    failed = []
    for number, item in enumerate(items, 1):
        say(f"fetching {number} of {len(items)}")
        fetched = fetch(item, Path(out))
        files += fetched.files
        for cause in fetched.errors:
            warnings.warn(f"{url_list}, line {item.line}: {cause}", stacklevel=2)
            failed.append({"line": item.line, "url": item.url, "error": cause})
    return {"folder": str(out), "videos": list(map(str, dict.fromkeys(files))), "failed": failed}
