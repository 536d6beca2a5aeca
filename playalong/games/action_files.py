"""Action files: one action a line, as the game's own id or as an array's numbers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.errors import InputError
from playalong.core.lines import cells, is_empty, read_rows
from playalong.core.storage import PathLike, atomic_file

TABLE_SUFFIXES = (".csv", ".tsv")
# numpy.savetxt writes 3 as 3.000e+00, and a spreadsheet marks text with an apostrophe.
_NUMBER = re.compile(r"'?\s*([-+]?\d{1,9}(?:\.\d*)?(?:[eE]\+?\d{1,2})?)\s*'?")
_HEADING = re.compile(r"actions?([ _]?ids?)?", re.IGNORECASE)
_NAME = re.compile(r"(?!(nan|inf)$)[^\W\d]\w*", re.IGNORECASE)
_INNER_EMPTY_CELL = re.compile(r"""[^\s,;'"].*?[,;\t][ '"]*[,;\t].*[^\s,;'"]""")


def read_actions(path: PathLike, action_count: int, first: int = 0) -> list[int]:
    """The file's action ids, which count from `first`. Text after # is a comment."""
    actions: list[int] = []
    for number, text in _action_lines(path, _HEADING, is_one_column=True):
        row = [text] if text.isdecimal() else cells(text)
        match = _NUMBER.fullmatch(row[0]) if len(row) == 1 else None
        value = float(match[1]) if match else np.nan
        if not (value.is_integer() and first <= value < first + action_count):
            raise InputError(
                f"{path}, line {number}: expected one action id from {first} to "
                f"{first + action_count - 1}, not {text[:40]!r}"
            )
        actions.append(int(value))
    return actions


def read_vectors(path: PathLike, low: np.ndarray, high: np.ndarray) -> list[np.ndarray]:
    """The file's actions as arrays like `low`, each within the bounds."""
    vectors: list[np.ndarray] = []
    is_whole = low.dtype.kind != "f"
    for number, text in _action_lines(path, _NAME, is_one_column=low.size == 1):
        if _INNER_EMPTY_CELL.search(text):
            raise _empty_cell(path, number)
        values: np.ndarray = np.empty(0)
        with suppress(ValueError):
            values = np.array(_words(text), float).reshape(low.shape)
        values = values if is_whole else values.astype(low.dtype)
        fits = values.shape == low.shape and ((low <= values) & (values <= high)).all()
        if not (fits and np.isfinite(values).all()) or (is_whole and (values % 1).any()):
            raise InputError(
                f"{path}, line {number}: expected {low.size} {'whole ' * is_whole}number(s) from "
                f"{low.tolist()} to {high.tolist()}, with points for decimals, not {text[:40]!r}"
            )
        vectors.append(values.astype(low.dtype))
    return vectors


def _words(text: str) -> list[str]:
    return re.findall(r"""[^\s,;'"\[\]]+""", text)


def _action_lines(
    path: PathLike, heading: re.Pattern[str], is_one_column: bool
) -> Iterator[tuple[int, str]]:
    """Each line that should hold an action, without its comment, and its number.

    An empty cell between two actions is refused, since to drop it would shift all the later ones.
    A spreadsheet of one column saves such a cell as a blank line.
    """
    is_table, count, gap = Path(path).suffix.lower() in TABLE_SUFFIXES, 0, None
    has_heading = False
    for number, line in read_rows(path):
        text, mark, comment = line.replace("\N{MINUS SIGN}", "-").partition("#")
        text = text.rstrip(',; \t"') if mark else text
        if is_empty(text):
            is_too_narrow = mark and is_empty(comment.strip("#")) and comment and is_table
            is_a_cell = not mark and (text or (is_table and is_one_column))
            if is_too_narrow or (is_a_cell and (count or has_heading)):
                gap = gap or number
        elif not count and not text[0].isdigit() and _is_heading(text, heading):
            is_table = has_heading = True
        elif gap:
            raise _empty_cell(path, gap)
        else:
            count += 1
            yield number, text
    if not count:
        raise InputError(f"{path}: holds no actions")


def _is_heading(text: str, heading: re.Pattern[str]) -> bool:
    return any(row and all(map(heading.fullmatch, row)) for row in (cells(text), _words(text)))


def _empty_cell(path: PathLike, number: int) -> InputError:
    return InputError(f"{path}, line {number}: a cell has no value; fill it in, or delete its row")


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
