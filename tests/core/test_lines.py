"""Every text input, as editors and spreadsheets save it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playalong import InputError
from playalong.core.lines import as_text, read_lines
from playalong.datasets.url_list import read_url_list
from playalong.games.action_files import read_actions, read_vectors
from playalong.games.zelda.level import load_level

URL = "https://a.invalid/list?id=x"
LEVEL = ["wwwww", "+A.1g", "wwwww"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("lines") / "in.csv"

    def save(*lines, encoding="utf-8-sig"):
        path.write_bytes("".join(f"{line}\r\n" for line in lines).encode(encoding))
        return path

    return save


@given(
    st.text("aZ 1é–ñß€“", min_size=1).map("x{}x".format),  # noqa: RUF001
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_each_encoding_gives_the_text_back(saved, text, encoding):
    data = text.encode(encoding)
    is_also_utf8 = encoding == "cp1252" and "\ufffd" not in data.decode(errors="replace")
    expected = data.decode() if is_also_utf8 else text
    assert read_lines(saved(text, "", text, encoding=encoding)) == [(1, expected), (3, expected)]


@pytest.mark.parametrize("data", [b"\x89PNG\0\0\0\r", b"PK\3\4\0\0", b"\x81\x8d\x90"])
def test_what_is_not_text_is_refused(tmp_path, data):
    (tmp_path / "a.xlsx").write_bytes(data)
    with pytest.raises(InputError, match=r"a\.xlsx: is not a text file"):
        read_lines(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "row",
    [
        *("{},2,5", "{};2;5", "{}\t2\t5", "{}, 2, 5", "{},2.0,5.0", "{},2-5", ",{},2,5,,"),
        *('"{}",2,5', '"{}";"2";"5"', '"{} 2 5"', '"{} 2 5 # a, b",,', "{} 2 5;;"),
        *("{},2,5,# see a/b.html", '{};2;5;"# a; b"'),
    ],
)
def test_positions_are_never_part_of_the_url(saved, row):
    (item,) = read_url_list(saved("sep=;", "URL;first;last", ";;", row.format(URL)))
    assert (item.line, item.url, item.positions) == (4, URL, (2, 5))


@pytest.mark.parametrize("row", ["{},,", "{};;;", "{},,,# best", '"{}","",""'])
def test_empty_cells_are_no_positions(saved, row):
    (item,) = read_url_list(saved(row.format(URL)))
    assert (item.url, item.positions) == (URL, None)


@pytest.mark.parametrize("end", ["a,b.mp4", "x_,360,720,.mp4/m.m3u8", "v;id=4", "?a=1,2&b=3"])
def test_a_url_keeps_its_own_commas(saved, end):
    url = f"https://a.invalid/{end}"
    items = read_url_list(saved(url, f"{url},2,5", '"https://a.invalid/?v=1,2,3"'))
    assert [item.url for item in items] == [url, url, "https://a.invalid/?v=1,2,3"]


@pytest.mark.parametrize("after", [",2", ";;5", ",2,", ",5,2", ",2,5,7", ",2,5,title", ",title"])
def test_a_row_that_cannot_be_read_is_named(saved, after):
    with pytest.raises(InputError, match=r"in\.csv, line 2: "):
        read_url_list(saved(f"{URL},1,2", URL + after))


def test_actions_come_from_a_column(saved):
    rows = ["sep=;", '"Action";', '"# a; b";', "3;", ';"4"', "5.0;# jump", "'0", "1.0e+00", '"";""']
    assert read_actions(saved(*rows), 6) == [3, 4, 5, 0, 1]


@pytest.mark.parametrize("row", ["", '""', ",", '"";""', "#####"])
def test_an_empty_cell_between_actions_is_not_dropped(saved, row):
    with pytest.raises(InputError, match="line 3: a cell has no value"):
        read_actions(saved("action", "1", row, "2"), 6)
    with pytest.raises(InputError, match="line 2: a cell has no value"):
        read_actions(saved("action", row, "2"), 6)


@pytest.mark.parametrize("row", ["0.5,,1", "0.5;;1", '0.5,"",1', "0.5\t\t1"])
def test_an_empty_cell_within_an_action_is_not_dropped(saved, row):
    with pytest.raises(InputError, match="line 2: a cell has no value"):
        read_vectors(saved("0,0", row), -np.ones(2), np.ones(2))


@pytest.mark.parametrize(
    "cell", ["#N/A", "#NULL!", "#SPILL!", "#NAME?", "#WERT!", "#NV", "#ДЕЛ/0!", "#¡VALOR!", "#N/D"]
)
def test_an_error_value_is_no_comment_in_any_file(saved, cell):
    with pytest.raises(InputError, match=r"line 2: .* is a spreadsheet's error"):
        read_actions(saved("1", cell, "2"), 6)
    with pytest.raises(InputError, match=r"line 1: .* is a spreadsheet's error"):
        read_url_list(saved(f"{URL},{cell},5"))


def test_a_typed_file_keeps_its_blank_lines_and_comments(tmp_path):
    (path := tmp_path / "a.txt").write_text("#TODO\n1\n\n#####\n2 # JUMP!\n#ROOM 2!\n3\n\n")
    assert read_actions(path, 6) == [1, 2, 3]


@pytest.mark.parametrize("row", ["1,2", "1;2", "1 2", "1\t2", "1,000", "6", "action", '"1,2"'])
def test_a_row_that_is_not_one_action_is_named(saved, row):
    with pytest.raises(InputError, match="line 2"):
        read_actions(saved("1", row), 6)


@pytest.mark.parametrize(
    "form", [",".join, ";".join, "\t".join, '"{}"'.format, "{},,".format, "'{}".format]
)
def test_a_level_comes_from_a_grid_or_a_column(saved, form):
    assert load_level(saved(*map(form, LEVEL), ",,")) == load_level("\n".join(LEVEL))


def test_an_empty_tile_is_named(saved):
    with pytest.raises(InputError, match="line 2, column 3"):
        load_level(saved("w,w,w,w,w", "+,A,,1,g", "w,w,w,w,w"))


def test_text_stays_text_in_a_table():
    for text in ("=1+1.mp4", "+a", "-a", "@a", "007", "1-2", '"a'):
        assert as_text(text) == f"'{text}"
    assert as_text("a\tb\n.mp4") == "a b .mp4" and as_text("1.mp4") == "1.mp4"
