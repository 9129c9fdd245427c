"""Temporary files that go when nothing needs them any more."""

import itertools
import shutil
import tempfile
import weakref
from pathlib import Path


class Scratch:
    """A private folder that lives as long as this object."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="abcore-"))
        self._numbers = itertools.count()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def path(self) -> Path:
        """A path in the folder that has not been handed out before."""
        return self.folder / str(next(self._numbers))
