"""`abcore update`, `undo` and `show`."""

import shlex
import sys
from argparse import Namespace

from abcore.base.progress import Progress
from abcore.cli.analyze import spark_inputs, uses_spark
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
from abcore.experiments import actions, following, saved, updates
from abcore.experiments.experiment import Experiment
from abcore.experiments.updates import Update
from abcore.messages import refusal, say
from abcore.messages.errors import EXPLAINED, explanation
from abcore.store.repository import Store
from abcore.views import text
from abcore.views.record import change_rows
from abcore.views.spreadsheet import looks_csv


def update(arguments: Namespace) -> None:
    store, changes = Store(), plan_settings(arguments)
    if arguments.files and store.waiting_as(arguments.name):
        save_one(arguments)
        return
    experiment = saved.load(store, arguments.name)
    if bool(arguments.files or arguments.assignments) == bool(changes):
        raise refusal("data_or_plan")
    with progress_line() as progress:
        if changes:
            experiment = actions.change_plan(store, experiment, changes, progress)
        update = None if changes else _new_data(arguments, store, experiment, progress)
    if update and _is_agreed(update, arguments):
        experiment = update.apply(store)
    elif not changes:
        tell("Nothing was changed." if update else say("empty_append"))
    print_result(arguments, experiment)


def _is_agreed(update: Update, arguments: Namespace) -> bool:
    """A script cannot be asked, so it is told how to go back."""
    if not update.loses_data:
        return True
    tell("The new data hold less than the saved ones.")
    tell(text.table(change_rows(update.before.analysis, update.after.analysis)))
    if not arguments.yes and sys.stdin.isatty() and not confirms("Replace them?"):
        return False
    tell(f"To go back: abcore undo {shlex.quote(update.before.name)}")
    return True


def _new_data(
    arguments: Namespace, store: Store, experiment: Experiment, progress: Progress
) -> Update | None:
    if uses_spark(arguments):
        draft = Experiment.draft(experiment.name, spark_inputs(arguments), experiment.plan)
        draft = draft.as_running()
        draft.prepared(progress).pipeline.release()
        return updates.replacement_of_sums(experiment, draft.analysis)
    if arguments.follow and not arguments.files:
        raise refusal("follow_needs_events")
    if arguments.follow and arguments.append:
        raise refusal("append_to_followed")
    inputs, follow = following.take(arguments.files, arguments.assignments, follow=arguments.follow)
    if arguments.append:
        return updates.appending(experiment, inputs, progress)
    if experiment.record.follow and not follow:
        tell("Without --follow, the new data end the following of the old source.")
    return updates.replacement(store, experiment, inputs, follow=follow, progress=progress)


def undo(arguments: Namespace) -> None:
    store = Store()
    update = updates.undoing(store, saved.load(store, arguments.name))
    experiment = update.apply(store)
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
