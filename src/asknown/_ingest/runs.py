"""An external sort by entity: rows that do not fit in memory wait on disk, in sorted runs."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise

import pyarrow as pa

from asknown._model.manifest import DataFile
from asknown._storage import parquet
from asknown._storage.arrays import slices
from asknown._storage.budget import Budget, in_order
from asknown._storage.cache import Cache
from asknown._storage.columns import integers
from asknown._storage.dictionaries import sorted_dictionary, trimmed
from asknown._storage.folder import Folder
from asknown._storage.keys import KeyRange, key_at
from asknown._storage.layout import TEXT_KEY, FileLayout
from asknown._storage.local_folder import LocalFolder
from asknown._storage.parquet import GROUP_ROWS
from asknown._storage.sizes import row_bytes
from asknown._storage.sorted_files import Extent, SortedFiles
from asknown._storage.sorting import sort_by, sort_order
from asknown._time.times import Array
from asknown.errors import StoreError

# A range of entities takes at least one row group from every run, so a run's groups are much smaller than it.
_GROUPS_IN_RANGE = 16
_SMALLEST_GROUP_BYTES = 2**16


class SortedRuns:
    """The newest run stays in memory. `cleanup` removes the others, which are in a temporary folder."""

    def __init__(self, budget: Budget, cleanup: ExitStack) -> None:
        self._budget, self._cleanup, self._cache = budget, cleanup, Cache(budget.cache_bytes)
        self._folder: Folder | None = None
        self._files: list[DataFile] = []
        self._newest: _SortedRun
        self._layout: FileLayout

    def spill(self, table: pa.Table, layout: FileLayout) -> None:
        """Writes a run to disk. The folder is made only now, so a small ingest needs none."""
        if self._folder is None:
            try:
                self._folder = LocalFolder(
                    self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="asknown-"))
                )
            except OSError as error:
                raise StoreError(
                    f"The source is too large to sort in memory, and no temporary folder could be made ({error}). "
                    "Set TMPDIR to a folder with room, or open the store with a larger memory_limit=."
                ) from error
        size = max(self._budget.range_bytes // _GROUPS_IN_RANGE, _SMALLEST_GROUP_BYTES)
        parts = _SortedRun(table, layout.keys, layout.keys).parts(self._budget.range_bytes)
        self._files += filter(None, [parquet.write(self._folder, layout, parts, group_bytes=size)])

    def finish(self, table: pa.Table, layout: FileLayout) -> None:
        """Takes the last run. Its layout has every column, where an earlier run may lack some."""
        self._newest, self._layout = _SortedRun(table, layout.keys, layout.order), layout

    def extents(self) -> list[Extent]:
        on_disk = self._on_disk()
        return self._newest.extents(self._budget.range_bytes // 4) + (on_disk.extents() if on_disk else [])

    def read(self, entities: KeyRange) -> pa.Table:
        """The range in order. Rows for one cell and release stay in the order in which they were stated."""
        newest, on_disk = self._newest.read(entities), self._on_disk()
        if on_disk is None:
            return newest
        older = on_disk.parts(entities, newest.column_names)
        return sort_by(pa.concat_tables([*older, newest]), self._layout.order)

    def _on_disk(self) -> SortedFiles | None:
        return (
            None
            if self._folder is None
            else SortedFiles(self._folder, self._files, self._layout, self._cache)
        )


class _SortedRun:
    """Rows and their order by entity. A range of them is gathered only when it is read, on its own core."""

    def __init__(self, table: pa.Table, keys: tuple[str, ...], order: tuple[str, ...]) -> None:
        """`order` names the columns to sort by, which begin with the keys."""
        columns = [
            sorted_dictionary(column) if column.type == TEXT_KEY else column for column in table.columns
        ]
        self._table = table = pa.table(columns, table.column_names)
        self._order = sort_order([integers(table[name]) for name in order], len(table))
        self._keys = pa.table({key: table[key].take(self._order) for key in keys})

    def read(self, entities: KeyRange) -> pa.Table:
        names = self._keys.column_names
        return self._take(self._order[entities.rows(self._keys, names)] if names else self._order)

    def parts(self, size: int) -> Iterator[pa.Table]:
        return in_order(self._take, (self._order[rows] for rows, _ in self._slices(size)))

    def extents(self, size: int) -> list[Extent]:
        names = self._keys.column_names
        return [Extent(key_at(self._keys, names, rows.start), held) for rows, held in self._slices(size)]

    def _slices(self, size: int) -> Iterator[tuple[slice, int]]:
        """Divides the order into slices of about so many bytes, and gives the size of each."""
        sizes = row_bytes(self._table)
        for start, stop in pairwise([*range(0, len(sizes), GROUP_ROWS), len(sizes)]):
            own = sizes[self._order[start:stop]]
            for part in slices(own, max(size, 1)) if own.sum() > size else [slice(0, len(own))]:
                yield slice(start + part.start, start + part.stop), int(own[part].sum())

    def _take(self, rows: Array) -> pa.Table:
        table = self._table.take(rows)
        columns = [trimmed(column) if column.type == TEXT_KEY else column for column in table.columns]
        return pa.table(columns, table.column_names)
