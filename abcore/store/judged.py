"""Each experiment's judged result, kept beside the store so that a list need not judge it again.

An entry holds only for the same stored bytes and the same code. Any may be deleted at any time.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from abcore.base.writing import write_whole

T = TypeVar("T")
_PACKAGE = Path(__file__).parent.parent


@cache
def _code_version() -> str:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*")):
        if path.suffix in (".py", ".toml", ".svg"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Judged:
    folder: Path

    def get(self, id: int, fingerprint: str, kind: type[T]) -> T | None:
        with suppress(OSError, ValueError, TypeError):
            version, content = json.loads(self._path(id).read_bytes())
            if version == [fingerprint, _code_version()]:
                return msgspec.convert(content, kind)
        return None

    def put(self, id: int, fingerprint: str, result: object) -> None:
        entry = [[fingerprint, _code_version()], msgspec.to_builtins(result)]
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, exist_ok=True)
            write_whole(self._path(id), json.dumps(entry).encode())

    def forget(self, id: int) -> None:
        with suppress(OSError):
            self._path(id).unlink()

    def _path(self, id: int) -> Path:
        return self.folder / f"{id}.json"
