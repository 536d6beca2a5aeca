"""Reading a text file as people save them."""

import csv
import re
from pathlib import Path

from playalong.core.errors import InputError, require_path
from playalong.core.storage import PathLike

_MAX_BYTES = 64 * 2**20
_ENCODINGS = ["utf-8", "windows-1252"]  # tried in turn, unless the file has a byte order mark
_MARKED = ("utf-16le", "utf-16be")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a"))
_EXCEL_HINT = re.compile(r'"?sep=.?"?[,;]*', re.IGNORECASE)
# Such as #N/A, #DIV/0! and #NAME?, in any language: capitals, with a slash or a closing mark.
_ERROR = re.compile(r"#([^\s#a-z]+[!?]|[^\W\d_a-z]+/[^\W\d_a-z]+|NV|YOK|GETTING_DATA)")

Lines = list[tuple[int, str]]


def read_lines(path: PathLike) -> Lines:
    """Each line that holds something, stripped, with its number from 1."""
    return [(number, line) for number, line in read_rows(path) if not is_empty(line)]


def read_rows(path: PathLike) -> Lines:
    """As `read_lines`, with the empty lines too. A spreadsheet's error value is refused."""
    from bs4 import UnicodeDammit

    require_path(file=path)
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    if len(data) > _MAX_BYTES:
        raise InputError(f"{path}: is over the limit of {_MAX_BYTES >> 20} MB for a text file")
    reading = UnicodeDammit(data, user_encodings=_ENCODINGS)
    text = reading.unicode_markup or ""
    if "\0" in text or (text and reading.original_encoding not in (*_ENCODINGS, *_MARKED)):
        raise InputError(f"{path}: is not a text file; save it as text or CSV, in UTF-8")
    rows = _numbered(text)
    for number, line in rows:
        if "#" in line and (cell := next(filter(_ERROR.fullmatch, cells(line)), None)):
            raise InputError(
                f"{path}, line {number}: {cell[:40]} is a spreadsheet's error value; mend that "
                "cell. If it is a comment, put a space after the #"
            )
    return rows


def split_lines(text: str) -> Lines:
    """As `read_lines`, from the text itself."""
    return [(number, line) for number, line in _numbered(text) if not is_empty(line)]


def is_empty(line: str) -> bool:
    """A spreadsheet writes an empty row as its separators and quotes alone."""
    return not re.search(r'[^\s,;"]', line)


def _numbered(text: str) -> Lines:
    """Less the first line, if that only tells Excel the separator."""
    lines = enumerate(map(str.strip, re.split(r"\r*\n|\r", text.translate(_INVISIBLE))), 1)
    return [(n, line) for n, line in lines if not (n == 1 and _EXCEL_HINT.fullmatch(line))]


def cells(line: str) -> list[str]:
    """A spreadsheet's row, unquoted and without the empty cells at either end."""
    separator = re.search(r"[,;\t]", re.sub(r'"[^"]*"', "", line))
    try:
        (row,) = csv.reader(
            [line], delimiter=separator[0] if separator else ",", skipinitialspace=True
        )
    except csv.Error:
        return [line]
    row = [cell.strip() for cell in row]
    filled = [index for index, cell in enumerate(row) if cell]
    return row[filled[0] : filled[-1] + 1] if filled else []


def as_text(cell: str) -> str:
    """For a table that we write. A spreadsheet would run `=A1`, and turn `007` into 7."""
    plain = "".join(c if c.isprintable() else " " for c in cell)
    return f"'{plain}" if re.match(r"""\s*([-=+@"]|[\d.,:/eE+-]+\s*$)""", plain) else plain
