"""The checks that events and summaries share."""

from collections.abc import Sequence

from abcore.messages import Message, Note, note, refusal, say
from abcore.plans.limits import MAX_ARMS
from abcore.plans.plan import Plan
from abcore.rows.account import Ledger, listed_rows, reason_in_words
from abcore.sources.reasons import NOT_DATA, UNREADABLE, Reason
from abcore.sources.table import Table

_MOST_UNREADABLE = 0.01


def check_bad_rows(ledger: Ledger, tables: Sequence[Table], plan: Plan) -> list[Note]:
    """A few unreadable rows are a note. More are refused, unless the plan says to skip them."""
    bad = ledger.total(*UNREADABLE)
    if not bad:
        return []
    rows = sum(table.rows for table in tables) - ledger.total(*NOT_DATA, Reason.FILTERED)
    worst = max(UNREADABLE, key=ledger.total)
    found = say(
        "bad_rows.found",
        rows=bad,
        share=bad / rows,
        cause=reason_in_words(worst),
        example=_example(ledger, tables, worst),
    )
    if bad / rows <= _MOST_UNREADABLE or plan.data.skip_bad_rows:
        return [note("bad_rows", found=found)]
    blamed = {
        Reason.BAD_VALUE: plan.primary.value,
        Reason.BAD_TIME: [plan.data.time],
        Reason.NO_USER: plan.data.user,
    }.get(worst)
    doubt = say("bad_rows.doubt", columns=blamed) if blamed else ""
    if bad == rows:
        raise refusal("bad_rows.all", found=found, doubt=doubt)
    raise refusal("bad_rows.many", found=found, doubt=doubt)


def _example(ledger: Ledger, tables: Sequence[Table], reason: Reason) -> Message | str:
    for row in listed_rows(tables, {reason: ledger.places[reason][:1]}):
        return say("bad_rows.example", line=row.line, file=row.file, text=row.text)
    return ""


def check_arms(arms: Sequence[str], plan: Plan, why: Message | str = "") -> None:
    """`why` may say where the other arms went."""
    data = plan.data
    if len(arms) > MAX_ARMS:
        raise refusal("too_many_arms", column=data.arm, count=len(arms), limit=MAX_ARMS)
    if len(arms) >= 2:
        return
    found = say("too_few_arms.one", arms=arms) if arms else say("too_few_arms.none")
    key = "too_few_arms.filtered" if data.where or data.exclude_arm else "too_few_arms"
    raise refusal(key, found=found, column=data.arm, why=why)
