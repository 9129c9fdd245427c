"""One experiment gives one result, whatever holds it."""

import csv
import gzip
import zipfile

import pandas as pd
import pytest

import abcore
from tests.support.logs import WEEK, written
from tests.support.results import assert_same_looks, left_out, refused


def test_containers(home, clean):
    text = WEEK.to_csv(index=False)
    (home / "log.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(home / "log.zip", "w") as archive:
        archive.writestr("data/log.csv", text)
        archive.writestr("__MACOSX/._log.csv", b"\0\5")
        archive.writestr("README.txt", "About this export")
    WEEK.to_parquet(home / "log.parquet")
    WEEK.assign(
        timestamp=WEEK.timestamp.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ).to_parquet(home / "zoned.parquet")
    WEEK.to_json(home / "log.jsonl", orient="records", lines=True, date_format="iso")
    WEEK.to_json(home / "log.json", orient="records", indent=2, date_format="iso")
    WEEK.to_excel(home / "log.xlsx", index=False, startrow=2, startcol=1)
    for path in sorted(home.iterdir()):
        assert_same_looks(abcore.analyze(path), clean)


def test_odd_paths_read_the_file_that_was_named(home, clean):
    folder = home / "variant=Z"
    folder.mkdir()
    written(WEEK.head(50), folder / "g1.csv")
    for name in ("g[1].csv", "it's; DROP TABLE x.csv", "plain.csv.gz"):
        assert_same_looks(abcore.analyze(written(WEEK, folder / name)), clean)


def test_daily_files_are_stacked_whatever_their_dialects(home, clean):
    for day, rows in WEEK.groupby(WEEK.timestamp.dt.day):
        form = {"sep": ";", "decimal": ","} if day % 2 else {}
        rows.iloc[:, :: 1 if day % 3 else -1].to_csv(
            home / f"{day}.csv", index=False, date_format="%d/%m/%Y %H:%M:%S", **form
        )
    assert_same_looks(abcore.analyze(home), clean)


def test_one_file_an_arm(home):
    paths = [
        written(WEEK[WEEK.variant == arm].drop(columns="variant"), home / f"test_{name}.csv")
        for arm, name in (("A", "control"), ("B", "new"))
    ]
    assert_same_looks(
        abcore.analyze(paths), abcore.analyze(WEEK.replace({"A": "control", "B": "new"}))
    )


def test_a_workbook_with_several_sheets_or_error_cells(home, clean):
    with pd.ExcelWriter(path := home / "book.xlsx") as book:
        WEEK.head(30).to_excel(book, sheet_name="Pilot", index=False)
        pd.concat([WEEK, WEEK.tail(1).assign(revenue="#DIV/0!")]).to_excel(
            book, sheet_name="Main", index=False
        )
    with refused("which_sheet"):
        abcore.analyze(path)
    result = abcore.analyze(path, sheet="main")
    assert_same_looks(result, clean)
    assert left_out(result) == {"bad_value": 1}


@pytest.mark.parametrize(
    "name", ["licenses.csv", "license.csv", "readme_clicks.txt.gz", "addons.csv"]
)
def test_a_table_in_a_folder_is_never_taken_for_a_note(home, clean, name):
    (folder := home / "export").mkdir()
    WEEK[:100].to_csv(folder / name, index=False)
    WEEK[100:].to_csv(folder / "rest.csv", index=False)
    for note in ("LICENSE", "README.txt", "_SUCCESS"):
        (folder / note).write_text("Not data.")
    assert_same_looks(abcore.analyze(folder), clean)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("ending", ["", ";;"])
def test_lines_that_are_quoted_whole(home, clean, quoting, ending):
    lines = WEEK.assign(page="a, b").to_csv(index=False, quoting=quoting).splitlines()
    wrapped = ['"' + line.replace('"', '""') + '"' + ending for line in lines]
    (home / "log.csv").write_text("\n".join(wrapped))
    assert_same_looks(abcore.analyze(home / "log.csv"), clean)


def test_sheets_with_the_same_columns_may_be_stacked(home, cli, shown, clean):
    with pd.ExcelWriter(home / "book.xlsx") as book:
        WEEK[:200].to_excel(book, sheet_name="March", index=False)
        WEEK[200:].to_excel(book, sheet_name="April", index=False)
    with pytest.raises(abcore.InputError) as asked:
        abcore.analyze(home / "book.xlsx")
    assert asked.value.choices == ("March", "April", "*")
    assert_same_looks(abcore.analyze(home / "book.xlsx", sheet="*"), clean)
    cli("save", "Shop", home / "book.xlsx", "--sheet", "March", "--sheet", "April")
    assert cli("update", "Shop", "--cap", "50")[0] == 0
    assert shown()["plan"]["sheet"] == ["March", "April"]
    assert shown()["rows"]["used"] == len(WEEK)


def test_files_of_one_name_stay_apart_once_saved(home, cli, shown):
    for arm, folder in zip("AB", ("control", "new"), strict=True):
        (home / folder).mkdir()
        rows = WEEK[WEEK.variant == arm].drop(columns="variant")
        rows.to_csv(home / folder / "log.csv", index=False)
    assert cli("save", "Shop", home / "control/log.csv", home / "new/log.csv")[0] == 0
    assert cli("update", "Shop", "--cap", "50")[0] == 0
    assert shown()["comparisons"][0]["arm"] == "new"


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_typed_times_with_a_zone_are_converted(home, unit):
    zoned = WEEK.assign(timestamp=WEEK.timestamp.dt.tz_localize("UTC").dt.as_unit(unit))
    zoned.to_parquet(home / "log.parquet")
    expected = abcore.analyze(WEEK.assign(timestamp=WEEK.timestamp + pd.Timedelta(hours=9)))
    for source in (zoned, home / "log.parquet"):
        assert_same_looks(abcore.analyze(source, timezone="Asia/Tokyo"), expected)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_the_last_nanosecond_of_a_day_is_in_that_day(home, zone):
    days = WEEK.timestamp.dt.floor("D").dt.as_unit("ns")
    late = WEEK.assign(
        timestamp=(days + pd.Timedelta("1D") - pd.Timedelta("1ns")).dt.tz_localize(zone)
    )
    late.to_parquet(home / "log.parquet")
    late.to_csv(home / "log.csv", index=False)
    for source in (late, home / "log.parquet", home / "log.csv"):
        result = abcore.analyze(source)
        assert_same_looks(result, abcore.analyze(WEEK))
