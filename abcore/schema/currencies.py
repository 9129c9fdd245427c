"""Amounts in several currencies, which must not be added up."""

import re
from collections.abc import Sequence

from abcore.parsing.words import mentions, words_in
from abcore.schema import vocabulary as words
from abcore.schema.number_spelling import is_numeric
from abcore.sources.table import Table

_NAMES = ("currency", "währung", "waehrung", "devise", "moneda")
_SHORT_NAMES = ("ccy", "curr", "cur")
_A_CURRENCY = re.compile(r"[A-Z]{3}|usd|eur|gbp|jpy|[$€£¥₹]")
_ONE_CURRENCY = (
    "usd eur gbp jpy cad aud chf inr dollar euro converted normalized normalised".split()
)


def currency_columns(table: Table) -> list[str]:
    def holds_currencies(column: str) -> bool:
        if mentions(column, _NAMES):
            return not is_numeric(table, column)
        is_named = mentions(column, _SHORT_NAMES)
        return is_named and all(map(_A_CURRENCY.fullmatch, table.present(column)))

    return list(filter(holds_currencies, table.columns))


def is_money(table: Table, value: str) -> bool:
    """Beside a currency, it is unless its name or its small whole numbers say otherwise."""
    if mentions(value, _ONE_CURRENCY):
        return False
    if mentions(value, words.TAKINGS):
        return True
    if mentions(value, (*words.ALWAYS_POSITIVE, *words.COUNTED)):
        return mentions(value, ("value", "price", "cost"))
    is_small = all(re.fullmatch(r"\d{1,2}([.,]0+)?|\D+", text) for text in table.present(value))
    return mentions(value, words.MAY_BE_MONEY) or not is_small


def money_columns(table: Table, values: Sequence[str]) -> dict[str, str]:
    """For each of the values that is money, the column that says in which currency."""
    columns, found = currency_columns(table), {}
    for value in (each for each in values if columns and is_money(table, each)):
        own = set(words_in(value))
        found[value] = max(columns, key=lambda column: len(own.intersection(words_in(column))))
    return found
