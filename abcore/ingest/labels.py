"""Labels of arms and segments, numbered as they are met."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from abcore.arrays import Ints
from abcore.errors import InputError, quoted
from abcore.ingest import limits
from abcore.ingest.table import fold, numbers_of

BLANK = -1
_COUNTED_IN_A_BATCH = 100_000
"""Counts only choose between spellings of one label."""
# "NA" and "None" are not here: they may be an arm's name.
_ABSENT = ("", "null", "\\n", "nan", "<na>", "(not set)", "undefined")


def folded(label: str) -> str:
    """Also, a spreadsheet's 1.0 is 1, wide letters are letters, and a closing full stop is nothing."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", fold(unicodedata.normalize("NFKC", label))).removesuffix(".")


def natural_order(label: str) -> list[tuple[int, str]]:
    return [(len(part), part) if part.isdigit() else (2**20, part) for part in re.split(r"(\d+)", fold(label))]


class Labels:
    def __init__(self, column: str, option: str) -> None:
        self._column, self._option = column, option
        self.codes: dict[str, int] = {}
        self.spellings: list[Counter[str]] = []

    def code(self, text: str, rows: int = 0) -> int:
        key = folded(text)
        if key in _ABSENT:
            return BLANK
        if key not in self.codes:
            if len(self.codes) >= limits.MAX_LABELS:
                raise InputError(
                    f"The column {quoted(self._column)} has over {limits.MAX_LABELS} different labels, too many for "
                    f"--{self._option}. Name a column with a few."
                )
            self.codes[key] = len(self.codes)
            self.spellings.append(Counter())
        self.spellings[self.codes[key]][key if key.isdigit() else text.strip()] += rows
        return self.codes[key]

    def encode(self, column: Any) -> Ints:
        """An Arrow column of text without nulls, as codes."""
        encoded = column.dictionary_encode()
        indices = numbers_of(encoded.indices)
        texts = encoded.dictionary.to_pylist()
        counts = np.bincount(indices[:_COUNTED_IN_A_BATCH], minlength=len(texts))
        codes = np.array([self.code(text, int(n)) for text, n in zip(texts, counts, strict=True)], np.int16)
        by_row: Ints = codes.take(indices)
        return by_row

    @property
    def names(self) -> list[str]:
        """Each label in its commonest spelling."""
        return [min(each, key=lambda text: (-each[text], text)) for each in self.spellings]
