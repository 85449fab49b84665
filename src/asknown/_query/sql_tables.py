"""A dataset as a table that DuckDB scans a part at a time, handing down the columns and the filter that it needs.

DuckDB is never given the files. It could be asked for their later releases, and it does not verify our checksums.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import reduce
from itertools import groupby, pairwise
from operator import and_
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from asknown._storage import tables
from asknown._storage.budget import Budget, in_order
from asknown._storage.dataset import Dataset
from asknown._storage.keys import Key, KeyRange
from asknown._storage.sorted_files import SortedFiles, cuts
from asknown.errors import AsknownError


class _Scanner(NamedTuple):
    """All that DuckDB asks of an Arrow scanner. Arrow's own would read ahead without limit."""

    to_reader: Callable[[], pa.RecordBatchReader]


class SqlTable(ds.Dataset):
    """One dataset's vintage or history. DuckDB pushes filters down only to a subclass of Arrow's dataset."""

    def __init__(self, dataset: Dataset, time: int, budget: Budget, *, history: bool) -> None:
        # The base class's __init__ only refuses to make an instance.
        self._files, self._time, self._budget = tables.released_by(dataset, time), time, budget
        self._schema = tables.schema(dataset, history=history)
        self._history = history
        self._scans = ExitStack()
        self.fault: AsknownError | None = None
        """Why a scan failed. DuckDB keeps only the text of an error."""

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def scanner(self, columns: Sequence[str] | None = None, filter: pc.Expression | None = None) -> _Scanner:
        names = list(columns or self._schema.names)
        schema = pa.schema(map(self._schema.field, names))
        batches = self._scans.enter_context(closing(self._batches(names, filter)))
        return _Scanner(lambda: pa.RecordBatchReader.from_batches(schema, batches))

    def close(self) -> None:
        """Ends the scans that a query left unfinished, as one with a LIMIT does."""
        self._scans.close()

    def _batches(self, names: list[str], condition: pc.Expression | None) -> Generator[pa.RecordBatch]:
        text = "" if condition is None else str(condition)
        needed = [name for name in self._schema.names if name in names or _mentions(text, name)]
        read = tables.history if self._history else tables.vintage

        def part(span: KeyRange) -> pa.Table:
            table = read(self._files, span, self._time, needed)
            return (table if condition is None else table.filter(condition)).select(names)

        try:
            rows = self._budget.range_rows(_width(self._files))
            for table in in_order(part, _spans(self._files, rows, self._schema, condition)):
                yield from table.to_batches()
        except AsknownError as error:
            self.fault = error
            raise


def _mentions(text: str, name: str) -> bool:
    """An Arrow expression does not list its columns, but its text has their names. One too many does no harm."""
    return name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) is not None


def _width(files: SortedFiles) -> int:
    """The size of a row in words of 8 bytes. Long text makes it more than the number of columns."""
    footers = [files.footer(file).metadata for file in files.entries]
    size = sum(
        each.row_group(group).total_byte_size for each in footers for group in range(each.num_row_groups)
    )
    return max(len(files.layout.types), size // (8 * max(files.rows, 1)))


def _spans(
    files: SortedFiles, rows: int, schema: pa.Schema, condition: pc.Expression | None
) -> Iterator[KeyRange]:
    """Ranges of at most about so many rows, which hold every entity that could meet the condition."""
    spans = files.ranges(rows)
    if condition is None:
        yield from spans
        return
    edges = cuts(files.groups(), 0)
    pieces = KeyRange.between(edges)
    possible = [pieces[place] for place in _possible(edges, files.layout.keys, schema, condition)]
    lows = [span.low for span in spans]
    for _, run in groupby(possible, lambda piece: bisect_right(lows, piece.low)):
        inside = list(run)
        yield KeyRange(inside[0].low, inside[-1].high)


def _possible(
    edges: list[Key], keys: Sequence[str], schema: pa.Schema, condition: pc.Expression
) -> list[int]:
    """Which of the ranges between these keys could meet the condition.

    Arrow decides that for the partitions of a dataset, so each range stands in as files that are never opened.
    """
    paths, bounds = [], []
    for place, (low, high) in enumerate(pairwise([(), *edges, ()])):
        for bound in _between(keys, low, high):
            paths.append(str(place))
            bounds.append(bound)
    partitioned = ds.FileSystemDataset.from_paths(
        paths, schema, ds.ParquetFileFormat(), LocalFileSystem(), bounds
    )
    return sorted({int(fragment.path) for fragment in partitioned.get_fragments(condition)})


def _between(keys: Sequence[str], low: Key, high: Key) -> list[pc.Expression]:
    """Conditions of which every entity from `low` to `high` meets one. An empty key leaves that end open."""
    if not low and not high:
        return [pc.scalar(True)]
    key, rest = pc.field(keys[0]), keys[1:]
    if not rest:
        limits = [*(key >= value for value in low), *(key <= value for value in high)]
        return [reduce(and_, limits)]
    if low[:1] == high[:1]:
        return [(key == low[0]) & bound for bound in _between(rest, low[1:], high[1:])]
    inside, ends = pc.scalar(True), []
    if low:
        inside &= key > low[0]
        ends += [(key == low[0]) & bound for bound in _between(rest, low[1:], ())]
    if high:
        inside &= key < high[0]
        ends += [(key == high[0]) & bound for bound in _between(rest, (), high[1:])]
    return [inside, *ends]
