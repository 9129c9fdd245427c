"""The format of a column's first time only makes reading quicker."""

import numpy as np
import pytest

from abcore.ingest import times
from abcore.ingest.cells import Cell, literals
from abcore.ingest.sources.workspace import Workspace

EXAMPLES = [
    "2026-03-02",
    "2026-03-02 10:15",
    "2026-03-02 10:15:20",
    "2026-03-02T10:15:20",
    "2026-03-02T10:15:20Z",
    "2026-03-02T10:15:20.120Z",
    "02.03.2026 10:15:20",
    "02/03/2026 10:15",
]
AWKWARD = [
    "2026-03-02 10:00 PM",
    "2026-03-02 10:00+02",
    "2026-3-2 1:00:05 PM",
    "2026-03-02 24:00:00",
    "2026-02-30 10:00:00",
    "26-03-02   10:00:00",
    "1999-03-02 10:15:20",
    "02.03.26 10:15:20  ",
    "infinity  ",
    "epoch     ",
]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize("example", EXAMPLES)
def test_any_cell_reads_the_same_whatever_the_example(example, zone):
    rng = np.random.default_rng(0)
    alike = [
        "".join(str(rng.integers(10)) if c.isdigit() and rng.random() < 0.2 else c for c in example)
        for _ in range(300)
    ]
    quick, plain = (
        times.ticks(Cell("x"), times.DATES, zone, order="dmy", example=each)
        for each in (example, "")
    )
    cells = f"unnest([{literals([*EXAMPLES, *AWKWARD, *alike])}]) AS cells(x)"
    found = Workspace().cursor().execute(f"SELECT x, {quick}, {plain} FROM {cells}").fetchall()
    assert quick != plain
    assert [row for row in found if row[1] != row[2]] == []
    assert sum(row[1] is not None for row in found) > 100
