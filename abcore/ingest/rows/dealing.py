"""Dealing rows out to shards, which stay in memory or go to a temporary file."""

import errno
import mmap
import weakref
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from abcore.core.files import Scratch
from abcore.core.shards import LocalShards, Rows

ROWS_IN_A_SHARD = 600_000
"""Few enough that a shard's users stay in the processor's cache."""
ROWS_IN_MEMORY = 12_000_000
"""So many rows with one number each stay in memory.

Each further number adds about a quarter to a row.
"""
_MOST_SHARDS = 256
_LARGE_BLOCK_BYTES = 31 * 2**20

Stacks = list[NDArray[np.unsignedinteger]]
"""The columns of each width in bytes are the rows of one array, so that one call copies them."""


class Dealer:
    """Deals rows out to shards by a hash, keeping their order within each."""

    def __init__(self, most_rows: int, numbers: int = 1) -> None:
        # Freeing one large block teaches glibc to keep freed memory. Otherwise it returns every
        # batch's arrays to the system, and faulting them back in takes longer than the arithmetic.
        np.empty(_LARGE_BLOCK_BYTES, np.uint8)
        full_shards = max(most_rows - 1, 0) // ROWS_IN_A_SHARD
        self._count = min(2 ** full_shards.bit_length(), _MOST_SHARDS)
        is_large = most_rows * (3 + numbers) / 4 > ROWS_IN_MEMORY
        room = int(1.1 * most_rows / self._count)
        spill = self._spill = Scratch() if is_large else None
        self._shards = [_Spilled(spill) if spill else _InMemory(room) for _ in range(self._count)]
        self._types: dict[str, np.dtype] = {}

    def add(self, rows: Rows, hashes: NDArray[np.uint64]) -> None:
        shard = (hashes >> np.uint64(56)).astype(np.uint8) & np.uint8(self._count - 1)
        order = np.argsort(shard, kind="stable")
        edges = np.searchsorted(shard.take(order), np.arange(self._count + 1))
        self._types = self._types or {name: column.dtype for name, column in rows.items()}
        stacks = [
            np.empty((len(names), len(order)), f"u{width}")
            for width, names in _by_width(self._types).items()
        ]
        for name, column in _columns(self._types, stacks).items():
            rows[name].take(order, out=column, mode="clip")  # The mode spares a copy.
        for kept, (start, end) in zip(self._shards, pairwise(edges.tolist()), strict=True):
            kept.add([each[:, start:end] for each in stacks])

    def shards(self) -> LocalShards[Rows]:
        """The rows go, from memory or from the disk, once the shards have been consumed."""
        loaders: list[Callable[[], Rows]] = [
            partial(_loaded, self._types, each) for each in self._shards
        ]
        return LocalShards(loaders, self._spill)


def _by_width(types: dict[str, np.dtype]) -> dict[int, list[str]]:
    names: dict[int, list[str]] = {}
    for name, kind in types.items():
        names.setdefault(kind.itemsize, []).append(name)
    return names


def _columns(types: dict[str, np.dtype], stacks: Stacks) -> Rows:
    found = {
        name: column
        for names, stack in zip(_by_width(types).values(), stacks, strict=True)
        for name, column in zip(names, stack, strict=True)
    }
    return {name: found[name].view(kind) for name, kind in types.items()}


def _loaded(types: dict[str, np.dtype], shard: "_InMemory | _Spilled") -> Rows:
    rows = _columns(types, shard.stacks())
    for column in rows.values():
        column.flags.writeable = False
    return rows


def _mapped(like: Stacks, room: int) -> Stacks:
    """Make room in memory that goes straight back to the system, for the next stage to use."""
    sizes = [len(each) * each.itemsize * room for each in like]
    blocks = [mmap.mmap(-1, size, access=mmap.ACCESS_COPY) for size in sizes]
    return [
        np.frombuffer(block, each.dtype).reshape(len(each), room)
        for block, each in zip(blocks, like, strict=True)
    ]


class _InMemory:
    def __init__(self, room: int) -> None:
        self._room = max(room, 1)
        self._stacks: Stacks = []
        self._rows = 0

    def add(self, stacks: Stacks) -> None:
        own = slice(self._rows, self._rows + stacks[0].shape[1])
        if not self._stacks or own.stop > self._room:
            so_far = self.stacks()
            self._room = self._room if own.stop <= self._room else 2 * own.stop
            self._stacks = _mapped(stacks, self._room)
            for whole, part in zip(self._stacks, so_far, strict=False):
                whole[:, : own.start] = part
        for whole, part in zip(self._stacks, stacks, strict=True):
            whole[:, own] = part
        self._rows = own.stop

    def stacks(self) -> Stacks:
        return [each[:, : self._rows] for each in self._stacks]


class _Spilled:
    """A shard's pieces in a file of its own, which goes with it."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._path = scratch, scratch.path()
        self._like: Stacks = []
        self._pieces: list[int] = []
        """This is each piece's number of rows."""
        weakref.finalize(self, self._path.unlink, missing_ok=True)

    def add(self, stacks: Stacks) -> None:
        self._like = self._like or [each[:, :0].copy() for each in stacks]
        self._pieces.append(stacks[0].shape[1])
        with self._path.open("ab") as stream:
            stream.writelines(each.tobytes() for each in stacks)

    def stacks(self) -> Stacks:
        found = [np.empty((len(each), sum(self._pieces)), each.dtype) for each in self._like]
        with self._path.open("rb") as stream:
            for start, end in pairwise(accumulate(self._pieces, initial=0)):
                for part in (each[:, start:end] for each in found):
                    if len(piece := stream.read(part.nbytes)) != part.nbytes:
                        raise OSError(errno.EIO, "a temporary file was cut short")
                    part[:] = np.frombuffer(piece, part.dtype).reshape(part.shape)
        return found
