"""Who reached a trigger, and whether the arm had a say in it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from abcore.base.arrays import Floats, divide
from abcore.base.figures import percent, quoted
from abcore.base.timeline import NEVER
from abcore.inference.sample_ratio import failing_look
from abcore.messages import Note, note
from abcore.messages.notes import Level
from abcore.metrics.scope import Scope
from abcore.plans.plan import ResolvedPlan
from abcore.shares.changes import SEEN, has_changed
from abcore.shares.strata import EntryStrata
from abcore.sums.kernel import total_by_slot
from abcore.users.events import EventLog, Events


def trigger_notes(log: EventLog, plan: ResolvedPlan) -> Iterator[Note]:
    """The sample-ratio test covers the primary metric's trigger while the shares are steady."""
    has_steady_shares = not plan.design.split_from and not has_changed(
        log.entries.placed(log.timeline), SEEN
    )
    for metric in (each for each in plan.metrics if each.trigger):
        count = partial(_counts, Scope.of(metric, plan, log), len(log.arms), log.strata)
        users, reached, units, units_reached = np.sum(list(log.shards.map(count)), axis=0)
        facts: dict[str, Any] = {"trigger": str(metric.trigger), "metric": metric.called}
        key = "triggered" if metric.is_primary else "triggered.further"
        share = reached.sum() / users.sum()
        yield note(key, level="info", option="trigger", users=reached.sum(), share=share, **facts)
        is_covered = metric.is_primary and (has_steady_shares or not log.strata)
        if not is_covered and _is_uneven(units, units_reached):
            rates = zip(log.arms, divide(reached.sum(1), users.sum(1)), strict=True)
            seen = ", ".join(f"{percent(rate)} in {quoted(arm)}" for arm, rate in rates)
            level: Level = "warning" if metric.role == "info" else "alert"
            yield note("uneven_trigger", level=level, seen=seen, **facts)


def _counts(scope: Scope, arms: int, strata: EntryStrata | None, events: Events) -> Floats:
    """Count users and triggered users by arm and stratum, and then the same of the randomised
    units.
    """
    shape = (arms, len(strata) if strata else 1)
    stratum = strata.place_of(events.randomised_at) if strata else 0
    slot = events.arm.astype(np.intp) * shape[1] + stratum
    everyone, reached = np.arange(len(slot)), np.flatnonzero(scope.entered_at(events) < NEVER)
    one_a_unit = [
        users[np.unique(events.unit[users], return_index=True)[1]] for users in (everyone, reached)
    ]
    return np.stack(
        [total_by_slot(slot[each], None, shape) for each in (everyone, reached, *one_a_unit)]
    )


def _is_uneven(units: Floats, reached: Floats) -> bool:
    """Each stratum's triggered units should be split as all of its units are."""
    expected = divide(units, units.sum(0), 0) @ reached.sum(0)
    if not expected.sum():
        return False
    return bool(failing_look(reached.sum(1, keepdims=True), expected / expected.sum()))
