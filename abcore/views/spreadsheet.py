"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from abcore.analysis.judged import Analysis
from abcore.reading.result import Reading
from abcore.views.rows import flat_rows

_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # The last four are the full-width forms.


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(cell, str):
        return cell
    is_formula = cell.lstrip().startswith(_STARTS_A_FORMULA) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if is_formula else cell


def safe_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_inert, row) for row in rows)
    return out.getvalue().encode("utf-8-sig")


def looks_csv(analysis: Analysis) -> bytes:
    rows = flat_rows(analysis)
    return safe_csv(list(rows[0]), (row.values() for row in rows))


def left_out_csv(reading: Reading) -> bytes:
    return safe_csv(["file", "line", "reason", "row"], reading.left_out_rows())
