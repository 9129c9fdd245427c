"""The command line. Results go to standard output, and all else to standard error."""

import codecs
import gc
import io
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

from abcore.app.cli.parser import parse
from abcore.core.authors import local_account, made_by
from abcore.core.formatting import printable
from abcore.core.messages import EXPLAINED, explanation

_PLAIN = {"−": "-", "–": "-", "…": "...", "±": "+/-", "•": "*", "“": '"', "”": '"', "′": "'"}


def _in_plain_signs(error: UnicodeError) -> tuple[str, int]:
    """Write plain signs for a console that lacks ours.

    A minus must never become a question mark.
    """
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_PLAIN.get(letter, "?") for letter in lacking), error.end


def _loaded(name: str, *, is_own_process: bool) -> Any:
    """Libraries make many objects and no garbage as they load, so the collector is spared them."""
    if not is_own_process:
        return resolve_name(name)
    gc.disable()
    command = resolve_name(name)
    gc.freeze()
    gc.enable()
    return command


def main(arguments: Sequence[str] | None = None) -> int:
    codecs.register_error("abcore.plain", _in_plain_signs)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="abcore.plain")
    parsed = parse(arguments)
    try:
        with made_by(local_account()):
            status: int | None = _loaded(parsed.run, is_own_process=arguments is None)(parsed)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except EXPLAINED as error:
        print(f"abcore: {printable(str(explanation(error).revealed()))}", file=sys.stderr)
        return 2
    return status or 0
