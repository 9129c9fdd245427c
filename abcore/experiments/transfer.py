"""An experiment as one file: a store that holds nothing else."""

import sqlite3
from contextlib import closing
from dataclasses import replace

from abcore.experiments import saved
from abcore.experiments.experiment import Experiment
from abcore.messages import refusal, say
from abcore.sources.files.listing import File
from abcore.store.record import Record, checked_name
from abcore.store.repository import Store

SUFFIX = ".abcore"


def exported(store: Store, experiment: Experiment) -> File:
    """As a temporary file."""
    file = File.temporary(experiment.name + SUFFIX)
    _copy(experiment, store, Store(file.path, say("what.export")), experiment.name)
    with closing(sqlite3.connect(file.path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
    return file


def import_experiment(store: Store, file: File, name: str | None = None) -> Record:
    with file.path.open("rb") as stream:
        is_database = stream.read(15) == b"SQLite format 3"
    source = Store(file.path, say("what.file", file=file.name))
    if not is_database or len(names := source.names()) != 1:
        raise refusal("not_an_export", file=file.name)
    experiment = saved.load(source, names[0])
    return _copy(experiment, source, store, name or experiment.name)


def _copy(experiment: Experiment, source: Store, target: Store, name: str) -> Record:
    """A path means nothing elsewhere, and an imported file must never open one or run a query."""
    record = experiment.record
    fresh = replace(
        record,
        name=checked_name(name),
        id=0,
        revision=0,
        follow=None,
        stale=None,
        history=(),
        is_attached=False,
    )
    files = source.copy_out(record, record.files)
    measured = experiment.analysis.measured
    measured = replace(measured, plan=measured.plan.without_folders())
    return target.write(fresh, measured, entries=record.history, files=files, announce=False)
