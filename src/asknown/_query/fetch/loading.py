"""Reads a range of a dataset as cells. A small dataset is read whole, and kept."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from asknown._model.batch import BASIS, CARRIED
from asknown._query.fetch.cells import Cells
from asknown._storage.arrays import starts
from asknown._storage.budget import Budget
from asknown._storage.columns import has_value, integers, plain, whole
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange
from asknown._storage.layout import PRESENT


@runtime_checkable
class Extension(Protocol):
    """A dataset that adds columns to another. A task that holds a range of that base need not read it again."""

    @property
    def base(self) -> Dataset: ...

    @property
    def base_columns(self) -> set[str]:
        """The value columns of the base that it is made from."""

    def rows_from(self, cells: Cells) -> pa.Table:
        """Makes its rows for a range of the base's cells, which hold at least those columns."""


def is_small(dataset: Dataset, columns: Collection[str] | None, budget: Budget) -> bool:
    """Says whether the dataset is small enough to be read whole, and kept for later queries."""
    return dataset.files.rows <= budget.range_rows(dataset.files.width(columns)) // 2


def cached(dataset: Dataset, span: KeyRange, columns: Iterable[str] | None) -> Cells:
    return dataset.cache.get(
        (dataset.identity, span, None if columns is None else frozenset(columns)),
        lambda: load(dataset, span, columns),
        size,
    )


def size(cells: Cells) -> int:
    """About how much memory the cells take, with the arrays that lookups add."""
    return 2 * cells.table.nbytes + 64 * len(cells)


def load(dataset: Dataset, span: KeyRange, columns: Iterable[str] | None) -> Cells:
    """Reads these value columns of a range, and any others that it takes to tell which rows count."""
    files, spec = dataset.files, dataset.spec
    names = None
    if columns is not None and BASIS not in files.names():
        needed = {*columns, PRESENT, "observed_at"}
        names = [name for name in files.layout.values if name in needed]
    table = files.read(span, names)
    if spec.frequency == "irregular" and names is not None and len(names) < len(files.layout.values):
        if not has_value(table.select(names).columns, len(table)).all():
            table = files.read(span)
    return indexed(dataset, span, table)


def indexed(dataset: Dataset, span: KeyRange, table: pa.Table) -> Cells:
    """Gives the cells of a range's rows, without the rows that do not count."""
    spec = dataset.spec
    is_start = starts((integers(table[key]) for key in spec.keys), len(table))
    first_rows = np.flatnonzero(is_start)
    entities = pa.table({key: plain(whole(table[key]).take(first_rows)) for key in spec.keys})
    offsets = np.concatenate([first_rows, [len(table)] * 2])
    cells = Cells(dataset, span, entities, offsets, table.drop_columns(list(spec.keys)))
    if BASIS in table.column_names:
        carried = integers(table[BASIS]) == CARRIED
        # Comparing every column is slow, and a cell's first row is a change whenever it has a value.
        is_first = not (carried & ~cells.starts_cell).any()
        cells = cells.keeping(~carried | (cells.has_value(None)[:-1] if is_first else cells.is_change(None)))
    if spec.frequency == "irregular" and not cells.is_full(None):
        ever = np.logical_or.reduceat(cells.has_value(None)[:-1], cells.first_row[:-1])
        cells = replace(cells.keeping(ever[cells.cell_of_row[:-1]]), stated=cells)
    return cells
