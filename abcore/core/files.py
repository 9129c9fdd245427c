"""Files: their encoding, temporary ones, and writing one safely."""

import atexit
import itertools
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
import weakref
from pathlib import Path

# The encodings that exports come in. Left to choose among all that it knows, the library takes
# short tables for rare code pages.
_OF_EXPORTS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "cp932", "gb18030"),
]
_CELL_ENDS = bytes.maketrans(b',;\t\r"', b"\n" * 5)


def encoding_of(content: bytes) -> str | None:
    """The encoding in which these bytes are text, if there is one."""
    import chardet

    sample = _telling_cells(content)
    found = chardet.detect(
        sample, max_bytes=len(sample) + 1, include_encodings=_OF_EXPORTS, compat_names=False
    )
    return found["encoding"]


def _telling_cells(content: bytes) -> bytes:
    """The library judges prose, and among a log's digits it overlooks the few words that tell.

    Wide encodings, which have zero bytes, cannot be cut into cells.
    """
    if b"\0" in content:
        return content
    cells = [] if content.isascii() else content.translate(_CELL_ENDS).split(b"\n")
    return b" ".join(cell for cell in dict.fromkeys(cells) if not cell.isascii())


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


def write_whole(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # Such as /dev/stdout, or a pipe.
        path.write_bytes(content)
        return
    target = path.resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        partial.write_bytes(content)
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
