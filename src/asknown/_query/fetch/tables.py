"""A dataset as a table: as it stood at a cutoff, or with every change up to it."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from asknown._query.fetch.cells import Cells
from asknown._query.fetch.readings import Selection
from asknown._query.fetch.scan import Scan
from asknown._query.fetch.vintages import Vintages
from asknown._query.values import (
    Columns,
    Index,
    ReleaseTimes,
    Typed,
    concatenate,
    time_type,
)
from asknown._storage.arrays import expand_ranges, starts, successors
from asknown._storage.budget import Budget
from asknown._storage.columns import changes, plain, whole
from asknown._storage.layout import PRESENT
from asknown._storage.sorting import sort_order
from asknown._time.times import Array


def as_of(scan: Scan, time: int) -> Columns:
    spec = scan.dataset.spec

    def read(cells: Cells) -> Columns:
        rows = in_force(scan, cells, time, scan.columns)
        if spec.is_events:
            rows = rows[sort_order([cells.entity_of_row[rows], cells.observed_of_row[rows]], len(rows))]
        return names(cells, rows) | values(cells, rows, shown(scan))

    return stack(scan.map(read))


def in_force(scan: Scan, cells: Cells, time: int, columns: Collection[str] | None) -> Index:
    """The rows that stand at this release time, and have a value in one of the columns."""
    named = (
        None
        if columns is None or scan.dataset.spec.frequency in ("records", "events")
        else frozenset(columns)
    )

    def until() -> Array:
        valued = reduce(
            np.logical_or, map(cells.has_value, [None] if named is None else named), np.zeros(1, bool)
        )
        return np.where(valued, cells.superseded, -cells.never)[:-1]

    stands = cells.release <= time
    stands &= cells.remembered(("until", named), until) > time
    return scan.selects(cells, stands.nonzero()[0])


def history(scan: Scan, time: int) -> Columns:
    spec = scan.dataset.spec
    kind = time_type(spec.dated_by)

    def read(cells: Cells) -> Columns:
        compared = {*shown(scan), PRESENT, "observed_at"}
        columns = [cells.table[name] for name in cells.dataset.files.layout.values if name in compared]
        rows = np.flatnonzero(changes(columns, cells.starts_cell) & (cells.release <= time))
        superseded = successors(
            cells.release[rows], starts([cells.cell_of_row[rows]], len(rows)), cells.never
        )
        selected = scan.selects(cells, rows)
        superseded = superseded if selected is rows else superseded[np.searchsorted(rows, selected)]
        clocks = {
            "released_at": Typed(pa.array(cells.release[selected], spec.clock.arrow_type), kind),
            "superseded_at": Typed(
                pa.array(superseded, spec.clock.arrow_type, superseded == cells.never), kind
            ),
        }
        return names(cells, selected) | clocks | values(cells, selected, shown(scan))

    return stack(scan.map(read))


def releases(scan: Scan, time: int) -> Columns:
    """Each entity's vintages, from the first in which it had a value."""
    spec = scan.dataset.spec

    def read(cells: Cells) -> Columns:
        vintages, first = Vintages.of(cells), first_valued(cells)
        entity = scan.selects_entities(cells, np.flatnonzero(first <= time))
        before = vintages.count(entity, first[entity] - 1)
        rank, group = expand_ranges(before, vintages.count(entity, np.full(len(entity), time)) - before)
        times = vintages.time(entity[group], rank).astype(cells.release.dtype)
        released = Typed(pa.array(times, spec.clock.arrow_type), time_type(spec.dated_by))
        return keys_of(cells, entity[group]) | {"released_at": released}

    return stack(scan.map(read))


def entities(source: Selection, time: int, budget: Budget) -> Columns:
    """Returns the keys of the entities that had a value by this release time, and when each first did."""
    return stack(list(entities_by_range(Scan.of_source(source, budget, None), time)))


def entities_by_range(scan: Scan, time: int) -> Iterator[Columns]:
    """Gives the columns of `entities` a range at a time, for the entities that pass the scan's filters."""

    def read(cells: Cells) -> Columns:
        first = first_valued(cells)
        entity = scan.selects_entities(cells, np.flatnonzero(first <= time))
        return keys_of(cells, entity) | {"released_at": Typed(first[entity], "key")}

    return scan.lazily(read)


def first_valued(cells: Cells) -> ReleaseTimes:
    """When each entity first had a value."""
    first = np.full(len(cells.entity_rows) - 2, cells.never, cells.release.dtype)
    np.minimum.at(first, cells.entity_of_cell, cells.first_valued(None))
    return first


def first_values(cells: Cells) -> dict[str, int]:
    """When each column first had a value."""
    opening = cells.release.min(initial=cells.never)
    at_opening = np.flatnonzero(cells.release == opening)

    def first(column: str) -> int:
        valued = cells.has_value(column)
        return int(
            opening if valued[at_opening].any() else cells.release[valued[:-1]].min(initial=cells.never)
        )

    return {column: first(column) for column in cells.dataset.manifest.columns}


def keys_of(cells: Cells, entity: Index) -> Columns:
    return {key: key_column(whole(cells.entities[key]), entity) for key in cells.entities.column_names}


def stack(parts: Sequence[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    return {
        name: Typed(concatenate([part[name].values for part in parts], kind), kind)
        for name, (_, kind) in parts[0].items()
    }


def key_column(column: pa.Array, index: Index) -> Typed:
    if column.type == pa.int64():
        return Typed(column.to_numpy().take(index), "key")
    return Typed(plain(column.take(index)), "text")


def names(cells: Cells, rows: Index) -> Columns:
    """The keys, event id and period of these rows."""
    spec = cells.dataset.spec
    columns = keys_of(cells, cells.entity_of_row.take(rows)) if spec.keys else {}
    for name in spec.event_ids:
        columns[name] = key_column(whole(cells.table[name]), rows)
    if spec.observed_by is not None:
        observed = cells.remembered("observed_at", lambda: whole(cells.table["observed_at"]))
        by_day = spec.observed_by == "day" and not spec.is_events
        times = cells.observed_of_row.take(rows) if by_day else observed.take(rows)
        columns["observed_at"] = Typed(times, time_type(spec.observed_by))
    return columns


def shown(scan: Scan) -> Sequence[str]:
    """The value columns that were asked for."""
    return list(scan.dataset.manifest.columns) if scan.columns is None else scan.columns


def values(cells: Cells, rows: Index, columns: Sequence[str]) -> Columns:
    kinds = cells.dataset.manifest.columns
    return {name: Typed(cells.values(name, rows), kinds[name]) for name in columns}
