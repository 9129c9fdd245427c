"""An experiment as one file: a store that holds nothing else."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from abcore.analysis.measured import Measured
from abcore.base import timeline
from abcore.experiments import saved
from abcore.experiments.experiment import Experiment
from abcore.experiments.trimming import trimmed
from abcore.messages import Note, note, refusal, say
from abcore.sources.files.listing import File
from abcore.store.chunks import described
from abcore.store.history import Export
from abcore.store.record import Record, checked_name
from abcore.store.repository import Store

SUFFIX = ".abcore"


def exported(store: Store, experiment: Experiment, *, all_data: bool = False) -> tuple[File, str]:
    """Export an experiment to a temporary file, with a sentence that says what it holds.

    Unless `all_data`, that is only the rows and columns which the plan uses.
    """
    record, measured = experiment.record, experiment.analysis.measured
    if all_data or not record.files:
        files = store.copy_out(record, record.files)
        holds = say("exported.all" if files else "exported.sums", files=measured.account.files)
    else:
        copy = trimmed(experiment)
        files, record = copy.files, replace(record, files=described(copy.files))
        rows = measured.account.rows
        holds = say("exported.trimmed", kept=copy.rows, rows=rows, columns=copy.columns)
        notes = tuple(each for each in measured.notes if each.code != "trimmed_copy")
        measured = replace(measured, notes=(*notes, note("trimmed_copy", level="info")))
    if not all_data:
        notes = tuple(Note.of(each.said.redacted(), each.level) for each in measured.notes)
        users = {arm: who.redacted() for arm, who in measured.furthest_users.items()}
        measured = replace(measured, notes=notes, furthest_users=users)
    if record.files != experiment.record.files:
        entry = Export(at=timeline.now(), text=str(holds))
        record = replace(record, history=(*record.history, entry))
    file = File.temporary(experiment.name + SUFFIX)
    _copy(record, measured, files, Store(file.path, say("what.export")))
    with closing(sqlite3.connect(file.path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
    return file, str(say("exported.rest", data=holds))


def import_experiment(store: Store, file: File, name: str | None = None) -> Record:
    with file.path.open("rb") as stream:
        is_database = stream.read(15) == b"SQLite format 3"
    source = Store(file.path, say("what.file", file=file.name))
    if not is_database or len(names := source.names()) != 1:
        raise refusal("not_an_export", file=file.name)
    experiment = saved.load(source, names[0])
    record, files = experiment.record, source.copy_out(experiment.record, experiment.record.files)
    named = replace(record, name=checked_name(name or record.name))
    return _copy(named, experiment.analysis.measured, files, store)


def _copy(record: Record, measured: Measured, files: Sequence[File], target: Store) -> Record:
    """A path means nothing elsewhere, and an imported file must never open one or run a query."""
    fresh = replace(
        record, id=0, revision=0, follow=None, stale=None, history=(), is_attached=False
    )
    measured = replace(measured, plan=measured.plan.without_folders())
    return target.write(fresh, measured, entries=record.history, files=files, announce=False)
