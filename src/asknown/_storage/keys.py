"""Ranges of entities, by which every large job is divided."""

from bisect import bisect_left
from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import pyarrow as pa

Key = tuple[Any, ...]


class _Last(Enum):
    """Sorts after every key value."""

    KEY = 0
    __hash__ = object.__hash__

    def __lt__(self, other: object) -> bool:
        return False

    def __gt__(self, other: object) -> bool:
        return self != other

    def __le__(self, other: object) -> bool:
        return self == other

    def __ge__(self, other: object) -> bool:
        return True


class KeyRange(NamedTuple):
    """From `low` up to, but not including, `high`. By default, everything."""

    low: Key = ()
    high: Key = (_Last.KEY,)

    @classmethod
    def covering(cls, first: Key, last: Key) -> KeyRange:
        """From `first` through every key that starts with `last`."""
        return cls(first, (*last, _Last.KEY))

    @classmethod
    def between(cls, cuts: Sequence[Key]) -> list[KeyRange]:
        """The ranges into which these sorted keys divide everything."""
        return list(map(cls, [cls().low, *cuts], [*cuts, cls().high], strict=False))

    def overlaps(self, first: Key, last: Key) -> bool:
        return first < self.high and last >= self.low

    def covers(self, first: Key, last: Key) -> bool:
        return first >= self.low and last < self.high

    def rows(self, table: pa.Table, keys: Sequence[str]) -> slice:
        """Where the range lies in a table that is sorted by `keys`."""
        if self == KeyRange():
            return slice(0, len(table))
        columns = [table[key] for key in keys]

        def key_of(row: int) -> Key:
            return tuple(column[row].as_py() for column in columns)

        return slice(*(bisect_left(range(len(table)), edge, key=key_of) for edge in (self.low, self.high)))


def key_at(table: pa.Table, keys: Sequence[str], row: int) -> Key:
    return tuple(table[key][row].as_py() for key in keys)
