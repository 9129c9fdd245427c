"""A file's digests, chunk by chunk. The store and the parsed rows share one pass over it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

CHUNK_BYTES = 4 * 2**20


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def chunk_at(path: Path, place: int) -> bytes:
    with path.open("rb") as stream:
        stream.seek(place * CHUNK_BYTES)
        return stream.read(CHUNK_BYTES)


def chunk_digests(path: Path) -> tuple[str, ...]:
    status = path.stat()
    return _digests(path, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _digests(path: Path, size: int, changed_at: int) -> tuple[str, ...]:
    """A file that changes is hashed again, since `changed_at` is part of the key."""
    places = range(-(-size // CHUNK_BYTES))
    with ThreadPoolExecutor(4) as pool:
        return tuple(pool.map(partial(_digest_at, path), places))


def _digest_at(path: Path, place: int) -> str:
    return digest_of(chunk_at(path, place))


def digest_of_start(path: Path, size: int) -> str:
    """Give the digest of a file's first `size` bytes."""
    whole_chunks, rest = divmod(size, CHUNK_BYTES)
    before = "".join(chunk_digests(path)[:whole_chunks]).encode()
    return digest_of(before + chunk_at(path, whole_chunks)[:rest])
