"""Several sorted files, read as one."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from asknown._model.batch import BASIS
from asknown._model.manifest import DataFile
from asknown._storage import parquet
from asknown._storage.arrays import starts
from asknown._storage.cache import Cache
from asknown._storage.columns import integers
from asknown._storage.folder import Folder
from asknown._storage.keys import Key, KeyRange
from asknown._storage.layout import FileLayout
from asknown._storage.parquet import Footer, RowGroup
from asknown._storage.sizes import CELL_BYTES
from asknown._storage.sorting import sort_order


class Extent(NamedTuple):
    """Some consecutive rows: the key of the first, and their size in memory."""

    first: Key
    size: int


@dataclass(frozen=True)
class SortedFiles:
    """Files of one layout, each sorted by it. Where two state the same cell and release, the later one wins."""

    folder: Folder
    entries: Sequence[DataFile]
    """The manifest's entries for the files, oldest first."""
    layout: FileLayout
    cache: Cache

    @cached_property
    def rows(self) -> int:
        return sum(file.rows for file in self.entries)

    def only(self, files: Iterable[DataFile]) -> SortedFiles:
        """Gives the same set with only these files."""
        return replace(self, entries=tuple(files))

    def footer(self, file: DataFile) -> Footer:
        return self.cache.get(
            ("footer", file.path),
            lambda: parquet.read_footer(self.folder, file),
            lambda footer: 8 * footer.metadata.serialized_size,
        )

    def groups(self) -> list[RowGroup]:
        return [group for file in self.entries for group in self.footer(file).groups]

    def extents(self, values: Collection[str] | None = None) -> list[Extent]:
        """Gives the row groups, each with the size that it has in memory when these value columns are read."""
        values = self.layout.values if values is None else values
        fixed, extents = CELL_BYTES * (len(self.layout.order) + len(values)), []
        for footer in map(self.footer, self.entries):
            text = [sizes for name, sizes in footer.text_bytes.items() if name in values]
            for group, *sizes in zip(footer.groups, *text, strict=True):
                extents.append(Extent(group.first, group.rows * fixed + sum(sizes)))
        return extents

    def width(self, values: Collection[str] | None = None) -> int:
        """Gives the mean size of a row with these value columns, in numbers of 8 bytes. Text makes it wider."""
        values = self.layout.values if values is None else values
        text = sum(size for name, size in self._text_bytes.items() if name in values)
        return len(self.layout.order) + len(values) + text // (CELL_BYTES * max(self.rows, 1))

    @cached_property
    def _text_bytes(self) -> Counter[str]:
        totals: Counter[str] = Counter()
        for file in self.entries if pa.string() in self.layout.types.values() else ():
            totals.update({name: sum(sizes) for name, sizes in self.footer(file).text_bytes.items()})
        return totals

    def names(self, values: Iterable[str] | None = None) -> list[str]:
        """Gives the columns that `read` returns when it is asked for these value columns."""
        names = [*self.layout.order, *(self.layout.values if values is None else values)]
        return [*names, BASIS] if any(BASIS in self.footer(file).names for file in self.entries) else names

    def parts(self, entities: KeyRange, names: list[str]) -> list[pa.Table]:
        """Reads each file's rows in the range, from only the row groups that can hold them."""
        parts = []
        for file in self.entries:
            footer = self.footer(file)
            wanted = [
                i for i, group in enumerate(footer.groups) if entities.overlaps(group.first, group.last)
            ]
            if wanted:
                part = parquet.read_groups(self.folder, file, footer, wanted, self.layout, names)
                is_inside = entities.covers(footer.groups[wanted[0]].first, footer.groups[wanted[-1]].last)
                parts.append(part if is_inside else part[entities.rows(part, self.layout.keys)])
        return [part for part in parts if len(part)]

    def read(self, entities: KeyRange, values: Iterable[str] | None = None) -> pa.Table:
        """Reads the range in order, with one row for each cell and release. By default it has every value column."""
        names = self.names(values)
        parts = self.parts(entities, names)
        if len(parts) < 2:
            return parts[0] if parts else self.layout.empty(names)
        table = pa.concat_tables(parts).combine_chunks()
        del parts  # One busy entity may be far larger than the budget for a range.
        columns = [integers(table[name]) for name in self.layout.order]
        order = sort_order(columns, len(table))
        last_stated = np.roll(starts((column.take(order) for column in columns), len(table)), -1)
        return table.take(order[last_stated])

    def ranges(self, rows: int) -> list[KeyRange]:
        """Divides the entities into ranges of about so many rows."""
        return KeyRange.between(cuts(self.groups(), rows))


def forget_footers(cache: Cache, paths: Iterable[str]) -> None:
    """Frees what the cache holds of files that have been replaced, so that a writer's process does not grow."""
    for path in paths:
        cache.discard(("footer", path))


def cuts(groups: Iterable[RowGroup], rows: int) -> list[Key]:
    """Keys that divide these row groups into parts of about so many rows."""
    return _cuts(((group.first, group.rows) for group in groups), rows)


def ranges_of(extents: Iterable[Extent], size: int) -> list[KeyRange]:
    """Ranges of entities that each hold about so many bytes of these extents."""
    return KeyRange.between(_cuts(extents, size))


def _cuts(pieces: Iterable[tuple[Key, int]], most: int) -> list[Key]:
    """Each piece is its first key and its weight. Cuts are keys, so an entity is never split."""
    found: list[Key] = []
    waiting = 0
    for first, weight in sorted(pieces):
        if waiting >= most and first and first not in found[-1:]:
            found.append(first)
            waiting %= max(most, 1)  # else the last part would be short by all the excess
        waiting += weight
    return found
