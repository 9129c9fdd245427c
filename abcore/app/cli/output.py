"""Where a command's words go."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from abcore.analysis.bridge import Step
from abcore.core.files import write_whole
from abcore.core.formatting import printable
from abcore.core.messages import Message, refusal
from abcore.core.work import Progress, no_progress
from abcore.experiments.experiment import Experiment
from abcore.experiments.record import Record
from abcore.report import text
from abcore.report.data import payload


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, allow_nan=False))


def tell(message: object) -> None:
    """Print a message on standard error, with its private clauses."""
    if message:
        print(
            printable(str(message.revealed() if isinstance(message, Message) else message)),
            file=sys.stderr,
        )


def confirms(question: str) -> bool:
    tell(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextmanager
def progress_line() -> Iterator[Progress]:
    """One line that rewrites itself, on a terminal only."""

    def report(share: float, doing: str) -> None:
        print(f"\r{share:4.0%} {doing:<60}", end="", file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        yield no_progress
        return
    try:
        yield report
    finally:
        print("\r" + " " * 70 + "\r", end="", file=sys.stderr)


def write_file(arguments: Namespace, path: str, content: bytes) -> None:
    """It never writes over one of the command's inputs."""
    inputs = [getattr(arguments, name, None) for name in ("assignments", "plan", "spec")]
    inputs += getattr(arguments, "files", [])
    target = Path(path).expanduser()
    try:
        existing = [each for each in inputs if each and Path(each).exists()]
        if target.exists() and any(map(target.samefile, existing)):
            raise refusal("overwrites_input", path=path)
        write_whole(target, content)
    except OSError as error:
        raise refusal("cannot_write", path=path, reason=error.strerror) from None
    tell(f"Wrote {path}")


def about(record: Record) -> dict[str, object]:
    """A saved experiment's fields in JSON."""
    return {
        **record.described(),
        "archived": record.archived,
        "followed": record.follow is not None,
        "stale": record.stale and str(record.stale),
        "updated_at": record.updated_at.isoformat(),
    }


def write_report(arguments: Namespace, experiment: Experiment, bridge: Sequence[Step] = ()) -> None:
    if arguments.report:
        write_file(arguments, arguments.report, experiment.report(bridge=bridge).encode())


def print_result(arguments: Namespace, experiment: Experiment, bridge: Sequence[Step] = ()) -> None:
    """Print a result as text or JSON, and write its report if one was asked for."""
    write_report(arguments, experiment, bridge)
    if arguments.json:
        print_json(_result_json(experiment, bridge))
    else:
        decision = experiment.decision and f"The team's decision: {experiment.decision.text}"
        steps = text.bridge_text(experiment.analysis, bridge)
        print(
            text.blocks(text.analysis_text(experiment.analysis), steps, decision or ""), flush=True
        )
    tell(text.note_lines(experiment.notes))


def _result_json(experiment: Experiment, bridge: Sequence[Step]) -> dict[str, Any]:
    result = payload(experiment.analysis, bridge)
    if experiment.is_saved:
        history = [
            {"at": entry.at.isoformat(), "kind": entry.kind, "text": entry.text}
            | ({"by": entry.by} if entry.by else {})
            for entry in experiment.record.history
        ]
        result["experiment"] = about(experiment.record) | {"history": history}
    return result
