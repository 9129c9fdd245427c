"""New data for a saved experiment: a newer export, a further file, or sums built elsewhere."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.evaluation import Analysis
from abcore.analysis.pipeline import Pipeline
from abcore.config.notation import cap
from abcore.config.options import Stage
from abcore.config.plan import ResolvedPlan
from abcore.config.tables import ASSIGNMENTS, EVENTS, Role
from abcore.core import timeline
from abcore.core.arrays import Ints
from abcore.core.formatting import listing
from abcore.core.messages import InputError, Message, refusal
from abcore.core.work import Progress, no_progress
from abcore.experiments import merging
from abcore.experiments.actions import data_entry, with_fixed_caps
from abcore.experiments.experiment import Experiment
from abcore.experiments.record import Entry, Follow
from abcore.experiments.remarks import plan_entry
from abcore.experiments.saved import commit, earlier_version
from abcore.experiments.store.chunks import described
from abcore.experiments.store.repository import Store
from abcore.ingest.cells import fold
from abcore.ingest.columns.layout import TableLayout
from abcore.ingest.reading import Reading
from abcore.ingest.rows.account import parts_of, unfetched
from abcore.ingest.rows.projection import Projection
from abcore.ingest.rows.tally import hash_of
from abcore.ingest.sources.fetched import held_source
from abcore.ingest.sources.files import File
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.table import Table
from abcore.ingest.sources.workspace import Reason, numbers_of
from abcore.metrics.rates import NOT_BINARY
from abcore.report.options import plan_difference

# Whether files that are to be appended hold rows that the experiment already has.
#
# Rows are compared by the columns in use. Two exports of one row may differ in a row number, or in
# the time of the export.

_MOSTLY = 0.5
_TELLING_START = 50


def refuse_overlap(reading: Reading, table: Table, added: Sequence[File]) -> None:
    """The parts of `table` that come before those of the `added` files are the experiment's own.

    Rows with a time are the same only by mistake. Without one they may be alike by chance: then it
    takes a whole file to be sure, or users' rows that never repeated before.
    """
    every = reading.extraction.projections if reading.extraction else []
    projections = [each for each in every if each.layout.table is table]
    if not (projections and added):
        return
    laid, drops_duplicates = projections[0].layout, projections[0].plan.data.drop_duplicates
    if laid.may_overlap and (drops_duplicates or not _may_overlap(reading, added)):
        return
    parts = table.parts
    by_id = bool(laid.event_id) and all(part.has(str(laid.event_id)) for part in parts)
    by_part = [_row_hashes(each, by_id=by_id) for each in projections]
    origins = [part.origin for part in parts]
    old_parts = next((at for at, origin in enumerate(origins) if origin in added), len(parts))
    for place in range(old_parts, len(parts)):
        new, earlier = by_part[place], by_part[:place]
        for part, own in zip(parts, earlier, strict=False):
            if len(new) and len(new) == len(own) and np.array_equal(np.sort(new), np.sort(own)):
                raise refusal("overlap.whole", file=parts[place].name, earlier=part.name)
            if len(own) >= _TELLING_START and np.array_equal(new[: len(own)], own):
                raise refusal("overlap.start", file=parts[place].name, earlier=part.name)
        old = np.concatenate(earlier)
        repeated = _count_among(new, old)
        if drops_duplicates is not False and repeated > _allowed(old, len(new), laid):
            key = "overlap.rows" if laid.may_overlap else "overlap.without_ids"
            raise refusal(key, rows=repeated, file=parts[place].name)


def _may_overlap(reading: Reading, added: Sequence[File]) -> bool:
    """Reading looks for such rows already, except among those that it leaves out early."""
    if reading.ledger.total(Reason.AFTER_END, Reason.EXCLUDED_ARM, Reason.STRAY_TIME):
        return True
    parts = parts_of(reading.tables)
    return any(parts[number].origin in added for number in reading.repeating_parts)


def _count_among(new: Ints, old: Ints) -> int:
    """Only the new rows, which are few, are put in a hash table."""
    shared = old[np.asarray(pa.compute.is_in(pa.array(old), pa.array(new)))]
    return int(np.asarray(pa.compute.is_in(pa.array(new), pa.array(shared))).sum())


def _allowed(old: Ints, added: int, laid: TableLayout) -> float:
    if laid.time:
        return 0
    alike_before = 1 - len(np.unique(old)) / max(len(old), 1)
    if not laid.user and alike_before:
        return added
    return added * min(10 * alike_before, _MOSTLY + alike_before)


def _row_hashes(projection: Projection, *, by_id: bool) -> Ints:
    """A hash of each row that counts. If all files have ids of events, those see to repeats."""
    found = [np.zeros(0, np.uint64)]
    for batch, _ in projection.batches():
        names = batch.schema.names
        arms = batch["arm"].dictionary_encode()
        codes = [zlib.crc32(fold(label).encode()) for label in arms.dictionary.to_pylist()]
        arm = np.array(codes, np.uint64).take(numbers_of(arms.indices))
        in_use = [
            name for name in names if name in ("key", "time", "utc", "exposed") or name[0] == "m"
        ]
        counts = numbers_of(batch["reason"]) == 0
        if by_id:
            counts &= numbers_of(batch["has_id"]) == 0
        found.append(hash_of([arm, *(numbers_of(batch[name]) for name in in_use)])[counts])
    return np.concatenate(found)


# New data are first worked out as an `Update`, which can be shown before it is applied.


@dataclass(frozen=True, kw_only=True)
class Update:
    before: Experiment
    after: Experiment
    entries: Sequence[Entry] = ()
    files: Sequence[File] = ()
    can_be_undone: bool = True

    @property
    def loses_data(self) -> bool:
        old, new = (each.analysis.aggregates for each in (self.before, self.after))
        is_smaller = new.account.used < old.account.used or new.timeline.count < old.timeline.count
        return is_smaller or bool(self.lost_periods)

    @property
    def lost_periods(self) -> Message | None:
        return merging.lost_periods(self.before.analysis.aggregates, self.after.analysis.aggregates)

    @property
    def history(self) -> list[Entry]:
        """All that it adds to the history, but for a change of verdict."""
        return [
            *self.entries,
            *merging.entries_on_new_defaults(self.before.analysis, self.after.analysis),
        ]

    @property
    def outcome(self) -> Experiment:
        """This is the experiment as it would then be shown."""
        return self.after.with_record(history=(*self.after.record.history, *self.entries))

    def apply(self, store: Store) -> Experiment:
        return commit(store, self.after, self.history, self.files, keep_earlier=self.can_be_undone)


def replacement(
    store: Store,
    experiment: Experiment,
    new: Inputs,
    *,
    follow: Follow | None = None,
    progress: Progress = no_progress,
) -> Update:
    """Work out the update in which newer exports take the place of some of the tables."""
    own, is_of_a_log = experiment.pipeline.inputs.tables, experiment.plan.is_of_a_log
    if follow and own.keys() - new.tables.keys():
        raise refusal("follow_needs_assignments")
    was_damaged, is_same = store.drop_damaged_chunks(experiment.record), _holds(experiment, new)
    if is_same and was_damaged:
        entry = data_entry(f"Repaired from {_names(new)}", experiment.analysis.aggregates)
        return Update(
            before=experiment,
            after=experiment,
            entries=[entry],
            files=new.files(),
            can_be_undone=False,
        )
    if is_same and is_of_a_log and not (follow or ASSIGNMENTS in new.tables):
        raise refusal("same_data")
    action = f"Replaced {'' if is_of_a_log else listing(new.tables) + ' '}with {_names(new)}"
    if experiment.record.follow and not follow:
        action += ", and no longer updated automatically"
    pipeline = pipeline_for(experiment, replace(new, tables={**own, **new.tables}))
    return taking_in(experiment.with_record(follow=follow), pipeline, action, progress)


def _holds(experiment: Experiment, new: Inputs) -> bool:
    """Whether the experiment has these very bytes already, for each of the new tables."""
    for name in new.tables:
        chunks = [each.chunks for each in described(new.files_of(name))]
        if not chunks or chunks != [each.chunks for each in experiment.record.files_of(name)]:
            return False
    return True


def _names(inputs: Inputs) -> str:
    return listing(file.name for file in inputs.files())


def appending(
    experiment: Experiment, new: Inputs, progress: Progress = no_progress
) -> Update | None:
    """Work out the update that adds further files. It is None if they hold no rows."""
    if experiment.record.follow:
        raise refusal("append_to_followed")
    tables, plan = dict(experiment.pipeline.inputs.tables), experiment.plan
    added = {name: [f for f in new.files_of(name) if f.path.stat().st_size] for name in new.tables}
    for name, files in ((name, files) for name, files in added.items() if files):
        if any(file.extent for file in experiment.record.files_of(name)):
            raise refusal("append_to_database", table=name)
        if name == EVENTS or not plan.is_of_a_log:  # A log's assignments may come with each day.
            _refuse_same_file(experiment, files)
        tables[name] = [*tables.get(name, ()), held_source(files)]
    pipeline = pipeline_for(experiment, replace(new, tables=tables))
    opened = pipeline.tables(plan, progress)
    rows = sum(table.rows for table in opened) + unfetched(opened).total()
    if rows == experiment.analysis.aggregates.account.rows:
        return None
    update = taking_in(experiment, pipeline, f"Appended {_names(new)}", progress)
    for table in (each for each in opened if each.key in added and each.role is Role.EVENTS):
        refuse_overlap(pipeline.reading(plan), table, added[table.key])
    return update


def pipeline_for(experiment: Experiment, inputs: Inputs, *, afresh: bool = False) -> Pipeline:
    """Simulated data stay labelled so, whatever joins them. `afresh` parses every row again."""
    own = experiment.pipeline.inputs
    if afresh and own.parsed:
        own.parsed.forget()
    inputs = replace(inputs, notes=(*own.notes, *inputs.notes), parsed=own.parsed)
    return Pipeline(inputs, is_running=True)


def taking_in(
    experiment: Experiment,
    pipeline: Pipeline,
    action: str,
    progress: Progress,
    *,
    taken_at: datetime | None = None,
    is_routine: bool = False,
) -> Update:
    """The pipeline's data in place of the experiment's own.

    `taken_at` is when the source was looked at. A routine refresh is one that nobody asked for just
    now. It may discard nothing, and growth within a period is not worth a line of history.
    """
    before, files = experiment.analysis.aggregates, pipeline.files(experiment.plan)
    stored = described(files)
    taken_at = taken_at or timeline.now()
    fresh = experiment.with_record(stale=None)
    update = Update(before=experiment, after=fresh, files=files)
    now, was = ([(f.chunks, f.extent) for f in own] for own in (stored, fresh.record.files))
    is_same = bool(stored) and now == was
    unchanged = replace(update, after=fresh.with_record(checked_at=taken_at), can_be_undone=False)
    if is_same and (is_routine or not before.is_outdated):
        return unchanged
    aggregates = with_fixed_caps(pipeline.aggregates(experiment.plan, progress))
    if is_routine:
        _refuse_losses(experiment, aggregates)
    changed, late = _succeeded(fresh, aggregates, taken_at, is_new_data=not is_same)
    changed = changed.with_record(files=stored)
    after = changed.analysis.aggregates
    is_as_before = not (late or before.is_outdated) and after.account == before.account
    if is_as_before and merging.has_same_sums(before, after):  # A database in another order.
        changed = changed.with_record(updated_at=fresh.record.updated_at)
        return replace(unchanged, after=changed)
    is_news = not is_routine or late or after.timeline.count != before.timeline.count
    entries = [data_entry(action, after, late)] if is_news else []
    return replace(update, after=changed, entries=entries)


def _refuse_losses(experiment: Experiment, aggregates: Aggregates) -> None:
    """A database may lose a row now and then. A file that shrinks is more likely half written."""
    before, follow = experiment.analysis.aggregates, experiment.record.follow
    if aggregates.account.rows < before.account.rows and not (follow and follow.every):
        raise refusal("shrunk_source", before=before.account.rows, after=aggregates.account.rows)
    if lost := merging.lost_periods(before, aggregates):
        raise refusal("shrunk_source.periods", lost=lost)


def replacement_of_sums(experiment: Experiment, analysis: Analysis) -> Update:
    """Newer sums that were built elsewhere, under the same plan."""
    aggregates = with_fixed_caps(analysis.aggregates)
    if experiment.record.files:
        raise refusal("keeps_rows", name=experiment.name)
    saved_plan = _with_caps_as_now(experiment.analysis.aggregates, aggregates)
    saved_plan = saved_plan.with_primary(name=aggregates.plan.primary.name)
    if aggregates.plan.differs_from(saved_plan):
        raise refusal("other_plan", difference=plan_difference(saved_plan, aggregates.plan))
    changed, late = _succeeded(experiment, aggregates, analysis.now)
    entry = data_entry("Replaced", changed.analysis.aggregates, late)
    return Update(before=experiment, after=changed, entries=[entry])


def _with_caps_as_now(saved: Aggregates, new: Aggregates) -> ResolvedPlan:
    """Give the saved plan with the new caps.

    The same percentile is no change, whatever its number.
    """
    metrics = list(saved.plan.metrics)
    for place, (was, now) in enumerate(zip(saved.asked_caps, new.asked_caps, strict=False)):
        if was and now and cap(was) == cap(now):
            metrics[place] = replace(metrics[place], cap=new.plan.metrics[place].cap)
    return replace(saved.plan, metrics=tuple(metrics))


def undoing(store: Store, experiment: Experiment) -> Update:
    """Back to before the data last changed. A second undo goes forward."""
    earlier = earlier_version(store, experiment)
    if not earlier:
        raise refusal("nothing_to_undo", name=experiment.name)
    earlier = _under_the_plan_of(experiment, earlier)
    aggregates = earlier.analysis.aggregates
    action = f"Went back to {listing(aggregates.account.files)}"
    followed, now_followed = earlier.record.follow, experiment.record.follow
    if followed and now_followed and followed.paths == now_followed.paths:
        earlier = earlier.with_record(follow=None, stale=None)  # Or it would be refreshed at once.
        action += ", and no longer updated automatically"
    entries: list[Entry] = [data_entry(action, aggregates)]
    if aggregates.plan.differs_from(experiment.analysis.plan):
        entries.append(plan_entry(experiment.analysis.plan, aggregates.plan))
    return Update(before=experiment, after=earlier, entries=entries)


def _under_the_plan_of(experiment: Experiment, earlier: Experiment) -> Experiment:
    """The earlier version keeps its own plan only where its data cannot answer today's."""
    plan = experiment.plan
    needs_rows = plan.up_to(Stage.AGGREGATE) != earlier.plan.up_to(Stage.AGGREGATE)
    if earlier.analysis.timeline.counts_uploads and needs_rows:
        return earlier
    try:
        aggregates = with_fixed_caps(earlier.pipeline.aggregates(plan))
        return earlier.with_sums(aggregates).analysed()
    except InputError:
        return earlier


def _succeeded(
    experiment: Experiment, aggregates: Aggregates, taken_at: datetime, *, is_new_data: bool = True
) -> tuple[Experiment, Message | None]:
    """The experiment with newer sums, and what they changed of its past."""
    before = experiment.analysis.aggregates
    if before.timeline.counts_uploads:
        is_new = is_new_data and not merging.has_same_sums(before, aggregates)
        aggregates = merging.as_upload(aggregates, before.timeline.count + is_new, before)
    if not any(note.code == NOT_BINARY.code and not note.is_warning for note in before.notes):
        # Nobody chose to read these values as conversions: they were all 0 or 1 until now.
        notes = [
            replace(note, level="warning") if note.code == NOT_BINARY.code else note
            for note in aggregates.notes
        ]
        aggregates = replace(aggregates, notes=tuple(notes))
    aggregates = merging.with_standing_warnings(before, aggregates)
    late = merging.late_changes(experiment.analysis, aggregates)
    changed = experiment.with_sums(aggregates)
    return changed.with_record(updated_at=timeline.now(), checked_at=taken_at), late


def _refuse_same_file(experiment: Experiment, added: list[File]) -> None:
    seen = {file.chunks: file.name for file in experiment.record.files}
    for file in described(added):
        if file.chunks in seen:
            raise refusal("same_file", file=file.name, earlier=seen[file.chunks])
        seen[file.chunks] = file.name
