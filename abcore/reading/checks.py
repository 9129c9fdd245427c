"""The check of arms that events and summaries share."""

from collections.abc import Sequence

from abcore.messages import Message, refusal, say
from abcore.plans.limits import MAX_ARMS
from abcore.plans.plan import Plan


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
