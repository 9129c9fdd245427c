"""Names and labels as people write them: when two are the same, and their order."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from abcore.parsing import missing
from abcore.parsing.cells import Cell, literal, literals

ANY = "*"
"""In place of a label, this matches any cell that is filled in."""
BLANK = "(blank)"
"""In place of a label, this matches an empty cell."""
TOTAL = (
    r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale?|average|overall)"
    r"( ?:| \(.*\)| rows| général)?"
)
"""What a row of totals is called, in any case."""


def fold(text: str) -> str:
    """Names that differ only by case or outer spaces are one."""
    return text.strip().lower()


def without_missing(texts: Iterable[str]) -> list[str]:
    """Keep the texts that are neither empty nor a word for "missing"."""
    return [text for text in texts if fold(text) not in missing.VALUES]


def fold_label(label: str) -> str:
    """Fold a label for comparing.

    Beyond what `fold` does, a spreadsheet's 1.0 is 1, wide letters are plain letters, and a closing
    full stop is dropped.
    """
    plain = fold(unicodedata.normalize("NFKC", label))
    return re.sub(r"^(\d+)[.,]0+$", r"\1", plain).removesuffix(".")


def is_total(label: str) -> bool:
    """Whether a row of totals might be called so. An arm might too."""
    return bool(re.fullmatch(TOTAL, fold(label)))


def natural_order(label: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"(\d+)", fold(label))
    return [(len(part) if part.isdigit() else 2**20, part) for part in parts]


def has_label(cell: Cell, label: str) -> str:
    """SQL for whether the cell holds this label, in any of its spellings."""
    if label == BLANK:
        return is_blank(cell)
    if label == ANY:
        return f"(NOT {is_blank(cell)})"
    return f"coalesce(lower(trim({cell.text})) IN ({literals(_spellings(label))}), false)"


def place_among(cell: Cell, labels: Sequence[str]) -> str:
    """SQL for which of these labels the cell holds, from 1; NULL for none."""
    spelt = [(each, place) for place, own in enumerate(labels, 1) for each in _spellings(own)]
    texts, places = zip(*dict.fromkeys(spelt), strict=True)
    listed = ", ".join(map(literal, texts))
    return f"{list(places)}[list_position([{listed}], lower(trim({cell.text})))]"


def _spellings(label: str) -> list[str]:
    wanted = fold_label(label)
    spellings = [wanted, fold(label)]
    if wanted.isdigit():
        spellings += [f"{wanted}.0", f"{wanted},0"]
    return spellings


def is_blank(cell: Cell) -> str:
    """SQL for whether the cell is empty, or holds a word for that."""
    # A long IN list becomes a join, which DuckDB runs on every row even inside a CASE.
    words = literals(missing.VALUES)
    return f"coalesce(list_contains([{words}], lower(trim({cell.text}))), true)"
