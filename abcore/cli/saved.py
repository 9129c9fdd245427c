"""The commands on saved experiments."""

import os
import shutil
import sys
from argparse import Namespace
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

from abcore.analysis.study import Study, pinned
from abcore.api import options_of, settings_of
from abcore.cli.analyze import on_spark, print_analysis
from abcore.cli.output import print_json, progress_line, tell, write_file
from abcore.cli.parser import given
from abcore.errors import EXPLAINED, InputError, explanation, quoted
from abcore.ingest.files import Scratch, files_at
from abcore.options import Options
from abcore.store import actions, following, sources, transfer, updates
from abcore.store.experiment import Experiment, Follow
from abcore.store.repository import Store, checked_name
from abcore.views import text
from abcore.views.spreadsheet import looks_csv


def _data(arguments: Namespace) -> tuple[sources.Data, Follow | None]:
    if arguments.follow:
        return following.start(arguments.files, arguments.assignments)
    return sources.snapshot(arguments.files, arguments.assignments, is_followed=False), None


def _about(experiment: Experiment) -> dict[str, object]:
    return {
        "name": experiment.name,
        "hypothesis": experiment.hypothesis,
        "archived": experiment.archived,
        "followed": experiment.follow is not None,
        "stale": experiment.stale,
        "updated_at": experiment.updated_at.isoformat(),
    }


def _print(experiment: Experiment, arguments: Namespace) -> None:
    if arguments.report:
        write_file(arguments.report, experiment.report().encode(), getattr(arguments, "files", ()))
    history = [
        {"at": each.at.isoformat(), "kind": each.kind, "text": each.detail["text"]} for each in experiment.history
    ]
    print_analysis(
        experiment.analysis, arguments.json, experiment.notes, {"experiment": _about(experiment) | {"history": history}}
    )
    if experiment.decision and not arguments.json:
        print(text.printable(f"\nThe team's decision: {experiment.decision.detail['text']}"))


def save(arguments: Namespace) -> None:
    store, options = Store(), options_of(arguments.plan, given(arguments, Options))
    store.require_free(checked_name(arguments.name))
    taken_at = actions.now()
    if arguments.engine == "spark":
        analysis, data, follow = on_spark(arguments, options), sources.Data([]), None
    else:
        data, follow = _data(arguments)
        with progress_line() as progress:
            analysis = Study.of(data.opened(options.sheet), options, progress).analysis
    about = {"hypothesis": arguments.hypothesis, "follow": follow, "taken_at": taken_at}
    experiment = actions.save(store, arguments.name, analysis.measured, analysis.options, data, **about)
    tell(text.printable(f"Saved {quoted(experiment.name)}. {text.guesses(analysis.guessed)}"))
    _print(experiment, arguments)


def update(arguments: Namespace) -> None:
    store, changes = Store(), settings_of(arguments.plan, given(arguments, Options))
    experiment = store.load(arguments.name)
    if bool(arguments.files or arguments.assignments) == bool(changes):
        raise InputError("Give either new data, or flags that change the plan: each is its own step in the history.")
    with progress_line() as progress:
        if changes:
            experiment = actions.change_plan(store, experiment, changes, progress)
        elif arguments.engine == "spark":
            experiment = updates.with_sums(store, experiment, on_spark(arguments, pinned(experiment.measured.options)))
        else:
            if arguments.follow and not arguments.files:
                raise InputError("--follow needs the path of the events. Give it too.")
            data, follow = _data(arguments)
            if experiment.follow and not (follow or arguments.append):
                tell("Without --follow, the new data end the following of the old source.")
            experiment = updates.update(
                store, experiment, data, append=arguments.append, follow=follow, progress=progress
            )
    _print(experiment, arguments)


def _current(experiment: Experiment) -> Experiment:
    """A followed experiment is brought level with its source first, so that an old result is never shown as today's."""
    try:
        with progress_line() as progress:
            return following.refresh(Store(), experiment, progress)
    except EXPLAINED as error:
        return replace(experiment, stale=explanation(error))


def show(arguments: Namespace) -> None:
    experiment = _current(Store().load(arguments.name))
    if arguments.looks:
        write_file(arguments.looks, looks_csv(experiment.analysis))
    if arguments.summary:
        print(text.chat_summary(experiment.analysis, experiment.name, experiment.notes))
    else:
        _print(experiment, arguments)


def list_all(arguments: Namespace) -> None:
    experiments, faults = Store().load_all(archived=None if arguments.archived else False)
    experiments = sorted(map(_current, experiments), key=lambda each: (each.archived, each.urgency))
    tell("\n".join(faults.values()))
    if arguments.json:
        print_json(
            {"schema": 1, "experiments": [_about(each) | {"verdict": asdict(each.verdict)} for each in experiments]}
        )
        return
    rows = [
        {
            "Name": each.name,
            "Verdict": each.verdict.headline,
            "Looks": str(each.analysis.ended),
            "Warnings": str(len(each.warnings)),
            "Updated (UTC)": f"{each.updated_at:%Y-%m-%d %H:%M}",
            "State": "archived" if each.archived else "stale" if each.stale else "followed" if each.follow else "",
        }
        for each in experiments
    ]
    print(text.printable(text.table(rows)) if rows else "No saved experiments. Save one with: abcore save NAME FILE")


def decide(arguments: Namespace) -> None:
    try:
        day = arguments.on and date.fromisoformat(arguments.on)
    except ValueError:
        raise InputError(f"--on must be a date such as 2026-03-01, not {quoted(arguments.on)}.") from None
    store = Store()
    actions.record_decision(store, store.load(arguments.name), arguments.text, day)
    tell("Recorded.")


def archive(arguments: Namespace) -> None:
    store = Store()
    actions.set_archived(store, store.load(arguments.name), not arguments.undo)
    tell("Restored." if arguments.undo else "Archived.")


def delete(arguments: Namespace) -> None:
    if not arguments.yes:
        if not sys.stdin.isatty():
            raise InputError(
                "Deleting removes the experiment, its history and its copy of the data. Confirm with --yes."
            )
        tell(f"Delete {quoted(arguments.name)}, its history and its copy of the data? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            tell("Kept.")
            return
    Store().delete(arguments.name)
    tell("Deleted.")


def export(arguments: Namespace) -> None:
    store, scratch, target = Store(), Scratch(), Path(arguments.out).expanduser()
    if os.path.lexists(target):
        raise InputError(f"{quoted(arguments.out, 200)} already exists. Choose another name, or remove it.")
    transfer.export_experiment(store, store.load(arguments.name), made := scratch.path())
    try:
        shutil.move(made, target)
    except OSError as error:
        target.unlink(missing_ok=True)
        raise InputError(
            f"Cannot write {quoted(arguments.out, 200)}: {error.strerror}. Choose another place."
        ) from None
    tell(f"Wrote {arguments.out}")


def import_file(arguments: Namespace) -> None:
    experiment = transfer.import_experiment(Store(), files_at(arguments.file)[0], arguments.name)
    tell(f"Imported {quoted(experiment.name)}.")
