"""An experiment as one file: a store that holds nothing else."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from abcore.errors import InputError, quoted
from abcore.ingest.files import File, Scratch
from abcore.store.experiment import Experiment
from abcore.store.repository import Store, checked_name

SUFFIX = ".abcore"


def _copy(experiment: Experiment, source: Store, target: Store, name: str) -> Experiment:
    """A followed path means nothing elsewhere, and an imported file must never name one here."""
    scratch = Scratch()
    fresh = replace(experiment, name=checked_name(name), id=0, revision=0, follow=None, stale=None, history=())
    return target.write(fresh, entries=experiment.history, sources=source.copy_out(experiment, scratch), announce=False)


def export_experiment(store: Store, experiment: Experiment, path: Path) -> None:
    """`path` must not exist yet."""
    _copy(experiment, store, Store(path, "The export"), experiment.name)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")


def import_experiment(store: Store, file: File, name: str | None = None) -> Experiment:
    with file.path.open("rb") as stream:
        is_database = stream.read(15) == b"SQLite format 3"
    source = Store(file.path, f"The file {quoted(file.name)}")
    if not is_database or len(names := source.names()) != 1:
        raise InputError(
            f"{quoted(file.name)} is not an exported experiment. Make one with 'abcore export' or Monitor's Export."
        )
    experiment = source.load(names[0])
    return _copy(experiment, source, store, name or experiment.name)
