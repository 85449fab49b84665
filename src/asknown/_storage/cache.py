"""Keeps what was read lately, up to a size."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any


class Cache:
    """A least-recently-used cache.

    It takes no lock, since a fork could leave one held. At worst two threads build the same entry.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._used = 0

    def __reduce__(self) -> tuple[type[Cache], tuple[int]]:
        return Cache, (self.limit,)

    def get[T](self, key: Hashable, build: Callable[[], T], size: Callable[[T], int]) -> T:
        try:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            pass
        value = build()
        if (cost := size(value)) <= self.limit:
            self._entries[key] = value, cost
            self._used += cost
            if self._used > self.limit:
                self._evict()
        return value

    def discard(self, key: Hashable) -> None:
        self._used -= self._entries.pop(key, (None, 0))[1]

    def _evict(self) -> None:
        with suppress(KeyError, RuntimeError):  # another thread is evicting too
            self._used = sum(cost for _, cost in list(self._entries.values()))
            while self._used > self.limit * 0.75:
                self._used -= self._entries.popitem(last=False)[1][1]
