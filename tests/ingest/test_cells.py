"""Numbers and dates are decided by their whole column."""

import pandas as pd
import pytest

import abcore
from tests.support.results import looks_of, refused


def value_read(*cells, **plan):
    frame = pd.DataFrame(
        {"variant": ["A"] * len(cells) + ["B"] * len(cells), "value": ["0"] * len(cells) + [*cells]}
    )
    return looks_of(abcore.analyze(frame, metric="total", value="value", **plan))[0][
        "mean_arm"
    ] * len(cells)


@pytest.mark.parametrize(
    ("cells", "total"),
    [
        (["(1,234.50)", "−2", "3-", "+4"], -1235.5),
        (["TRUE", "no", "Yes", "false"], 2),
        (["1.234", "2"], 3.234),
        (["1.234", "2,5"], 1236.5),
        (["1,234", "2.5"], 1236.5),
        (["1,23,456.5"], 123456.5),
        (["\uff11\uff12\uff0e\uff15"], 12.5),
        (["NA", "None", "", "n/a", "5"], 5),
        (["1"] * 6000 + ["2.7"], 6002.7),
        (["1.234"] * 6000 + ["2,5"], 7_404_002.5),
    ],
)
def test_numbers_are_decided_by_the_whole_column(cells, total):
    assert value_read(*cells) == pytest.approx(total)


def test_an_ambiguous_number_is_a_question(home):
    with refused("which_decimal") as question:
        value_read("1,234", "567")
    assert question.value.choices == (".", ",")
    assert value_read("1,234", decimal=".") == 1234
    assert value_read("1,234", decimal=",") == 1.234
    (home / "log.csv").write_text("variant;value\nA;1.234\nB;567\n")
    with refused("which_decimal"):
        abcore.analyze(home / "log.csv")


def first_period(*cells, **plan):
    frame = pd.DataFrame(
        {
            "user_id": range(len(cells)),
            "variant": (["A", "B"] * len(cells))[: len(cells)],
            "date": cells,
            "value": 2,
        }
    )
    return looks_of(abcore.analyze(frame, **plan))[0]["period"]


def test_dates_are_decided_by_the_whole_column():
    assert first_period("01.08.2019", "02.08.2019") == "2019-08-01"
    assert first_period(*["03/04/2026"] * 6000, "13/04/2026") == "2026-04-03"
    assert first_period(*["03/04/2026"] * 6000, "03/14/2026") == "2026-03-04"
    assert first_period("03/04/2026", "03/05/2026", date_order="dmy") == "2026-04-03"
    assert (
        first_period("2026-03-04 12:30 AM", "2026-03-04 01:30 PM", every="hour")
        == "2026-03-04T00:00"
    )
    for cells in (["03/04/2026", "03/05/2026"], ["13/04/2026", "04/14/2026", "04/05/2026"]):
        with refused("which_date_order", column="date"):
            first_period(*cells)
