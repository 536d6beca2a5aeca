"""Action files: one action a line, as an id or as a continuous action's numbers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.errors import InputError
from playalong.core.lines import cells, read_lines
from playalong.core.storage import PathLike, atomic_file

# numpy.savetxt writes 3 as 3.000e+00, and a spreadsheet marks text with an apostrophe.
_NUMBER = re.compile(r"'?\s*(\+?\d{1,9}(?:\.\d*)?(?:[eE]\+?\d{1,2})?)\s*'?")
_HEADING = re.compile(r"actions?([ _]?ids?)?", re.IGNORECASE)
# A spreadsheet's error, such as #N/A, is no comment: skipping it would shift every later action.
_COMMENT = re.compile(r"#(?!N/A|(DIV/0|NUM|REF|VALUE)!|NAME\?).*")
_NAME = re.compile(r"(?!(nan|inf)$)[^\W\d]\w*", re.IGNORECASE)


def read_actions(path: PathLike, action_count: int) -> list[int]:
    """The file's action ids, each below `action_count`. Text after # is a comment."""
    actions: list[int] = []
    for number, line in read_lines(path):
        text = _COMMENT.sub("", line).strip()
        row = [text] if text.isdecimal() else cells(text.rstrip(',; \t"') if "#" in line else text)
        if not row or (not actions and len(row) == 1 and _HEADING.fullmatch(row[0])):
            continue
        match = _NUMBER.fullmatch(row[0]) if len(row) == 1 else None
        value = float(match[1]) if match else -1.0
        if not (value.is_integer() and 0 <= value < action_count):
            raise InputError(
                f"{path}, line {number}: expected one action id from 0 to {action_count - 1}, "
                f"not {text[:40]!r}"
            )
        actions.append(int(value))
    if not actions:
        raise InputError(f"{path}: holds no actions")
    return actions


def read_vectors(path: PathLike, low: np.ndarray, high: np.ndarray) -> list[np.ndarray]:
    """The file's continuous actions, each within the bounds. A first line of names is skipped."""
    vectors: list[np.ndarray] = []
    for number, line in read_lines(path):
        text = _COMMENT.sub("", line).strip()
        words = re.findall(r"""[^\s,;'"\[\]]+""", text.replace("\N{MINUS SIGN}", "-"))
        if not words or (not vectors and all(_NAME.fullmatch(word) for word in words)):
            continue
        values: np.ndarray = np.empty(0)
        with suppress(ValueError):
            values = np.array(words, float).astype(low.dtype).reshape(low.shape)
        if values.shape != low.shape or not ((low <= values) & (values <= high)).all():
            raise InputError(
                f"{path}, line {number}: expected {low.size} number(s) from {low.tolist()} to "
                f"{high.tolist()}, with points for decimals, not {text[:40]!r}"
            )
        vectors.append(values)
    if not vectors:
        raise InputError(f"{path}: holds no actions")
    return vectors


def frameskip_of(path: PathLike) -> int | None:
    """The N of a name such as run.skipN.txt."""
    match = re.search(r"\.skip(\d+)(\.|$)", Path(path).name, re.IGNORECASE)
    if match and not int(match[1]):
        raise InputError(f"{path}: the frame skip in its name must be above zero")
    return int(match[1]) if match else None


def write_actions(path: PathLike, actions: Iterable[Any], *, force: bool = False) -> None:
    def line(action: Any) -> str:
        is_vector = isinstance(action, np.ndarray)
        return " ".join(map(str, action.flat)) if is_vector else str(int(action))

    with atomic_file(path, force) as scratch:
        scratch.write_bytes("".join(f"{line(action)}\n" for action in actions).encode())
