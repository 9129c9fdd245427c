"""Whether the amounts that count are all in one currency."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from abcore.messages import Note, note, question, refusal, suggestion
from abcore.parsing.cells import literal
from abcore.parsing.labels import ANY, BLANK, fold, is_blank, without_missing
from abcore.plans.values import Match
from abcore.schema.currencies import currency_columns, is_money
from abcore.schema.layout import Layout, TableLayout
from abcore.schema.matching import filters_on, passes

_SIGNS = {"$": "usd", "€": "eur", "£": "gbp"}
_FEW_BLANKS = 0.05


def currency_notes(layout: Layout) -> Iterator[Note]:
    with_money = [each for each in layout.tables if each.currencies]
    if layout.plan.data.currency not in (None, ANY) and not with_money:
        raise refusal("no_currency_column")
    if not (with_money or layout.plan.data.currency):
        yield from _of_users(layout)
    for laid in with_money:
        yield from _of_rows(layout, laid)


def _of_rows(layout: Layout, laid: TableLayout) -> Iterator[Note]:
    asked = layout.plan.of_table(laid.table.key).data.currency
    for value, column in laid.currencies.items() if asked != ANY else ():
        found = _currencies(layout, laid, value, column)
        others = [each for each in found if fold(each) != fold(asked or "")]
        if asked and others == found and found:
            hint = suggestion(asked, found)
            raise refusal(
                "no_such_label", option="currency", label=asked, column=column, suggestion=hint
            )
        if asked and others:
            yield note("other_currencies", value=value, currency=asked, others=others)
        elif not asked and _are_several(found):
            yield _mixed(value, column, found, "currency", [*found, ANY])


def _are_several(currencies: Sequence[str]) -> bool:
    return len({_SIGNS.get(each, fold(each)) for each in currencies}) > 1


def _mixed(value: str, column: str, found: list[str], option: str, choices: list[str]) -> Note:
    facts: dict[str, Any] = {"value": value, "column": column, "found": found, "option": option}
    asks = question("which_currency", choices=choices, **facts)
    return replace(note("mixed_currencies.column", level="alert", **facts), asks=asks)


def _of_users(layout: Layout) -> Iterator[Note]:
    """Where the assignments give each user a currency, a filter chooses among the users."""
    filtered = [column for column, _ in layout.plan.data.where]
    filtered += [column for own in layout.plan.tables for column, _ in own.where]
    values = [(name, metric.table) for metric in layout.plan.metrics for name in metric.value]
    for table in (each.table for each in layout.tables if not each.holds_outcomes):
        for column in (each for each in currency_columns(table) if each not in filtered):
            found = without_missing(table.labels(column))
            choices = [str(Match(column, label)) for label in (*found, ANY)]
            for value, name in values if _are_several(found) else ():
                if is_money(layout.called(name).table, value):
                    yield _mixed(value, column, found, "where", choices)


def _currencies(layout: Layout, laid: TableLayout, value: str, column: str) -> list[str]:
    """List the currencies of the rows that have an amount.

    Many without one may be in the home currency.
    """
    table, rows = laid.table, Counter[str]()
    where = filters_on(table, layout.plan)
    for part in table.parts:
        cell = part.cell(column)
        currency = f"IF({is_blank(cell)}, {literal(BLANK)}, upper(trim({cell.text})))"
        has_amount = f"regexp_matches({part.cell(value).text}, '[1-9]')"
        if table.is_in_spark:  # Its sample has one row of each currency, which may be any row.
            has_amount += f" OR NOT {is_blank(cell)}"
        query = f"""SELECT {currency}, count(*)
            {part.sound_rows} AND ({has_amount})
            AND {passes(part, where, laid.arm_cell(part))} GROUP BY ALL LIMIT 200"""
        rows.update(dict(part.query(query)))
    if rows[BLANK] < _FEW_BLANKS * rows.total():
        del rows[BLANK]
    return sorted(+rows, key=lambda currency: (-rows[currency], currency))
