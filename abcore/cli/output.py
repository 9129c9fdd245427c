"""Where a command's words go."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from abcore.arrays import Progress, no_progress
from abcore.errors import InputError, quoted


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, allow_nan=False))


def tell(message: str) -> None:
    if message:
        print(message, file=sys.stderr)


@contextmanager
def progress_line() -> Iterator[Progress]:
    """One line that rewrites itself, on a terminal only."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    try:
        yield lambda share, doing: print(f"\r{share:4.0%} {doing:<60}", end="", file=sys.stderr, flush=True)
    finally:
        print("\r" + " " * 70 + "\r", end="", file=sys.stderr)


def write_file(path: str, content: bytes, inputs: Iterable[str | None] = ()) -> None:
    target = Path(path).expanduser()
    try:
        if target.exists() and any(each and Path(each).exists() and target.samefile(each) for each in inputs):
            raise InputError(f"{quoted(path, 200)} is one of the inputs. Write to another file.")
        target.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {quoted(path, 200)}: {error.strerror}. Choose another place.") from None
    tell(f"Wrote {path}")
