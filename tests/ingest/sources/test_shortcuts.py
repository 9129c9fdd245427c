"""Each quicker way of reading gives what the careful way gives."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abcore
from abcore.ingest.sources import cleaning, delimited, text
from abcore.ingest.sources.formats import FileSource
from abcore.ingest.sources.part import IrregularError, Part
from abcore.ingest.sources.source import Opening
from abcore.ingest.sources.workspace import Workspace
from tests.support.logs import WEEK, written
from tests.support.results import assert_same_looks, left_out

HEADER = "user,arm,value"
CELLS = [
    "u1",
    " B ",
    "2.5",
    "",
    '"a,b"',
    '"say ""hi"""',
    "é",
    "\xa0x",
    "\tx",
    "x y",
    "Total",
    "user",
]
ODD_LINES = [
    HEADER,
    "",
    ",,",
    "u,A",
    "u,A,1,2",
    'u,A,"1',
    'u, "A",1',
    'u,A"B,1',
    "Total,,9",
    ",Sum,",
]
ROWS = st.lists(st.sampled_from(CELLS), min_size=3, max_size=3).map(",".join)
LINES = st.lists(st.one_of(ROWS, ROWS, ROWS, st.sampled_from(ODD_LINES)), min_size=1, max_size=40)
WORKSPACE = Workspace()


def opened(path):
    (part,) = FileSource.accepting(path).open(Opening(workspace=WORKSPACE))
    return part


def file_of(folder, lines):
    path = Path(folder, "log.csv")
    path.write_text("\n".join([*lines, ""]), encoding="utf-8")
    return path


@pytest.mark.slow
@settings(max_examples=150)
@given(LINES, st.sampled_from([30, 10_000]))
def test_copying_plain_lines_equals_splitting_each(lines, letters):
    def rows(shortest_run):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cleaning, "_SHORTEST_RUN", shortest_run)
            patch.setattr(text, "_BLOCK_LETTERS", letters)
            part = opened(path)
        return part.query(f"SELECT * FROM {part.relation}")

    with tempfile.TemporaryDirectory() as folder:
        path = file_of(folder, ["A title", HEADER, *["u0,A,1"] * 60, *lines, *["u0,A,1"] * 10])
        assert rows(shortest_run=1) == rows(shortest_run=10**6)


@settings(max_examples=100)
@given(LINES)
def test_the_first_rows_are_those_that_a_query_gives(lines):
    with tempfile.TemporaryDirectory() as folder:
        part = opened(file_of(folder, [HEADER, *["u0, A ,1"] * 5, *lines, *["u0,A,1"] * 60]))
        try:
            asked = replace(part, first_rows=()).sample(delimited._KNOWN_ROWS)
        except IrregularError:
            return
    known = part.first_rows
    assert len(known) >= 5 or not part.cleaned
    assert list(map(list, zip(*asked.values(), strict=True)))[: len(known)] == list(known)


@pytest.fixture
def scans(monkeypatch):
    counts, batches = [], Part.batches

    def counted(part, select, relation=""):
        counts.extend([part.rows] if " AS row_hash" in select else [])
        return batches(part, select, relation)

    monkeypatch.setattr(Part, "batches", counted)
    return counts


def in_files(folder, count):
    size = -(-len(WEEK) // count)
    return [written(WEEK[n * size : (n + 1) * size], folder / f"{n:03}.csv") for n in range(count)]


def test_small_files_are_read_by_one_query(home, clean, scans):
    in_files(home, 120)
    assert_same_looks(abcore.analyze(home), clean)
    assert scans == [len(WEEK)]


@pytest.mark.parametrize(
    ("line", "code"),
    [("x,A,never,1", "bad_time"), ('"x\ny",A,never,1', "bad_time"), ("x,A", "wrong_fields")],
)
def test_a_bad_row_among_small_files_is_named_by_its_own_file_and_line(home, clean, line, code):
    paths = in_files(home, 12)
    lines = paths[7].read_text().splitlines()
    paths[7].write_text("\n".join([*lines[:4], line, *lines[4:], ""]))
    paths[3].write_bytes(paths[3].read_bytes().replace(b"\n", b"\r\n"))
    result = abcore.analyze(home)
    assert_same_looks(result, clean)
    assert left_out(result) == {code: 1}
    assert result.to_dict()["rows"]["left_out"][0]["first_lines"] == [
        {"file": "007.csv", "line": 5}
    ]


def test_a_json_field_may_first_appear_or_change_its_shape_in_any_block(home, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_LETTERS", 40)
    records = [{"id": 1, "cart": 5}] * 4 + [{"id": 10**25 + 1, "cart": {"sum": 2.5}, "new": "x"}]
    (path := home / "log.jsonl").write_text("\n".join([*map(json.dumps, records), "{cut"]))
    part = opened(path)
    cells = ", ".join(part.cell(name).text for name in ("id", "cart.sum", "new"))
    assert part.query(f"SELECT line, {cells} {part.sound_rows}") == [
        *((line, "1", None, None) for line in (1, 2, 3, 4)),
        (5, str(10**25 + 1), "2.5", "x"),
    ]
    assert part.rows == 6


def test_a_json_number_that_was_rounded_still_shows_it(home):
    lines = ['{"id": 1.23457E+18, "note": "x"}', r'{"id": "7", "note": "a \"b\": 1e+20"}']
    (path := home / "log.jsonl").write_text("\n".join(lines))
    assert opened(path).sample() == {"id": ["1.23457E+18", "7"], "note": ["x", 'a "b": 1e+20']}
