"""`abcore update`, `undo` and `show`."""

import shlex
import sys
from argparse import Namespace
from typing import Any

from abcore.base.progress import Progress
from abcore.cli.analyze import in_spark, uses_spark
from abcore.cli.output import (
    confirms,
    print_result,
    progress_line,
    tell,
    write_file,
    write_report,
)
from abcore.cli.parser import plan_settings
from abcore.cli.saving import save_one
from abcore.experiments import following, saved, updates, watching
from abcore.experiments.experiment import Experiment
from abcore.experiments.gathering import newer_tables
from abcore.experiments.replanning import change_plan
from abcore.experiments.updates import Update
from abcore.messages import refusal, say
from abcore.messages.errors import EXPLAINED, explanation
from abcore.store.repository import Store
from abcore.views import text
from abcore.views.record import change_rows
from abcore.views.spreadsheet import looks_csv


def update(arguments: Namespace) -> None:
    store, changes = Store(), plan_settings(arguments)
    if (arguments.files or "tables" in changes) and store.waiting_as(arguments.name):
        save_one(arguments)
        return
    experiment = saved.load(store, arguments.name)
    has_files = bool(arguments.files or arguments.assignments)
    if changes and has_files:
        raise refusal("data_or_plan")
    every = watching.seconds_in(arguments.refresh_every)
    is_rescheduled = every is not None or bool(arguments.follow and experiment.plan.tables)
    if changes:
        experiment = _replanned(store, experiment, changes)
    elif has_files or arguments.attach or arguments.full or not is_rescheduled:
        experiment = _updated(arguments, store, experiment)
    if is_rescheduled:
        experiment = following.rescheduled(store, experiment, every)
    print_result(arguments, experiment)


def _replanned(store: Store, experiment: Experiment, changes: dict[str, Any]) -> Experiment:
    if "tables" in changes:  # They take the place of all that an import named.
        experiment = experiment.with_record(is_attached=True)
    with progress_line() as progress:
        return change_plan(store, experiment, changes, progress)


def _updated(arguments: Namespace, store: Store, experiment: Experiment) -> Experiment:
    with progress_line() as progress:
        update = _new_data(arguments, store, experiment, progress)
    if update and _is_agreed(update, arguments):
        for entry in update.history[len(update.entries) if arguments.files else 0 :]:
            tell(entry.text)
        return update.apply(store)
    tell("Nothing was changed." if update else say("empty_append"))
    return experiment


def _is_agreed(update: Update, arguments: Namespace) -> bool:
    """A script cannot be asked. It is told how to go back, or for a refresh, how to agree."""
    if not update.loses_data:
        return True
    tell("The new data hold less than the saved ones.")
    tell(text.table(change_rows(update.before.analysis, update.after.analysis)))
    is_refresh = not (arguments.files or arguments.assignments)
    if is_refresh and update.lost_periods and not (arguments.yes or sys.stdin.isatty()):
        raise refusal("shrunk_source.periods", lost=update.lost_periods)
    if not arguments.yes and sys.stdin.isatty() and not confirms("Replace them?"):
        return False
    tell(f"To go back: abcore undo {shlex.quote(update.before.name)}")
    return True


def _new_data(
    arguments: Namespace, store: Store, experiment: Experiment, progress: Progress
) -> Update | None:
    if uses_spark(arguments):
        plan, inputs = in_spark(arguments, experiment.plan)
        draft = Experiment.draft(experiment.name, inputs, plan).as_running()
        draft = draft.analysed(progress)
        draft.pipeline.release()
        return updates.replacement_of_sums(experiment, draft.analysis)
    if arguments.attach:
        return following.attached(store, experiment, progress)
    if not (arguments.files or arguments.assignments or arguments.follow):
        return following.on_request(store, experiment, progress, full=arguments.full)
    if arguments.follow and not arguments.files:
        raise refusal("follow_needs_events")
    if arguments.follow and arguments.append:
        raise refusal("append_to_followed")
    if not experiment.plan.is_of_a_log:
        inputs, follow = newer_tables(experiment.plan, arguments.files, arguments.assignments), None
    else:
        inputs, follow = watching.take(
            arguments.files, arguments.assignments, follow=arguments.follow
        )
    if arguments.append:
        return updates.appending(experiment, inputs, progress)
    if experiment.record.follow and not follow:
        tell("Without --follow, the new data end the following of the old source.")
    return updates.replacement(store, experiment, inputs, follow=follow, progress=progress)


def undo(arguments: Namespace) -> None:
    store = Store()
    update = updates.undoing(store, saved.load(store, arguments.name))
    experiment = update.apply(store)
    tell(update.entries[0].text)
    tell(text.table(change_rows(update.before.analysis, update.after.analysis)))
    print_result(arguments, experiment)


def current(experiment: Experiment) -> Experiment:
    """Level with its source, so that an old result is never shown as today's."""
    try:
        with progress_line() as progress:
            return following.refresh(Store(), experiment, progress)
    except EXPLAINED as error:
        return experiment.with_record(stale=explanation(error))


def show(arguments: Namespace) -> None:
    experiment = current(saved.load(Store(), arguments.name))
    if arguments.looks:
        write_file(arguments, arguments.looks, looks_csv(experiment.analysis))
    if arguments.summary:
        write_report(arguments, experiment)
        print(text.chat_summary(experiment.analysis, experiment.name, experiment.notes))
    else:
        print_result(arguments, experiment)
