"""A text file's encoding, separator and header row."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from abcore.errors import InputError, quoted
from abcore.ingest import limits
from abcore.ingest.files import FORMATS, File

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_DELIMITERS = "\t;|,\x01 "
_NUMERIC = re.compile(r"[-+]?\d[\d.,:/ T+-]*Z?")
HEAD_ROWS = 200
csv.field_size_limit(limits.MAX_LINE_BYTES)


@dataclass(frozen=True)
class Dialect:
    """A space as the delimiter means any run of spaces."""

    delimiter: str
    quote: str = '"'

    def split(self, line: str, escape: str | None = None) -> list[str]:
        """One record's fields. Raises csv.Error when its quotes do not balance."""
        if self.quote not in line:
            return line.split() if self.delimiter == " " else line.split(self.delimiter)
        if self.delimiter == " ":
            line = line.strip()
        else:  # The csv module allows spaces before an opening quote, but not after a closing one.
            line = re.sub(f"{self.quote} +(?={re.escape(self.delimiter)}|$)", self.quote, line)
        options = {"delimiter": self.delimiter, "quotechar": self.quote, "escapechar": escape}
        return next(csv.reader([line], skipinitialspace=True, strict=True, **options))  # type: ignore[arg-type]


def too_long(file: File) -> InputError:
    return InputError(f"{quoted(file.name)} has a line of over 2 MB, so it is not a table of rows. {FORMATS}")


def head_of(file: File) -> tuple[str, str]:
    """The likely encoding, and the first text. UTF-8 is only presumed: the rest of the file may still refute it."""
    with file.path.open("rb") as stream:
        head = stream.read(2 * limits.MAX_LINE_BYTES)
    encoding = next((name for bom, name in _BOMS.items() if head.startswith(bom)), "utf-8-sig")
    even, odd = head[:400:2].count(0), head[1:400:2].count(0)
    if encoding == "utf-8-sig" and max(even, odd) > len(head[:400]) / 4 and min(even, odd) < 5:
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    text = head.decode(encoding, errors="replace")
    start = text[:4000]
    if len(re.findall(r"[\x00\x02-\x08\x0e-\x19]", start)) > len(start) / 100:
        raise InputError(f"{quoted(file.name)} is not text, nor any other kind of file that can be read. {FORMATS}")
    if re.match(r"\s*<(!doctype|html|\?xml|head|body|table|meta|!--)", start, re.IGNORECASE):
        raise InputError(
            f"{quoted(file.name)} is a web page or XML, not data: perhaps a login page was saved. {FORMATS}"
        )
    if start.startswith("version https://git-lfs"):
        raise InputError(f"{quoted(file.name)} is a Git LFS pointer, not the data. Run 'git lfs pull' first.")
    if not text.strip():
        raise InputError(f"The file {quoted(file.name)} is empty. Export it again, with a header row and data.")
    return encoding, text


def head_rows(lines: Sequence[str], dialect: Dialect) -> list[list[str]]:
    rows = []
    for line in lines:
        try:
            rows.append(dialect.split(line))
        except csv.Error:
            rows.append([line])
    return rows


def sniff_dialect(lines: Sequence[str], file: File) -> Dialect:
    """The separator that gives the most lines the same number of fields, and with that the most fields."""
    if stated := re.fullmatch(r'"?sep=([^"\w])"?\W*', lines[0], re.IGNORECASE):
        return Dialect(stated[1])
    lines = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    quote = "'" if re.fullmatch(r"'[^']+'(\W+'[^']+')+\s*", lines[0]) else '"'
    scores: dict[str, tuple[float, int]] = {}
    for delimiter in _DELIMITERS:
        rows = [row for row in head_rows(lines, Dialect(delimiter, quote)) if len(row) > 1]
        if rows and (delimiter != " " or max(scores.values(), default=(0, 0))[0] < len(rows) / 4):
            width, count = Counter(map(len, rows)).most_common(1)[0]
            has_header = any(len(row) >= width - 1 and not any(map(is_numeric, row[:2])) for row in rows[:30])
            scores[delimiter] = (count * (1 if has_header else 0.5), width)
    if not scores:
        raise InputError(
            f"{quoted(file.name)} has only one column. It needs at least an arm and a value, separated by commas, "
            "semicolons or tabs."
        )
    best = max(count for count, _ in scores.values())
    return Dialect(max((d for d in scores if scores[d][0] >= 0.8 * best), key=lambda d: scores[d][1]), quote)


def is_numeric(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell.strip()))


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def header_index(rows: Sequence[Sequence[str]], name: str) -> int:
    """The first row as full as the table's own rows. Titles and notes above it are shorter, or stand apart."""
    counts = sorted(count for count in map(filled, rows) if count > 1)
    if not counts:
        raise InputError(f"{quoted(name)} has no table: it needs a header row and at least two columns.")
    usual = counts[(len(counts) - 1) // 2]
    full = [i for i, row in enumerate(rows) if filled(row) > 1 and filled(row) + (not row[0].strip()) >= usual]
    is_spaced_out = sum(not filled(row) for row in rows) > len(rows) / 3
    for index in full[:30]:
        row, below = rows[index], [other for other in rows[index + 1 :] if filled(other)]
        has_digits = any(re.search(r"\d\d", cell) for cell in row)
        stands_apart = index + 1 < len(rows) and not filled(rows[index + 1]) and not is_spaced_out
        if below and (row[0].startswith("#") or stands_apart or has_digits) and _is_all_names(below[0], below[1:]):
            continue
        if _is_data(row, below):
            break
        return index
    raise InputError(
        f"{quoted(name)} has no header row. Add a first line that names the columns, such as user,arm,value."
    )


def _recurs(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether one of a row's words comes again in its column, as labels do and names do not."""
    others = [other for other in below if [cell.strip("\ufeff") for cell in other] != list(row)]
    words = [(i, cell) for i, cell in enumerate(row) if cell.strip() and not is_numeric(cell)]
    return any(i < len(other) and other[i] == cell for i, cell in words for other in others)


def _is_all_names(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    has_figures = any(is_numeric(cell) or re.search(r"\d\d|\d[.,]\d", cell) for cell in row)
    return filled(row) > 1 and not has_figures and not _recurs(row, below)


def _is_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    numeric = sum(map(is_numeric, row))
    return numeric == filled(row) or (numeric > 0 and _recurs(row, below))
