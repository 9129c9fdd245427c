"""Which columns hold money, in which currency, and which parts of an expression are amounts."""

import re
from enum import IntEnum
from functools import partial

from abcore.ingest.cells import fold, mentions, words_in
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.sources.table import Table
from abcore.ingest.syntax import Call, Column, Node, Number, Text, walk

_NAMES = ("currency", "währung", "waehrung", "devise", "moneda")
_SIGNS = {"$": "usd", "€": "eur", "£": "gbp"}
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


def currency_of(table: Table, column: str) -> str | None:
    """Find the column that says in which currency this one is."""
    own = set(words_in(column))
    columns = table.remembered("currency columns", lambda: currency_columns(table))
    return max(columns, key=lambda each: len(own.intersection(words_in(each))), default=None)


def spellings_of(currency: str) -> list[str]:
    """A currency may be written as its code or as its sign."""
    code = code_of(currency)
    return [currency, code, *(sign for sign, own in _SIGNS.items() if own == code)]


def code_of(currency: str) -> str:
    return _SIGNS.get(currency, fold(currency))


# Which of an expression's columns are amounts. In `price * quantity` only the first is.

AMOUNT = "amount"
"""In a tree, a call of this name marks a column as an amount of money."""
_SAME_UNIT = (
    "+",
    "-",
    "abs",
    "round",
    "floor",
    "ceil",
    "coalesce",
    "least",
    "greatest",
    "nullif",
    "ln",
    "sqrt",
)
_COMPARING = ("=", "<", "<=", ">", ">=", "is", "in", "between")
_OF_A_SHARE = ("rate", "ratio", "share", "pct", "percent", "factor")


class Surety(IntEnum):
    """How sure it is that something is money."""

    NOT = 0
    BY_ITS_NUMBERS = 1
    BY_ITS_NAME = 2


def surety(table: Table, node: Node) -> Surety:
    if isinstance(node, Column):
        column = table.named(node.name)
        if not (column and currency_of(table, column) and is_money(table, column)):
            return Surety.NOT
        is_named = mentions(column, words.MAY_BE_MONEY) and not mentions(column, _OF_A_SHARE)
        return Surety.BY_ITS_NAME if is_named else Surety.BY_ITS_NUMBERS
    if not isinstance(node, Call):
        return Surety.NOT
    of_parts = [surety(table, each) for each in _giving_unit(node)]
    if node.name == "/":
        return Surety.NOT if of_parts[1] is Surety.BY_ITS_NAME else of_parts[0]
    return max(of_parts, default=Surety.NOT)


def _giving_unit(call: Call) -> tuple[Node, ...]:
    """List the arguments on whose units that of the result depends."""
    if call.name == "case":
        return (*call.arguments[1::2], call.arguments[-1])
    return call.arguments if call.name in (*_SAME_UNIT, "*", "/", "as number") else ()


def with_amounts_marked(table: Table, node: Node, is_amount: bool) -> Node:
    """Mark the columns to convert. Whatever is added to an amount, or compared with one, is one."""
    if isinstance(node, Column):
        is_converted = mentions(node.name, _ONE_CURRENCY)
        return Call(AMOUNT, (node,)) if is_amount and not is_converted else node
    if not isinstance(node, Call):
        return node
    sureties = [surety(table, each) for each in node.arguments]
    flags = [is_amount and each in _giving_unit(node) for each in node.arguments]
    if node.name in _COMPARING:
        is_free = sum(not _is_in_no_currency(each) for each in node.arguments) < 2
        flags = [not is_free and Surety.BY_ITS_NAME in sureties] * len(flags)
    elif node.name == "*":
        flags = [is_amount and at == sureties.index(max(sureties)) for at in range(2)]
    elif node.name == "/" and sureties[1] is Surety.BY_ITS_NAME:
        flags = [bool(sureties[0]), True]
    elif node.name in ("/", "round"):
        flags[1:] = [False] * len(flags[1:])
    marked = map(partial(with_amounts_marked, table), node.arguments, flags)
    return Call(node.name, tuple(marked))


def _is_in_no_currency(node: Node) -> bool:
    """Zero is the same in all of them, and a word is no amount."""
    written = (
        node.written if isinstance(node, Number) else node.text if isinstance(node, Text) else None
    )
    return written is not None and not re.search("[1-9]", written)


def amounts_in(table: Table, node: Node, *, is_a_value: bool = True) -> list[str]:
    """List the columns whose currency matters to a value, or to a condition."""
    marks = walk(with_amounts_marked(table, node, is_a_value and bool(surety(table, node))))
    own = (each.arguments[0] for each in marks if isinstance(each, Call) and each.name == AMOUNT)
    return list(dict.fromkeys(each.name for each in own if isinstance(each, Column)))
