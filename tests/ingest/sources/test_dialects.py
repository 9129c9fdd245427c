"""However a log is written, it gives one result; and any bytes raise only our own error."""

import contextlib
import csv
import gzip
import io
import tempfile
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abcore
from abcore import InputError
from tests.support.logs import shop_log
from tests.support.results import assert_same_looks, looks_of

LOG = (
    shop_log(users=90, days=7, start="2026-03-10")[["user_id", "variant", "timestamp", "revenue"]]
    .eval("revenue = revenue * 40")
    .round({"revenue": 2})
)
CLEAN = abcore.analyze(LOG)


def european(text):
    return text.translate(str.maketrans(",.", ".,"))


NUMBERS = [
    str,
    "{:,.2f}".format,
    "${:,.2f}".format,
    "{:.2f} USD".format,
    "{:.8e}".format,
    lambda x: f" ${x:,.2f} " if x else " $-   ",
    lambda x: f"{100 * x:.0f}%",
    lambda x: european(f"{x:.2f}"),
    lambda x: european(f"{x:,.2f} €"),
    lambda x: f"{x:,.2f}".replace(",", "\xa0").replace(".", ","),
    lambda x: f"{x:,.2f}".replace(",", "'"),
]
FORMATS = (
    "%Y-%m-%d %H:%M:%S|%Y-%m-%dT%H:%M:%S.000Z|%Y-%m-%d %H:%M:%S UTC|%Y-%m-%d %I:%M %p|%d.%m.%Y "
    "%H:%M|%d/%m/%y %H:%M|%m/%d/%Y %I:%M:%S %p"
)
FORMATS += "|%b %d, %Y|%A, %d %B %Y %H:%M|%d-%b-%y|%Y%m%d|%Y/%m/%d %H:%M|%a, %d %b %Y %H:%M:%S GMT"
FORMATS += "|%Y%m%d%H%M%S|%Y%m%dT%H%M%SZ|%a %b %d %H:%M:%S %Y|%d%b%Y:%H:%M:%S"
TIMES = [
    *(lambda t, form=form: t.strftime(form) for form in FORMATS.split("|")),
    *(lambda t, size=size: str(t.value // size) for size in (1, 10**3, 10**6, 10**9)),
    lambda t: repr((t - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)),
    lambda t: t.tz_localize("UTC").tz_convert("Asia/Kolkata").isoformat(),
    lambda t: t.tz_localize("UTC").tz_convert("America/Denver").strftime("%Y-%m-%d %H:%M%z"),
]


@pytest.mark.slow
@settings(max_examples=80)
@given(
    number=st.sampled_from(NUMBERS),
    time=st.sampled_from(TIMES),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    header=st.sampled_from(
        [
            list(LOG),
            ["User ID", "Variant", "Timestamp", "REVENUE"],
            [" userId", "variation_name ", "event_time", "amount"],
        ]
    ),
    order=st.permutations(range(5)),
    clutter=st.sets(st.sampled_from(["title", "blank", "repeat", "footer", "remarks"])),
)
def test_one_log_in_any_dialect_gives_one_result(
    number, time, delimiter, encoding, ending, quoting, header, order, clutter
):
    remark = 'said "très bien",\nthen left; ok' if "remarks" in clutter else ""
    rows = [
        [*header, "remark"],
        *(
            [
                r.user_id,
                r.variant,
                time(r.timestamp),
                number(r.revenue),
                remark * (r.Index % 9 == 0),
            ]
            for r in LOG.itertuples()
        ),
    ]
    rows = [[row[i] for i in order] for row in rows]
    rows[40:40] = [[""] * 5] * ("blank" in clutter) + rows[:1] * ("repeat" in clutter)
    rows = (
        [["Résultats", "", "", "", ""], []] * ("title" in clutter)
        + rows
        + [["Total", "", "", "", "9"]] * ("footer" in clutter)
    )
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\r\n", quoting=quoting).writerows(rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.txt")
        path.write_bytes(text.getvalue().replace("\r\n", ending).encode(encoding))
        result = abcore.analyze(path)
    assert_same_looks(result, CLEAN)
    assert result.to_dict()["rows"]["used"] == len(LOG)


def test_a_writer_may_drop_a_last_blank_and_a_count_has_no_decimals(home):
    (home / "log.csv").write_text(LOG.to_csv(index=False).replace(",0.0\n", "\n"))
    assert_same_looks(abcore.analyze(home / "log.csv"), CLEAN)
    (home / "log.csv").write_text('arm,visitors,conversions\nA,"10,000","1,000"\nB,"10,000",900\n')
    assert looks_of(abcore.analyze(home / "log.csv"))[0]["estimate"] == pytest.approx(-0.01)


def seeds():
    book, archive = io.BytesIO(), io.BytesIO()
    small, text = LOG.head(12), LOG.head(12).to_csv(index=False).encode()
    small.to_excel(book, index=False)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("log.csv", text)
    summary = (
        b"date,arm,visitors,conversions\nMar 1,A,100,5\nMar 1,B,110,7\nMar 2,A,90,4\nMar 2,B,80,9\n"
    )
    lines = small.to_json(orient="records", lines=True, date_format="iso").encode()
    return [
        text,
        text,
        text.replace(b",", b";"),
        text.decode().encode("utf-16"),
        summary,
        lines,
        gzip.compress(text),
        archive.getvalue(),
        book.getvalue(),
        small.to_parquet(),
    ]


SEEDS = seeds()
PIECES = [
    b'"',
    b"\n",
    b"\r",
    b",",
    b";",
    b"\0",
    b"\xff",
    b"{",
    b"[",
    b"'",
    b"\\",
    b" ",
    b"-",
    b"9" * 25,
    b"1e999",
    b"\xef\xbb\xbf",
    b"/",
    b"\\ud800",
    b"",
]


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.sampled_from(SEEDS),
    st.lists(
        st.tuples(
            st.floats(0, 1),
            st.sampled_from([0, 1, 1, 7, 40, 10**6]),
            st.sampled_from(PIECES) | st.binary(max_size=4),
        ),
        min_size=1,
        max_size=5,
    ),
)
def test_fuzzing_finds_only_the_projects_own_error(content, edits):
    for place, removed, added in edits:
        at = int(place * len(content))
        content = content[:at] + added + content[at + removed :]
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(InputError):
        Path(folder, "log").write_bytes(content)
        result = abcore.analyze(Path(folder, "log"), skip_bad_rows=True)
        assert result.verdict.headline in str(result)
        assert result.to_dict()["rows"]["used"] > 0
