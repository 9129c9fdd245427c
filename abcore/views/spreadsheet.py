"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from abcore.analysis.judged import Analysis
from abcore.reading.result import Reading
from abcore.views.rows import flat_rows

_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # The last four are the full-width forms.
_CONTROL_CODE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""All but the line end, and with those that turn the direction of writing around."""


def _inert(cell: Any) -> Any:
    """Text loses its control codes, and gets a leading apostrophe if it could run as a formula."""
    if not isinstance(cell, str):
        return cell
    text = _CONTROL_CODE.sub(" ", cell)
    return f"'{text}" if text.lstrip().startswith(_STARTS_A_FORMULA) else text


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
