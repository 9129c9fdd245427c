"""The check of arms that events and summaries share."""

from collections.abc import Sequence

from abcore.messages import Message, refusal, say
from abcore.plans.data import DataPlan
from abcore.plans.limits import MAX_ARMS


def check_arms(
    arms: Sequence[str], column: str | None, data: DataPlan, why: Message | str = ""
) -> None:
    """`why` may say where the other arms went."""
    if len(arms) > MAX_ARMS:
        raise refusal("too_many_arms", column=column, count=len(arms), limit=MAX_ARMS)
    if len(arms) >= 2:
        return
    found = say("too_few_arms.one", arms=arms) if arms else say("too_few_arms.none")
    key = "too_few_arms.filtered" if data.where or data.exclude_arm else "too_few_arms"
    raise refusal(key, found=found, column=column, why=why)
