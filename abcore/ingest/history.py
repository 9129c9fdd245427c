"""Each metric's own history as its covariate, where the rows reach back before the experiment."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from abcore.config.metric import PRE_EXPERIMENT
from abcore.config.plan import ResolvedPlan
from abcore.core.messages import Note, note
from abcore.core.timeline import DAY, FROM_THE_START, NEVER
from abcore.ingest.rows.extraction import Extraction
from abcore.ingest.rows.membership import Groups
from abcore.ingest.rows.scan import Scanner
from abcore.ingest.rows.tally import Tally
from abcore.metrics.registry import history_of, quantities_of

_LEAST_SHARE = 0.02
"""With history for a smaller share of the users, there is nothing to gain from it."""


def with_history(plan: ResolvedPlan, places: Collection[int]) -> ResolvedPlan:
    """Give the metrics at these places their history as a covariate."""
    metrics = (
        replace(metric, covariates=(PRE_EXPERIMENT,)) if place in places else metric
        for place, metric in enumerate(plan.metrics)
    )
    return replace(plan, metrics=tuple(metrics))


@dataclass(frozen=True, kw_only=True)
class Past:
    """What the scan has shown of the time before the experiment."""

    began: int
    tried: Collection[int]
    """The metrics at these places take their history unasked, if enough users have one."""
    extraction: Extraction
    """It asks for no history that will not be used."""
    notes: list[Note]

    @staticmethod
    def of(extraction: Extraction, scanner: Scanner, arms: Groups, undecided: list[int]) -> "Past":
        """A start that cuts off days on which users had arms leaves no history to trust unasked.

        The experiment may have begun before the earliest row that a database was asked for.
        """
        began = _beginning(extraction, scanner, arms)
        is_trimmed = began < _start_of_day(extraction, extraction.span.start)
        has_earlier_rows = any(span.first < began for span in scanner.times.spans.values())
        tried = undecided if has_earlier_rows and not is_trimmed else []
        wanted = quantities_of(with_history(extraction.layout.plan, tried))
        slots = {quantity: extraction.slots[quantity] for quantity in wanted}
        notes = [note("history_unused", level="info")] if is_trimmed and 0 in undecided else []
        return Past(
            began=began, tried=tried, extraction=replace(extraction, slots=slots), notes=notes
        )

    def plan_given(self, tally: Tally) -> ResolvedPlan:
        """Give the plan, with history for each metric in which enough users have one."""
        plan, fewest = self.extraction.layout.plan, _LEAST_SHARE * tally.users.sum()
        users = {
            each: tally.with_history[history_of(plan.metrics[each]).rows] for each in self.tried
        }
        return with_history(plan, [place for place in users if users[place] > fewest])


def _beginning(extraction: Extraction, scanner: Scanner, arms: Groups) -> int:
    """Find the ticks before which no user can have met the experiment.

    That is the start of the day of the first exposure, and not each user's own entry, so an
    exposure that was logged late cannot leak the effect into a user's history. Where no row says
    when users were exposed, it is the plan's start.
    """
    of_arms = scanner.first_exposures[np.flatnonzero(arms.of_label >= 0)]
    first = int(of_arms.min(initial=NEVER))
    if first == FROM_THE_START or not (extraction.layout.assigning.arm and extraction.time):
        return extraction.span.start
    return _start_of_day(extraction, first)


def _start_of_day(extraction: Extraction, ticks: int) -> int:
    is_dated = extraction.time and not extraction.time.is_numbered
    return ticks // DAY * DAY if is_dated and ticks > -NEVER else ticks
