"""`abcore decide`, `edit`, `archive`, `delete`, `export` and `import`."""

import os
import shutil
import sys
from argparse import Namespace
from datetime import date
from pathlib import Path

from abcore.base.figures import quoted
from abcore.cli.output import confirms, tell
from abcore.cli.parser import description
from abcore.experiments import actions, saved, transfer
from abcore.messages import refusal
from abcore.sources.files.listing import files_at
from abcore.store.repository import Store


def decide(arguments: Namespace) -> None:
    try:
        day = arguments.on and date.fromisoformat(arguments.on)
    except ValueError:
        raise refusal("bad_day", given=arguments.on) from None
    store = Store()
    experiment = saved.load(store, arguments.name)
    if arguments.undo:
        actions.take_back_decision(store, experiment)
        tell("Taken back.")
        return
    shipped = arguments.shipped or actions.arm_said_shipped(experiment, arguments.text)
    said = arguments.text or (f"Shipped {shipped}" if shipped else "")
    actions.record_decision(store, experiment, said, day, shipped=shipped)
    tell(f"Recorded, with {quoted(shipped)} as shipped." if shipped else "Recorded.")


def edit(arguments: Namespace) -> None:
    changes = description(arguments)
    if arguments.new_name is not None:
        changes["name"] = arguments.new_name
    if not changes:
        raise refusal("nothing_to_edit")
    tell(f"Changed {quoted(actions.describe(Store(), arguments.name, changes))}.")


def archive(arguments: Namespace) -> None:
    store = Store()
    actions.set_archived(store, saved.load(store, arguments.name), archived=not arguments.undo)
    tell("Restored." if arguments.undo else "Archived.")


def delete(arguments: Namespace) -> None:
    if arguments.yes or _is_confirmed(arguments.name):
        Store().delete(arguments.name)
        tell("Deleted.")
    else:
        tell("Kept.")


def _is_confirmed(name: str) -> bool:
    if not sys.stdin.isatty():
        raise refusal("unconfirmed")
    return confirms(f"Delete {quoted(name)}, its history and its copy of the data?")


def export(arguments: Namespace) -> None:
    store, target = Store(), Path(arguments.out).expanduser()
    if os.path.lexists(target):
        raise refusal("already_exists", path=arguments.out)
    experiment = saved.load(store, arguments.name)
    file, holds = transfer.exported(store, experiment, all_data=arguments.all_data)
    try:
        shutil.move(file.path, target)
    except OSError as error:
        target.unlink(missing_ok=True)
        raise refusal("cannot_write", path=arguments.out, reason=error.strerror) from None
    tell(f"Wrote {arguments.out}")
    tell(holds)


def import_file(arguments: Namespace) -> None:
    record = transfer.import_experiment(Store(), files_at(arguments.file)[0], arguments.name)
    tell(f"Imported {quoted(record.name)}.")
