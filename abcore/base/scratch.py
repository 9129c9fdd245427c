"""Temporary files that go when nothing needs them any more, even if the process is killed."""

import atexit
import itertools
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from pathlib import Path

_JANITOR = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
_roots: dict[str, tuple[Path, subprocess.Popen[bytes]]] = {}
_one_at_a_time = threading.Lock()


def _root() -> Path:
    """Give this process's temporary folder, making it if need be.

    A killed process runs no clean-up. So a small second one waits on a pipe from it, which closes
    however it ends, and then removes the folder.
    """
    parent = tempfile.gettempdir()
    with _one_at_a_time:
        if parent not in _roots or not _roots[parent][0].exists():
            folder = Path(tempfile.mkdtemp(prefix="abcore-"))
            janitor = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _JANITOR, str(folder)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            _roots[parent] = folder, janitor
        return _roots[parent][0]


class Scratch:
    """A private folder that lives as long as this object."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=_root()))
        self._numbers = itertools.count()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def path(self) -> Path:
        """A path in the folder that has not been handed out before."""
        return self.folder / str(next(self._numbers))
