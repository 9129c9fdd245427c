"""Labels of arms, segments and covariates, numbered as they are met."""

from collections import Counter
from typing import Any

import numpy as np

from abcore.base.arrays import Bools, Ints
from abcore.messages import refusal
from abcore.parsing import missing
from abcore.parsing.labels import fold_label
from abcore.sources.workspace import numbers_of

BLANK = -1
_MOST_LABELS = 200


class LabelCodes:
    """The labels of the column that `option` names."""

    def __init__(self, column: str | None, option: str) -> None:
        self.column = column
        self.option = option
        self.codes: dict[str, int] = {}
        self.spellings: list[Counter[str]] = []

    def code(self, text: str, rows: int = 0) -> int:
        """The label's number, counting `rows` more of this spelling."""
        label = fold_label(text)
        if label in missing.LABELS:
            return BLANK
        if label not in self.codes:
            if len(self.codes) >= _MOST_LABELS:
                raise refusal(
                    "too_many_labels", option=self.option, column=self.column, limit=_MOST_LABELS
                )
            self.codes[label] = len(self.codes)
            self.spellings.append(Counter())
        code = self.codes[label]
        self.spellings[code][label if label.isdigit() else text.strip()] += rows
        return code

    def encode(self, column: Any, chosen: Bools) -> Ints:
        """An Arrow column of text without nulls as codes; BLANK in the rows not chosen."""
        if not chosen.all():
            codes = np.full(len(column), BLANK, np.int16)
            codes[chosen] = self.encode(column.filter(chosen), chosen[chosen])
            return codes
        encoded = column.dictionary_encode()
        indices = numbers_of(encoded.indices)
        texts = encoded.dictionary.to_pylist()
        counts = np.bincount(indices, minlength=len(texts))
        known = np.full(len(texts), BLANK, np.int16)
        for place in np.flatnonzero(counts):  # It may have come with more labels than it uses.
            known[place] = self.code(texts[place], int(counts[place]))
        by_row: Ints = known.take(indices)
        return by_row

    def merge(self, other: "LabelCodes") -> None:
        for spellings in other.spellings:
            for text, rows in spellings.items():
                self.code(text, rows)

    @property
    def names(self) -> list[str]:
        """Each label in its commonest spelling."""
        return [min(each, key=lambda text: (-each[text], text)) for each in self.spellings]
