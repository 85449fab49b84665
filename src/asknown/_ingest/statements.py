"""Stored and incoming rows side by side, and the rules by which they are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from asknown._ingest.received import ORIGIN
from asknown._model.batch import BASIS
from asknown._storage.arrays import starts
from asknown._storage.columns import differ, integers
from asknown._storage.layout import FileLayout
from asknown._storage.snapshots import ALWAYS, NEVER
from asknown._time.times import Array

# A statement is a row that gives a cell its values at a release. These say where one comes from.
NONE = -1
STORED = 0  # a stored row
RESTATED = 1  # a stored snapshot, which repeated the value and so needed no row
PLAIN = 2  # a row of the batch
SNAPSHOT = 3  # a row of the batch that is part of a snapshot
OMITTED = 4  # null, because a new snapshot lacks the cell


@dataclass(frozen=True)
class Rules:
    layout: FileLayout
    last_wins: bool
    delayed: bool
    locate: Callable[[int], str]
    ends_known_until: int = ALWAYS


class Statements:
    """Stored and incoming rows, in order of cell and release.

    A cell is what a release gives a value to: an entity's period, record or event. Among rows for one cell and
    release, the stored one comes first, and then the batch's in their own order.
    """

    def __init__(self, table: pa.Table, layout: FileLayout) -> None:
        self.table, self.layout = table, layout
        self.release = integers(table["released_at"])
        self.origin = integers(table[ORIGIN])
        self.values = [table[name] for name in layout.values]

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def starts_entity(self) -> Array:
        return starts((integers(self.table[key]) for key in self.layout.keys), len(self))

    @cached_property
    def starts_cell(self) -> Array:
        rest = self.layout.cell[len(self.layout.keys) :]
        return self.starts_entity | starts((integers(self.table[name]) for name in rest), len(self))

    @cached_property
    def cell(self) -> Array:
        """The number of each row's cell."""
        return np.cumsum(self.starts_cell) - 1

    @cached_property
    def live(self) -> Array:
        """Which rows give their cell a value. The others withdraw it."""
        return self.layout.present(self.table)

    def follows(self, holds: Array) -> Array:
        """Marks the rows whose cell has a row just before them for which `holds` is true."""
        return np.roll(holds, 1) & ~self.starts_cell

    @cached_property
    def basis(self) -> Array:
        return (
            integers(self.table[BASIS]) if BASIS in self.table.column_names else np.zeros(len(self), np.int8)
        )

    @cached_property
    def superseded(self) -> Array:
        """The release of the next row of the same cell, or NEVER."""
        return np.where(np.roll(self.starts_cell, -1), NEVER, np.roll(self.release, -1).astype(np.int64))

    @cached_property
    def entities(self) -> pa.Table:
        return self.table.select(self.layout.keys).filter(self.starts_entity)

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """Each row's entity and period, as a snapshot's coverage is asked about."""
        entity = np.cumsum(self.starts_entity) - 1
        dated = "observed_at" in self.layout.cell
        return entity, integers(self.table["observed_at"]) if dated else np.zeros_like(entity)

    @property
    def are_events(self) -> bool:
        return "observed_at" in self.layout.values

    def differ(self, rows: Array, others: Array) -> Array:
        return differ((v.take(rows) for v in self.values), (v.take(others) for v in self.values), len(rows))

    def copied(self, rows: Array, *, blank: Array | None = None, **replaced: Array) -> pa.Table:
        """Copies these rows, with some columns replaced, and with null values where `blank`."""
        columns = []
        for name, column in zip(self.table.column_names, self.table.columns, strict=True):
            if name in replaced:
                columns.append(pa.array(replaced[name].astype(f"i{column.type.bit_width // 8}"), column.type))
            else:
                columns.append(
                    column.take(pa.array(rows, mask=blank if name in self.layout.values else None))
                )
        return pa.table(columns, self.table.column_names)
