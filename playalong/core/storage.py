"""Saved things: folders with a JSON description, written atomically and read without pickle."""

import errno
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playalong.core.checksums import checksum, is_checked
from playalong.core.errors import InputError, require_path
from playalong.core.migrations import FORMAT_VERSIONS, migrate
from playalong.core.scratch import PREFIX, clear_leftovers, retired_name, scratch_beside

PathLike = str | os.PathLike[str]

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, None)  # NumPy's short write has no number


class _NoRoomError(InputError):
    def __str__(self) -> str:
        return f"{self.args[0]}: cannot be written; is the disk full? ({self.args[1]})"


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Name `path` if the disk fills up inside the block, also while a part of it is written."""
    from safetensors import SafetensorError

    try:
        yield
    except _NoRoomError as error:
        raise _NoRoomError(path, error.args[1]) from error
    except (OSError, SafetensorError) as error:
        if isinstance(error, ChildProcessError) or getattr(error, "errno", None) not in _NO_ROOM:
            raise
        raise _NoRoomError(path, getattr(error, "strerror", None) or error) from error


def _prepare(path: PathLike) -> None:
    require_path(out=path)
    parent = next((folder for folder in Path(path).absolute().parents if folder.exists()), None)
    if parent is not None and not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"{path}: cannot be written, as {parent} is not a writable folder")
    clear_leftovers(Path(path).resolve())


def check_file_is_free(path: PathLike, force: bool = False) -> None:
    """Refuse an output file that would replace something. Call it before slow work."""
    _prepare(path)
    if Path(path).is_dir():
        raise InputError(f"{path}: is a folder, and a file name is needed")
    if Path(path).exists() and not force:
        raise InputError(f"{path}: already exists; choose another name or pass --force")


@contextmanager
def atomic_file(path: PathLike, force: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    check_file_is_free(path, force)
    target = Path(path).absolute()
    scratch = scratch_beside(target, target.suffix)
    try:
        with writing(path):
            scratch.touch()
            usual_mode = scratch.stat().st_mode  # safetensors would leave its files owner-only
            scratch.unlink()
            yield scratch
            scratch.chmod(usual_mode)
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_page(path: PathLike, page: str, force: bool = False) -> None:
    """Write HTML atomically. A file name in it that is not valid Unicode is escaped."""
    with atomic_file(path, force) as scratch:
        scratch.write_text(page, "utf-8", "backslashreplace")


def _description(path: PathLike, kind: str) -> dict[str, Any] | None:
    """None unless playalong wrote this folder. Empty if it did, but the file is damaged."""
    require_path(**{f"a {kind}'s folder": path})
    try:
        text = (Path(path) / f"{kind}.json").read_bytes()
    except (OSError, ValueError):
        return None
    try:
        description = json.loads(text)
    except ValueError:
        return {} if f'"playalong": "{kind}"'.encode() in text else None
    is_ours = isinstance(description, dict) and description.get("playalong") == kind
    return description if is_ours else None


def is_saved(path: PathLike, kind: str) -> bool:
    """Whether `path` is a folder that playalong wrote, holding this kind of thing."""
    return _description(path, kind) is not None


def check_folder_is_free(path: PathLike, kind: str, force: bool = False) -> None:
    """Refuse an output folder that would replace something. Call it before slow work."""
    _prepare(path)
    folder = Path(path)
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"{path}: holds the current folder; name a new folder inside it")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not is_saved(folder, kind):
        raise InputError(f"{path}: exists and is not a playalong {kind}; choose another folder")
    if not force:
        raise InputError(
            f"{path}: already holds a {kind}; choose another folder or pass --force (force=True)"
        )


@contextmanager
def atomic_folder(path: PathLike, kind: str, force: bool = False) -> Iterator[Path]:
    """Yield a scratch folder, which becomes `path` if the block succeeds.

    `force` replaces only a saved thing of the same kind, and keeps any file that the user added.
    """
    check_folder_is_free(path, kind, force)
    target = Path(path).resolve()
    scratch = scratch_beside(target)
    try:
        with writing(path):
            scratch.mkdir()
            yield scratch
            for weights in scratch.glob("*.safetensors"):
                weights.chmod(scratch.stat().st_mode & 0o666)
            check_folder_is_free(path, kind, force)
            if (old := _description(target, kind)) is not None:
                _copy_users_files(target, scratch, kind, old.get("files"))
            # Moved aside even if it is empty, since Windows renames nothing onto a folder.
            retired = target.rename(retired_name(target)) if target.exists() else None
            try:
                scratch.rename(target)
            finally:
                if retired is not None and not target.exists():
                    retired.rename(target)
                elif retired is not None:
                    shutil.rmtree(retired)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def files_in(folder: Path) -> list[str]:
    found = (p.relative_to(folder) for p in folder.rglob("*") if p.is_file() or p.is_symlink())
    return sorted(p.as_posix() for p in found if not any(n.startswith(PREFIX) for n in p.parts))


def _copy_users_files(old: Path, new: Path, kind: str, listed: Any) -> None:
    """If the list of our files is lost, ours are those that have a successor."""
    ours = {f"{kind}.json", *(listed if isinstance(listed, list) else files_in(new))}
    for name in files_in(old):
        if name in ours:
            continue
        if (new / name).exists():
            raise InputError(f"{old / name}: was not written by playalong; move it away first")
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(old / name, new / name, follow_symlinks=False)


def write_description(
    folder: Path, kind: str, fields: dict[str, Any], files: list[str] | None = None
) -> None:
    """Write `KIND.json`. Call it last: `files` defaults to all that the folder now holds."""
    files = files_in(folder) if files is None else files
    checksums = {name: [checksum(folder / name)] for name in files if is_checked(name)}
    header = {"playalong": kind, "format_version": FORMAT_VERSIONS[kind]}
    _write_json(folder, kind, {**header, **fields, "files": files, "checksums": checksums})


def _write_json(folder: Path, kind: str, description: dict[str, Any]) -> None:
    with atomic_file(folder / f"{kind}.json", force=True) as scratch:
        scratch.write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")


@contextmanager
def replacing(folder: Path, kind: str, name: str) -> Iterator[Path]:
    """`atomic_file` for an array in a saved folder. Follow it with `write_description`.

    The old and the new file both pass the check meanwhile, so a kill loses nothing.
    """
    with atomic_file(folder / name, force=True) as scratch:
        yield scratch
        description = _description(folder, kind) or {}
        if name in description.get("checksums", ()):
            description["checksums"][name].append(checksum(scratch))
            _write_json(folder, kind, description)


@contextmanager
def reading(path: PathLike, kind: str) -> Iterator[dict[str, Any]]:
    """Yield a saved thing's description; damage met inside the block becomes an InputError."""
    from safetensors import SafetensorError

    require_path(**{kind: path})
    file = Path(path) / f"{kind}.json"
    if not file.is_file():
        cause = f"it has no {file.name}" if Path(path).exists() else "no such folder"
        raise InputError(f"{path}: not a playalong {kind} ({cause})")
    try:
        description = json.loads(file.read_bytes())
        version = description["format_version"]
        if version > FORMAT_VERSIONS[kind]:
            raise InputError(f"{path}: format version {version} needs a newer playalong")
        for name, known in dict(description.get("checksums", {})).items():
            if checksum(Path(path, name)) not in known:
                raise InputError(f"{path}: this {kind} is damaged ({name} is not as it was saved)")
        migrate(kind, description)
        yield description
    except InputError as error:
        if str(error).startswith((str(path), str(Path(path)))):
            raise
        raise InputError(f"{file}: {error}") from error
    except (
        OSError,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        SafetensorError,
    ) as error:
        first_line = str(error).strip().partition("\n")[0][:200]
        cause = f"{type(error).__name__}: {first_line}"
        raise InputError(f"{path}: this {kind} is damaged ({cause})") from error
