"""What the same tables come to under another plan, with no checks and nothing kept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.aggregating import aggregate
from abcore.analysis.direction import is_undirected, with_directions
from abcore.analysis.evaluation import Analysis, evaluate
from abcore.config.plan import Plan, mending
from abcore.core import timeline
from abcore.core.formatting import finite, number, percent, quoted
from abcore.core.messages import InputError, Mend
from abcore.ingest.read import read
from abcore.ingest.rows.membership import Pivot
from abcore.ingest.sources.table import Table
from abcore.metrics.events import EventLog

_ARMS_TOLD = 4


def of_sums(sums: Aggregates) -> Analysis | None:
    """Evaluate some sums at their word. It gives None if their plan is refused."""
    try:
        return evaluate(with_directions(sums, may_guess=True), timeline.now(), checks=())
    except InputError:
        return None


def of_tables(tables: Sequence[Table], plan: Plan, pivot: Pivot | None = None) -> Analysis | None:
    """Read and evaluate the tables afresh. It gives None if the plan is refused."""
    reading = None
    try:
        reading = read(tables, plan, pivot=pivot)
        return of_sums(aggregate(reading))
    except InputError:
        return None
    finally:
        if reading and isinstance(reading.data, EventLog):
            reading.data.shards.release()


def with_results(mends: Iterable[Mend], tables: Sequence[Table], plan: Plan) -> Iterator[Mend]:
    """Give each mend that works its result."""
    for mend in mends:
        if found := of_tables(tables, plan.changed(**mending(plan.to_dict(), mend.changes))):
            yield replace(mend, result=result_of(found))


def mend_to(analysis: Analysis | None, label: str, **changes: str) -> list[Mend]:
    """Give the mend that led to an analysis, or none if there is no analysis."""
    return [Mend(label=label, changes=changes, result=result_of(analysis))] if analysis else []


def result_of(analysis: Analysis) -> str:
    """Tell the arms' plain levels at the last look, and the verdict."""
    written = percent if analysis.primary.kind.is_rate else number
    bands = list(analysis.primary.bands.items())[:_ARMS_TOLD]
    control = finite(bands[0][1].contrast.observed_mean[0, -1])
    levels = [
        f"{written(finite(band.contrast.observed_mean[1, -1]))} in {quoted(analysis.arms[arm])}"
        for arm, band in bands
    ]
    against = f"{written(control)} in {quoted(analysis.arms[analysis.control])}"
    verdict = "no longer clear" if analysis.decision.still_supported is False else analysis.ending
    has_verdict = not is_undirected(analysis.plan.primary, analysis.plan)
    return f"{', '.join(levels)} against {against}" + (
        f" (verdict: {verdict})" if has_verdict else ""
    )
