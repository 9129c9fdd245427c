"""An experiment's per-look sums, with all that must be remembered of its files.

It is small, whatever they were.
"""

from dataclasses import dataclass, field, replace

from abcore.config.notation import Duration, Limits
from abcore.config.plan import ResolvedPlan
from abcore.core.messages import Message, Note
from abcore.core.timeline import DAY, HOUR, Timeline
from abcore.ingest.rows.account import Account
from abcore.stats.sufficient import Statistics
from abcore.stats.traffic import Arrivals

DOMINANT_SHARE = 0.25
FEWEST_TO_DOMINATE = 100
"""In a smaller arm, one user may well hold that share by chance."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Aggregates:
    plan: ResolvedPlan
    """The columns and each metric's kind are resolved in it."""
    arms: tuple[str, ...]
    timeline: Timeline
    statistics: tuple[Statistics, ...]
    """One for each of the plan's metrics."""
    arrivals: Arrivals | None
    """This says who entered which arm when. It is None if only the users at each look are known."""
    caps: tuple[Limits, ...]
    furthest_users: dict[str, Message]
    """This names the user who holds `DOMINANT_SHARE` of an arm's variance in the primary metric,
    for each arm that has one.
    """
    account: Account
    rows_by_period: dict[str, dict[int, int]] = field(default_factory=dict)
    """Each table's rows are counted by period, to show whether newer data have lost some days."""
    asked_caps: tuple[str | None, ...] = ()
    """A saved plan has each metric's cap as a number.

    These are the percentiles that were asked for.
    """
    is_outdated: bool = False
    """Whether an earlier release made these sums, under defaults that have since changed."""
    guessed: dict[str, str]
    notes: tuple[Note, ...]
    examined: tuple[str, ...] = ()
    """These are the codes of the checks for which the rows were examined."""

    @property
    def looks_to_wait(self) -> float:
        """After a user's own first look, until the user counts in the primary metric."""
        metric, timeline = self.plan.primary, self.timeline
        lengths = [metric.delay, metric.window if metric.complete_windows else None]
        period = timeline.start_ticks(2) - timeline.start_ticks(1)
        exact = sum(each.ticks / period for each in lengths if isinstance(each, Duration))
        whole = sum(each for each in lengths if isinstance(each, int))
        return exact + whole - isinstance(lengths[1], int)

    def days_to(self, look: int) -> float:
        """That the data cover, up to a look. The first and last periods may be cut short.

        Periods without dates count as days.
        """
        timeline = self.timeline
        if not timeline.is_dated:
            return look
        start, end = timeline.start_ticks(1), timeline.start_ticks(look + 1)
        if self.arrivals and len(self.arrivals.starts):
            start = max(start, int(self.arrivals.starts[0]) // DAY * DAY)
        if look == timeline.count > 1 and timeline.ends_early and timeline.data_end:
            end = timeline.data_end
        return max(end - start, HOUR) / DAY

    def head(self, count: int) -> "Aggregates":
        """The experiment as it stood at an earlier look."""
        return replace(
            self,
            timeline=self.timeline.head(count),
            statistics=tuple(each.head(count) for each in self.statistics),
            arrivals=self.arrivals and self.arrivals.head(count),
        )
