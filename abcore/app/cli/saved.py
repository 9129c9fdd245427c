"""The commands that give a saved experiment its data, and show it: `save`, `update`, `undo`,
`show`.
"""

import shlex
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from abcore.app.cli.analyze import in_spark, uses_spark
from abcore.app.cli.output import (
    confirms,
    print_json,
    print_result,
    progress_line,
    tell,
    write_file,
    write_report,
)
from abcore.app.cli.parser import description, plan_settings
from abcore.config.plan import Plan
from abcore.core import timeline
from abcore.core.formatting import counted, printable, quoted
from abcore.core.messages import EXPLAINED, InputError, explanation, refusal, say
from abcore.core.work import Progress
from abcore.experiments import actions, following, saved, updates, watching
from abcore.experiments.actions import read_each
from abcore.experiments.experiment import Experiment
from abcore.experiments.inputs import newer_tables
from abcore.experiments.record import About
from abcore.experiments.replanning import change_plan, explain
from abcore.experiments.store.repository import Store
from abcore.experiments.updates import Update
from abcore.experiments.wording import change_rows, schedule_in_words
from abcore.ingest.sources.fetching import Round
from abcore.ingest.sources.parsed import ParsedRows
from abcore.report import text
from abcore.report.data import SCHEMA, looks_csv

# `abcore save`: one experiment, or one for each label of a column.


def save(arguments: Namespace) -> None:
    if arguments.each:
        _save_each(arguments)
    elif arguments.files or arguments.plan:
        save_one(arguments)
    else:
        raise refusal("name_and_file")


def save_one(arguments: Namespace) -> None:
    store, about = Store(), About(name=arguments.name, **description(arguments)).checked()
    store.require_free(about.name)
    waiting = store.planned_as(about.name)
    draft = _draft(arguments, (waiting.settings if waiting else {}) | plan_settings(arguments))
    inputs = replace(draft.pipeline.inputs, parsed=ParsedRows())
    draft = replace(draft, pipeline=replace(draft.pipeline, inputs=inputs))
    with progress_line() as progress:
        draft = draft.analysed(progress)
    draft.pipeline.release()
    experiment = actions.save(store, draft, about)
    if (follow := experiment.record.follow) and follow.every:
        tell(f"Its tables are read every {schedule_in_words(follow.every)}, while abcore runs.")
    tell(f"Saved {quoted(experiment.name)}. {text.guesses(draft.analysis.aggregates.guessed)}")
    print_result(arguments, experiment)


def _draft(arguments: Namespace, settings: dict[str, object]) -> Experiment:
    plan, taken_at = Plan.parse(settings), timeline.now()
    if uses_spark(arguments):
        (plan, inputs), follow = in_spark(arguments, plan), None
    else:
        plan, inputs, follow = watching.take_with_plan(
            plan,
            arguments.files,
            arguments.assignments,
            follow=arguments.follow,
            every=watching.seconds_in(arguments.refresh_every),
        )
    return Experiment.draft("", inputs, plan, follow=follow, taken_at=taken_at)


def _save_each(arguments: Namespace) -> None:
    if arguments.report or uses_spark(arguments):
        raise refusal("each_alone", option="report" if arguments.report else "engine")
    is_only_word = not arguments.files and "tables" not in plan_settings(arguments)
    if is_only_word or Path(arguments.name).expanduser().is_file():
        arguments.name, arguments.files = "", [arguments.name, *arguments.files]
    store, whole = Store(), _draft(arguments, plan_settings(arguments))
    about = About(name="", **description(arguments))
    saved: dict[str, str] = {}
    refused: dict[str, InputError] = {}
    with progress_line() as progress:
        outcomes = read_each(whole, arguments.each, progress)
        for done, (label, outcome) in enumerate(outcomes.items()):
            name = f"{arguments.name} {label}".strip()
            progress(done / len(outcomes), f"Saving {done + 1:,} of {len(outcomes):,}")
            try:
                if isinstance(outcome, InputError):
                    raise outcome
                kept = actions.save(store, outcome, replace(about, name=name))
                saved[name] = kept.verdict.headline
            except InputError as error:
                if error.may_pass:
                    raise
                refused[name] = error
    _tell_of_each(arguments, saved, refused)


def _tell_of_each(
    arguments: Namespace, saved: dict[str, str], refused: dict[str, InputError]
) -> None:
    for name, error in refused.items():
        tell(f"Not saved: {quoted(name)}. {error}")
    if not saved:
        raise refusal("none_saved", count=len(refused))
    if arguments.json:
        reasons = {name: str(error.said) for name, error in refused.items()}
        print_json({"schema": SCHEMA, "saved": list(saved), "not_saved": reasons})
    else:
        rows = [{"Name": name, "Verdict": headline} for name, headline in saved.items()]
        print(printable(text.table(rows)), flush=True)
    tell(f"Saved {len(saved):,} of {counted(len(saved) + len(refused), 'experiment')}.")


# `abcore update`, `undo` and `show`.


def update_one(arguments: Namespace) -> None:
    store, changes = Store(), plan_settings(arguments)
    if (arguments.files or "tables" in changes) and store.planned_as(arguments.name):
        save_one(arguments)
        return
    experiment = saved.load(store, arguments.name)
    has_files = bool(arguments.files or arguments.assignments)
    if (changes or arguments.reason is not None) and has_files:
        raise refusal("data_or_plan")
    every = watching.seconds_in(arguments.refresh_every)
    is_rescheduled = every is not None or bool(arguments.follow and experiment.plan.tables)
    if changes:
        experiment = _replanned(store, experiment, changes, arguments.reason or "")
    elif arguments.reason is not None:
        experiment = explain(store, experiment, arguments.reason)
    elif has_files or arguments.attach or arguments.full or not is_rescheduled:
        experiment = with_new_data(arguments, store, experiment)
    if is_rescheduled:
        experiment = following.rescheduled(store, experiment, every)
    print_result(arguments, experiment)


def _replanned(
    store: Store, experiment: Experiment, changes: dict[str, Any], reason: str
) -> Experiment:
    if "tables" in changes:  # They take the place of all that an import named.
        experiment = experiment.with_record(is_attached=True)
    with progress_line() as progress:
        return change_plan(store, experiment, changes, progress, reason=reason)


def with_new_data(
    arguments: Namespace, store: Store, experiment: Experiment, round: Round | None = None
) -> Experiment:
    with progress_line() as progress:
        update = _new_data(arguments, store, experiment, progress, round)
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
    arguments: Namespace,
    store: Store,
    experiment: Experiment,
    progress: Progress,
    round: Round | None,
) -> Update | None:
    if uses_spark(arguments):
        plan, inputs = in_spark(arguments, experiment.plan)
        draft = Experiment.draft(experiment.name, inputs, plan).as_running()
        draft = draft.analysed(progress)
        draft.pipeline.release()
        return updates.replacement_of_sums(experiment, draft.analysis)
    if arguments.attach:
        return following.attached(experiment, progress)
    if not (arguments.files or arguments.assignments or arguments.follow):
        return following.on_request(store, experiment, progress, full=arguments.full, round=round)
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
        tell(
            "Without --follow, the experiment no longer updates automatically from its old source."
        )
    return updates.replacement(store, experiment, inputs, follow=follow, progress=progress)


def undo(arguments: Namespace) -> None:
    store = Store()
    update = updates.undoing(store, saved.load(store, arguments.name))
    experiment = update.apply(store)
    tell(update.entries[0].text)
    tell(text.table(change_rows(update.before.analysis, update.after.analysis)))
    print_result(arguments, experiment)


def current(experiment: Experiment, round: Round | None = None) -> Experiment:
    """Level with its source, so that an old result is never shown as today's."""
    try:
        with progress_line() as progress:
            return following.refresh(Store(), experiment, progress, round)
    except EXPLAINED as error:
        return experiment.with_record(stale=explanation(error))


def show(arguments: Namespace) -> None:
    experiment = current(saved.load(Store(), arguments.name))
    if arguments.looks:
        write_file(arguments, arguments.looks, looks_csv(experiment.analysis))
    if arguments.summary:
        write_report(arguments, experiment)
        print(text.chat_summary(experiment.analysis, experiment.name))
    else:
        print_result(arguments, experiment)
