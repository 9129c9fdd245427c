"""Whether the amounts that count are all in one currency, or have a rate into it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from abcore.config.parts import DataPlan
from abcore.config.values import Match
from abcore.core.messages import InputError, Note, note, question, refusal, say, suggestion
from abcore.ingest.cells import ANY, BLANK, is_blank, literal, without_missing
from abcore.ingest.columns.conditions import Filters, columns_of, value_in
from abcore.ingest.columns.currencies import (
    amounts_in,
    code_of,
    currency_columns,
    currency_of,
    is_money,
)
from abcore.ingest.columns.layout import Layout, TableLayout
from abcore.ingest.columns.names import definitions_on
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.syntax import Expression

_FEW_BLANKS = 0.05


def currency_notes(layout: Layout) -> Iterator[Note]:
    """A library's rates may stand beside metrics of which none is money."""
    data = layout.plan.data
    with_money = {laid: own for laid in layout.tables if (own := _amounts_read(layout, laid))}
    if data.currency not in (None, ANY) and not with_money:
        is_idle = not layout.plan.is_of_a_log or currency_columns(layout.events.table)
        if not (data.rates and is_idle) or any(_of_users(layout)):
            raise refusal("no_currency_column")
    if not (with_money or data.currency):
        yield from _of_users(layout)
    for laid, amounts in with_money.items():
        yield from _of_rows(layout, laid, amounts)


def _amounts_read(layout: Layout, laid: TableLayout) -> dict[str, list[str]]:
    """Give each value that is money, and each condition on money, with its columns of amounts."""
    table, found = laid.table, {}
    for written in laid.currencies:
        if isinstance(value := value_in(table, written, "value"), Expression):
            found[written] = amounts_in(table, value.tree)
    for test, _ in (
        definitions_on(table, layout.plan, is_first=laid is layout.events) if table.rows else ()
    ):
        if isinstance(test, Expression) and (own := amounts_in(table, test.tree, is_a_value=False)):
            found.setdefault(test.written, own)
    return found


def require_own_currency(data: DataPlan) -> None:
    """Rates need a currency to convert into, and that one has no other rate than 1."""
    if data.rates and data.currency in (None, ANY):
        raise refusal("rates_without_currency", option="currency")
    for currency, rate in data.rates:
        if code_of(currency) == code_of(str(data.currency)) and rate != 1:
            raise refusal("rate_of_own_currency", currency=currency)


def _of_rows(layout: Layout, laid: TableLayout, amounts: Mapping[str, list[str]]) -> Iterator[Note]:
    data = layout.plan.of_table(laid.table.key).data
    asked = data.currency
    for value, read in amounts.items() if asked != ANY else ():
        column = str(currency_of(laid.table, read[0]))
        found = _currencies(layout, laid, read, column, with_every_blank=bool(data.rates))
        others = [each for each in found if code_of(each) != code_of(asked or "")]
        if data.rates:
            own = laid.table.key if layout.plan.table(laid.table.key).rates else ""
            yield from _converted(value, column, others, data, own)
        elif asked and others == found and found:
            hint = suggestion(asked, found)
            raise refusal(
                "no_such_label", option="currency", label=asked, column=column, suggestion=hint
            )
        elif asked and others:
            yield note("other_currencies", value=value, currency=asked, others=others)
        elif not asked and _are_several(found):
            mixed = _mixed(value, column, found, "currency", [*found, ANY])
            is_in_sql = {"is_in_sql": int(not laid.table.named(value))}
            yield replace(mixed, said=replace(mixed.said, facts=mixed.said.facts | is_in_sql))


def _converted(
    value: str, column: str, others: list[str], data: DataPlan, table: str
) -> Iterator[Note]:
    """`table` names the one whose own rates these are, if they are not the plan's."""
    rates = {code_of(currency): rate for currency, rate in data.rates}
    if lacking := [each for each in others if code_of(each) not in rates]:
        facts: dict[str, Any] = {"value": value, "column": column, "found": lacking}
        asked = say("which_rate", currency=data.currency, **facts)
        asks = InputError(say("which_rate.remedy", asked=asked), choices=lacking, question=asked)
        asks.table = table
        yield replace(note("mixed_currencies.no_rate", level="alert", **facts), asks=asks)
    elif others:
        used = ", ".join(f"{each} {rates[code_of(each)]:g}" for each in others)
        yield note("converted", level="info", value=value, currency=data.currency, rates=used)


def _are_several(currencies: Sequence[str]) -> bool:
    return len(set(map(code_of, currencies))) > 1


def _mixed(value: str, column: str, found: list[str], option: str, choices: list[str]) -> Note:
    facts: dict[str, Any] = {"value": value, "column": column, "found": found, "option": option}
    asks = question("which_currency", choices=choices, **facts)
    return replace(note("mixed_currencies.column", level="alert", **facts), asks=asks)


def _of_users(layout: Layout) -> Iterator[Note]:
    """Where the assignments give each user a currency, a filter chooses among the users."""
    values = [(name, metric.table) for metric in layout.plan.metrics for name in metric.value]
    for table in (each.table for each in layout.tables if not each.holds_outcomes):
        filtered = list(map(table.named, Filters.on(table, layout.plan).columns))
        for column in (each for each in currency_columns(table) if each not in filtered):
            found = without_missing(table.labels(column))
            choices = [str(Match(column, label)) for label in (*found, ANY)]
            for value, name in values if _are_several(found) else ():
                events = layout.called(name).table
                read = filter(None, map(events.named, columns_of(value_in(events, value, "value"))))
                if any(is_numeric(events, each) and is_money(events, each) for each in read):
                    yield _mixed(value, column, found, "where", choices)


def _currencies(
    layout: Layout, laid: TableLayout, amounts: list[str], column: str, *, with_every_blank: bool
) -> list[str]:
    """List the currencies of the rows that have an amount.

    Many without one may be in the home currency.
    """
    table, rows = laid.table, Counter[str]()
    filters = Filters.on(table, layout.plan)
    choosing = tuple(each for each in filters.tests if set(columns_of(each)).isdisjoint(amounts))
    filters = replace(
        filters, tests=choosing
    )  # One on the amounts cannot be judged without a rate.
    for part in table.parts:
        cell = part.cell(column)
        currency = f"IF({is_blank(cell)}, {literal(BLANK)}, upper(trim({cell.text})))"
        has_amount = " OR ".join(
            f"regexp_matches({part.cell(each).text}, '[1-9]')" for each in amounts
        )
        if table.is_in_spark:  # Its sample has one row of each currency, which may be any row.
            has_amount += f" OR NOT {is_blank(cell)}"
        query = f"""SELECT {currency}, count(*)
            {part.sound_rows} AND ({has_amount})
            AND {filters.passes(part, laid.arm_cell(part))} GROUP BY ALL LIMIT 200"""
        rows.update(dict(part.query(query)))
    if rows[BLANK] < _FEW_BLANKS * rows.total() and not with_every_blank:
        del rows[BLANK]
    return sorted(+rows, key=lambda currency: (-rows[currency], currency))
