"""How much work is taken on at once."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from operator import call
from typing import Any

import numpy as np
import pyarrow as pa

from asknown._storage.sizes import CELL_BYTES
from asknown._time.times import Array
from asknown.errors import InputError

_SIZE = re.compile(r"\s*([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*([KMGT]?)(I?)B\s*", re.IGNORECASE)
_DEFAULT_LIMIT = 4 * 10**9
# Working on a range takes about this many times the memory of its columns.
_OVERHEAD = 12
# Larger ranges only fall out of the processor's cache.
_RANGE_BYTES = 32 * 2**20
_CACHE_SHARE = 16
_CHUNK = 2**17
_MANY_ROWS = 2**13
_MOST_KEPT_BYTES = 31 * 2**20


@cache
def cores() -> int:
    return os.process_cpu_count() or 1


@dataclass(frozen=True)
class Budget:
    limit: int

    @classmethod
    def of(cls, limit: int | str | None) -> Budget:
        if limit is None:
            return cls(_DEFAULT_LIMIT)
        if isinstance(limit, str) and (size := _SIZE.fullmatch(limit)):
            power = " KMGT".index(size[2].upper() or " ")
            limit = int(float(size[1]) * (1024 if size[3] else 1000) ** power)
        if not isinstance(limit, int) or limit <= 0:
            raise InputError(f"memory_limit {limit!r} is not a size. Give bytes, or text such as '4GB'.")
        return cls(limit)

    @classmethod
    def with_cache(cls, cache_bytes: int) -> Budget:
        """The budget of a store whose cache has this size."""
        return cls(max(cache_bytes, 1) * _CACHE_SHARE)

    @property
    def cache_bytes(self) -> int:
        return self.limit // _CACHE_SHARE

    @property
    def held_bytes(self) -> int:
        """How much input or output may wait in memory before it is spilled."""
        return self.limit // 8

    def keep_pages(self, rows: int) -> None:
        """Spares a thread that works on many rows most of its page faults.

        After glibc's allocator has freed a large block, it keeps up to twice that much instead of returning it
        to the system. So making and freeing two large arrays leaves memory that later, smaller arrays reuse.
        """
        if rows > _MANY_ROWS:
            for _ in range(2):
                np.empty(min(self.limit // (64 * cores()), _MOST_KEPT_BYTES), np.uint8)

    @property
    def range_bytes(self) -> int:
        """How much of a dataset one thread works on at a time."""
        return max(min(self.limit // (2 * _OVERHEAD * cores()), _RANGE_BYTES), 1)

    def range_rows(self, width: int) -> int:
        """How many rows that is, where a row is as large as `width` numbers."""
        return max(self.range_bytes // (CELL_BYTES * width), 1)


def pooled(length: int, dtype: np.dtype) -> Array:
    """An empty array. Arrow's pool takes memory in large pages, and reuses it for what Arrow reads and gathers."""
    if length < _MANY_ROWS:
        return np.empty(length, dtype)
    return np.frombuffer(pa.allocate_buffer(length * dtype.itemsize), dtype)


def in_order[T, R](
    work: Callable[[T], R], items: Iterable[T], executor: Executor | None = None
) -> Iterator[R]:
    """Maps on all cores, or on `executor`, with only a few results waiting at a time."""
    items = iter(items)
    if executor is not None:
        yield from _ahead(executor, work, items, max(64, 2 * cores()))
    elif len(first := list(islice(items, 2))) < 2:
        yield from map(work, first)
    else:
        with ThreadPoolExecutor(cores()) as threads:  # made afresh, since a pool does not survive a fork
            yield from _ahead(threads, work, chain(first, items), cores() + 1)


def mapper[T, R](length: int) -> Callable[[Callable[[T], R], Iterable[T]], Iterator[R]]:
    """Picks the map to use for work on arrays of this length. Threads pay only if they are long."""
    return map if length <= _CHUNK else in_order


def together(length: int, *works: Callable[[], Any]) -> list[Any]:
    """Does several jobs on columns of this length, on all cores if that pays. The first to be listed fails first."""
    return list(mapper(length)(call, works))


def in_chunks[R](work: Callable[[slice], R], length: int) -> list[R]:
    """Works through a long array on all cores, in pieces that stay in the processor's cache."""
    if length <= _CHUNK:
        return [work(slice(0, length))]
    with ThreadPoolExecutor(cores()) as threads:
        return list(
            threads.map(work, (slice(at, min(at + _CHUNK, length)) for at in range(0, length, _CHUNK)))
        )


def _ahead[T, R](executor: Executor, work: Callable[[T], R], items: Iterator[T], lead: int) -> Iterator[R]:
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(executor.submit(work, item))
            if len(running) > lead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
