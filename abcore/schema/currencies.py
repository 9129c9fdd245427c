"""Amounts in several currencies, which must not be added up."""

from collections.abc import Sequence

from abcore.parsing.words import mentions, words_in
from abcore.schema import vocabulary as words
from abcore.sources.table import Table

_NAMES = ("currency", "ccy", "curr", "währung", "waehrung", "devise", "moneda")
_ONE_CURRENCY = (
    "usd eur gbp jpy cad aud chf inr dollar euro converted normalized normalised".split()
)


def currency_column(table: Table, value: str) -> str | None:
    """The column that says which currency this one's amounts are in, if they are money."""
    if not mentions(value, words.MAY_BE_MONEY) or mentions(value, _ONE_CURRENCY):
        return None
    columns = [column for column in currency_columns(table) if column != value]
    own = set(words_in(value))
    return max(columns, key=lambda column: len(own.intersection(words_in(column))), default=None)


def currency_columns(table: Table) -> list[str]:
    named = [column for column in table.columns if mentions(column, _NAMES)]
    return [column for column in named if not mentions(column, ("rate", "amount", "value"))]


def money_columns(table: Table, values: Sequence[str]) -> dict[str, str]:
    """For each of the values that has one, its column of currencies."""
    found = {value: currency_column(table, value) for value in values}
    return {value: column for value, column in found.items() if column}
