"""Whether the amounts that count are all in one currency."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from abcore.messages import Note, note, question, refusal, suggestion
from abcore.metrics.kinds import kind_of
from abcore.parsing import missing
from abcore.parsing.labels import ANY, fold
from abcore.plans.plan import Plan
from abcore.schema.layout import Layout
from abcore.schema.matching import passes
from abcore.sources.part import Part

_MIXED = "mixed_currencies"


def currency_notes(layout: Layout) -> Iterator[Note]:
    asked = layout.plan.data.currency
    if asked and asked != ANY and not layout.events.currencies:
        raise refusal("no_currency_column")
    for value, column in layout.events.currencies.items() if asked != ANY else ():
        found = _currencies(layout, value, column)
        others = [each for each in found if fold(each) != fold(asked or "")]
        if asked and others == found and found:
            hint = suggestion(asked, found)
            raise refusal(
                "no_such_label", option="currency", label=asked, column=column, suggestion=hint
            )
        if asked and others:
            yield note("other_currencies", value=value, currency=asked, others=others)
        elif len(others) > 1:
            facts: dict[str, Any] = {"value": value, "column": column, "found": found}
            asks = question("which_currency", option="currency", choices=[*found, ANY], **facts)
            yield replace(note("mixed_currencies.column", level="alert", **facts), asks=asks)


def _currencies(layout: Layout, value: str, column: str) -> list[str]:
    """Those of the rows that have an amount."""
    table = layout.events.table
    where = [each for each in layout.plan.data.where if table.named(each.column)]

    def has_amount(part: Part) -> str:
        is_nonzero = f"coalesce(regexp_matches({part.cell(value).text}, '[1-9]'), false)"
        return f"{is_nonzero} AND {passes(part, where, layout.events.arm_cell(part))}"

    return [
        each for each in table.labels(column, 200, has_amount) if fold(each) not in missing.VALUES
    ]


def that_matter(notes: Sequence[Note], plan: Plan) -> tuple[Note, ...]:
    """Whether a user bought at all is the same in any currency."""
    amounts = {
        name for metric in plan.metrics if not kind_of(metric).is_rate for name in metric.value
    }
    return tuple(
        each for each in notes if each.code != _MIXED or each.said.facts["value"] in amounts
    )
