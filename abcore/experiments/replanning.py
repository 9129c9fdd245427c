"""Changing a saved experiment's plan, on its record."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from abcore.config.options import Stage
from abcore.config.plan import Plan
from abcore.core import timeline
from abcore.core.messages import refusal
from abcore.core.work import Progress, no_progress
from abcore.experiments import merging, updates, watching
from abcore.experiments.actions import with_fixed_caps
from abcore.experiments.experiment import Experiment
from abcore.experiments.record import Entry, Explanation, PlanChange, checked_text
from abcore.experiments.remarks import plan_entry
from abcore.experiments.saved import commit
from abcore.experiments.store.chunks import described
from abcore.experiments.store.repository import Store
from abcore.ingest.sources.fetching import Round
from abcore.ingest.sources.files import File
from abcore.report.options import plan_difference

_LEAVING_ROWS_OUT = ("start", "end", "where", "exclude_arm", "two_arm_users", "drop_duplicates")


def change_plan(
    store: Store,
    experiment: Experiment,
    changes: Mapping[str, Any],
    progress: Progress = no_progress,
    *,
    reason: str = "",
) -> Experiment:
    update = replanned(experiment, changes, progress, reason=reason)
    return update.apply(store) if update else experiment


def replanned(
    experiment: Experiment,
    changes: Mapping[str, Any],
    progress: Progress = no_progress,
    *,
    reason: str = "",
) -> updates.Update | None:
    """Work out the update that changes the plan. It is None if nothing would change."""
    before, taken_at = experiment.analysis.aggregates, timeline.now()
    changed, has_new_rows = under_changes(experiment, changes)
    aggregates = changed.pipeline.aggregates(changed.plan, progress)
    asked_cap = aggregates.plan.primary.cap
    if aggregates.timeline.is_single_look:
        uploads = before.timeline.count if before.timeline.counts_uploads else 1
        aggregates = merging.as_upload(aggregates, uploads)
    changed = changed.with_sums(with_fixed_caps(merging.with_standing_warnings(before, aggregates)))
    files: list[File] = []
    if has_new_rows:
        files, follow = changed.pipeline.files(changed.plan), changed.record.follow
        changed = changed.with_record(
            files=described(files),
            updated_at=taken_at,
            checked_at=taken_at,
            stale=None,
            follow=follow and watching.of_tables(changed.plan, follow.every),
        )
    elif changed.record.stale and changed.record.follow:  # The new plan may be able to read it.
        changed = changed.with_record(follow=replace(changed.record.follow, signature=""))
    as_asked = changed.analysis.plan.with_primary(cap=asked_cap)
    if not (as_asked.differs_from(before.plan) or has_new_rows):
        return None
    difference = plan_difference(before.plan, as_asked)
    had_uploads = before.timeline.counts_uploads and before.timeline.count > 1
    if had_uploads and aggregates.plan.up_to(Stage.AGGREGATE) != before.plan.up_to(Stage.AGGREGATE):
        difference += (
            ", which empties the results of earlier uploads, since only the latest file is kept"
        )
    entry = plan_entry(before.plan, changed.analysis.plan, difference or "where its files are")
    place = len(experiment.record.entries(PlanChange))
    entries = [entry, _explanation(reason, [place])] if reason.strip() else [entry]
    return updates.Update(
        before=experiment, after=changed, entries=entries, files=files, can_be_undone=False
    )


def explain(store: Store, experiment: Experiment, reason: str) -> Experiment:
    """Give one reason for all the changes of plan that have none."""
    if not (unexplained := experiment.record.unexplained_changes):
        raise refusal("no_change_to_explain", name=experiment.name)
    if not reason.strip():
        raise refusal("no_reason", option="reason")
    return commit(store, experiment, [_explanation(reason, unexplained)])


def _explanation(reason: str, changes: Iterable[int]) -> Entry:
    text = checked_text(reason, "reason")
    return Explanation(at=timeline.now(), text=text, changes=tuple(changes))


def under_changes(experiment: Experiment, changes: Mapping[str, Any]) -> tuple[Experiment, bool]:
    """The stored sums are kept wherever they can answer, and made again where they fall short.

    It also says whether the sources had to be read again, for rows that the copy lacks.
    """
    before, changed = experiment.analysis.aggregates, experiment.changed(**changes)
    _refuse_rows_not_exported(experiment, changed.plan)
    if watching.needs_other_rows(experiment, changed.plan):
        inputs = watching.read_again(experiment, changed.plan, Round(), full=True).snapshot()
        return replace(changed, pipeline=updates.pipeline_for(experiment, inputs)), True
    has_all_rows = experiment.record.files and not before.timeline.counts_uploads
    if has_all_rows:
        has_new_method = changed.plan.inference.method != before.plan.inference.method
        if has_new_method and not before.arrivals:  # Such sums lack what the joint band needs.
            return replace(changed, pipeline=replace(changed.pipeline, known=None)), False
        return changed, False
    design = changed.plan.design
    stated = before.plan.with_design(split_from=design.split_from, stratify=design.stratify)
    if not (design.cluster_column or before.plan.design.cluster_column):
        stated = stated.with_design(cluster=design.cluster)
    pipeline = replace(changed.pipeline, known=replace(before, plan=stated))
    return replace(changed, pipeline=pipeline), False


def _refuse_rows_not_exported(experiment: Experiment, plan: Plan) -> None:
    """A new filter only takes rows away. Another in place of an old one may want some back."""
    if not any(note.code == "trimmed_copy" for note in experiment.analysis.aggregates.notes):
        return
    was, now = experiment.plan.to_dict(), plan.to_dict()
    for option in _LEAVING_ROWS_OUT:
        if was.get(option) and was[option] != now.get(option):
            raise refusal("trimmed_rows", name=experiment.name, option=option)
