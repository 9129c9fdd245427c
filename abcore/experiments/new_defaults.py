"""What changed when an earlier release's experiment had its rows read under today's defaults."""

from collections.abc import Iterator

from abcore.analysis.judged import Analysis
from abcore.base import timeline
from abcore.base.figures import counted, quoted
from abcore.store.history import DataChange, Entry
from abcore.views.naming import difference_of


def entries(before: Analysis, after: Analysis) -> list[Entry]:
    """One for the history, if the sums were an earlier release's and no longer are."""
    if not before.measured.is_outdated or after.measured.is_outdated:
        return []
    said = ["An earlier release had read its rows. They were now read under this one's defaults."]
    said += [*_changed_rules(before, after), *_changed_estimates(before, after)]
    return [DataChange(at=timeline.now(), text=" ".join(said))]


def _changed_rules(before: Analysis, after: Analysis) -> Iterator[str]:
    def fewer_left_out(*reasons: str) -> int:
        old, new = (
            sum(each.rows for each in own.measured.account.left_out if each.code in reasons)
            for own in (before, after)
        )
        return old - new

    if (rows := fewer_left_out("multiple_arms", "mixed_cluster")) > 0:
        yield f"Users seen in two arms now stay in the first, which adds {counted(rows, 'row')}."
    if (rows := -fewer_left_out("duplicate")) > 0:
        yield f"Events that were sent twice now count once, which takes out {counted(rows, 'row')}."
    if (rows := fewer_left_out("footer")) > 0:
        yield f"An arm that was taken for a footer now counts, with {counted(rows, 'row')}."
    bands = before.primary.bands.values()
    if after.assignment.is_stratified and not all(b.contrast.is_stratified.all() for b in bands):
        yield "Users are now compared within entry periods from the first look."
    if after.timeline.is_dated and after.timeline.timezone != "UTC":
        yield "Rows are now ordered, and windows measured, by instants and not by the wall clock."


def _changed_estimates(before: Analysis, after: Analysis) -> Iterator[str]:
    """Say how the estimate moved at the last look that both have, if the metric is the same."""
    look, arm = before.current, before.arms[before.leading_arm]
    is_comparable = (
        before.plan.primary == after.plan.primary
        and before.plan.design.control == after.plan.design.control
        and (before.timeline.first, before.timeline.unit)
        == (after.timeline.first, after.timeline.unit)
        and look <= after.timeline.count
        and arm in after.arms
    )
    if is_comparable:
        old, new = (
            difference_of(
                own.primary.bands[own.arms.index(arm)].estimate[look - 1], own.primary.kind
            )
            for own in (before, after)
        )
        moved = f"is still {new}" if old == new else f"was {old}, and is now {new}"
        yield f"The difference of {quoted(arm)} {before.timeline.when(look)} {moved}."
