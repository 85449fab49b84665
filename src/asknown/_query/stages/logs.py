"""An event log with more columns, which are looked up for each event, or with other keys."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._query.evaluate.terms import Term
from asknown._query.fetch import loading, tables
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.scan import Scan
from asknown._query.plan.job import Job
from asknown._query.plan.rows import Rows
from asknown._query.stages.clocks import limits, translated
from asknown._query.stages.columns import evaluate
from asknown._query.stages.datasets import StagedDataset
from asknown._query.values import Columns, Typed, is_null, to_arrow, to_table
from asknown._storage.arrays import expand_ranges, last_at_most, starts, successors
from asknown._storage.budget import Budget, in_order
from asknown._storage.columns import ArrowColumn, differ, integers, plain, whole
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange
from asknown._storage.layout import TEXT_KEY, FileLayout
from asknown._storage.parquet import RowGroup
from asknown._storage.snapshots import NEVER
from asknown._storage.sorted_files import Extent, SortedFiles, ranges_of
from asknown._storage.sorting import distinct, match
from asknown._time.clock import Clock
from asknown._time.times import Array

# Neither name can be that of a stored column.
_EVENT = "\0event"
"""A number for each event, in the order of its first keys and its id."""
_STATED = "\0stated"
"""When the log itself released a version. A lookup that comes late makes more versions of it."""


@dataclass(frozen=True, eq=False)
class Lookup:
    """A column of another dataset, read for each version of an event at that version's release."""

    name: str
    keys: Mapping[str, str]
    """For each key of the other dataset that is not fixed, the log's column that holds it."""
    value: Term
    released: Term
    """It is null while nothing stands."""
    job: Job

    @property
    def dataset(self) -> Dataset:
        return self.value.sources[0].dataset

    def added(self, table: pa.Table, clock: Clock) -> pa.Table:
        """The rows with this column. A value that comes after its event makes a new version of that."""
        types = self.dataset.files.layout.types
        keys = {key: _as_key(table[column], types[key]) for key, column in self.keys.items()}
        stated, release = integers(table[_STATED]), integers(table["released_at"])
        values = self._read(self.value, keys, stated, clock)
        lacking = np.flatnonzero(is_null(values))
        named = np.logical_and.reduce([~is_null(whole(key.take(lacking))) for key in keys.values()])
        lacking = lacking[named]
        lacking = lacking[is_null(self._read(self.released, _taken(keys, lacking), stated[lacking], clock))]
        if not len(lacking):
            return table.append_column(self.name, values)

        comes, later = self._first_after(_taken(keys, lacking), stated[lacking], clock)
        if (comes == NEVER).all():  # Copying the table costs more than the lookup itself.
            return table.append_column(self.name, values)
        ends = successors(release.astype(np.int64), starts([integers(table[_EVENT])], len(table)), NEVER)
        in_time, place = comes <= release[lacking], np.arange(len(table))
        place[lacking[in_time]] = len(table) + np.flatnonzero(in_time)
        late = np.flatnonzero(~in_time & (comes < ends[lacking]))
        table = table.append_column(self.name, pa.concat_arrays([values, later]).take(place))
        versions = _with(table.take(lacking[late]), self.name, later.take(late))
        return _inserted(
            table, lacking[late] + 1, _with(versions, "released_at", _releases(comes[late], clock))
        )

    def _read(self, term: Term, keys: Mapping[str, ArrowColumn], releases: Array, clock: Clock) -> pa.Array:
        spec = self.dataset.spec
        if spec.observed_by is None and self.dataset.release_range:
            # After its last release such a dataset never changes, so the engine can read each key once.
            last = translated(np.array(self.dataset.release_range[1:]), spec.clock, clock)
            releases = np.minimum(releases, last.astype(releases.dtype))
        decided, *cutoffs = limits(clock, releases, {spec.clock})
        return to_arrow(
            evaluate([term], self.job, Rows(len(releases), keys, decided, tuple(cutoffs)))[0], term.type
        )

    def _first_after(
        self, keys: Mapping[str, ArrowColumn], stated: Array, clock: Clock
    ) -> tuple[Array, pa.Array]:
        """The first later release at which something stood for each of these keys, or NEVER, and its value."""
        wanted = distinct(pa.table({key: plain(column) for key, column in keys.items()}))
        entity, times = self._changes(wanted, clock)
        asked = _taken(dict(zip(keys, wanted.columns, strict=True)), entity)
        stands = np.flatnonzero(~is_null(self._read(self.released, asked, times, clock)))
        values = self._read(self.value, _taken(asked, stands), times[stands], clock)
        offsets = np.searchsorted(entity[stands], np.arange(len(wanted) + 1))
        own = match(list(keys.values()), wanted.columns, len(stated))
        first = last_at_most(times[stands], offsets[own], offsets[own + 1], stated) + 1
        first[first == offsets[own + 1]] = -1
        return np.append(times[stands], NEVER)[first], values.take(pa.array(first, mask=first < 0))

    def _changes(self, wanted: pa.Table, clock: Clock) -> tuple[Array, Array]:
        """In order, each of these entities and the times, on the log's clock, at which a value may come to stand."""
        source, spec = self.value.sources[0], self.dataset.spec

        def read(cells: Cells) -> Columns:
            known = cells.entities.select(wanted.column_names)
            entity = match(known.columns, wanted.columns, len(known))
            chosen = scan.selects_entities(cells, np.flatnonzero(entity >= 0))
            rows, owner = expand_ranges(cells.entity_rows[chosen], np.diff(cells.entity_rows)[chosen])
            times = cells.release[rows].astype(np.int64)
            if spec.observed_by is not None:  # a forecast does not stand until its period begins
                times = np.maximum(
                    times, spec.clock.release_at(spec.calendar.start(cells.period_of(rows)), spec.calendar)
                )
            return {"entity": Typed(entity[chosen][owner], "key"), "time": Typed(times, "key")}

        scan = Scan.of_source(source, self.job.budget, self.job.columns[self.dataset])
        entity, times = (
            column.to_numpy() for column in distinct(to_table(tables.stack(scan.map(read)))).columns
        )
        return entity, translated(times, spec.clock, clock).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Log:
    """The recipe for a log with these lookups, each of which may use those before it, and then these keys."""

    log: Dataset
    lookups: tuple[Lookup, ...] = ()
    keyed_by: tuple[str, ...] = ()

    @property
    def origins(self) -> tuple[Dataset, ...]:
        return (self.log,)

    @property
    def inputs(self) -> list[Dataset]:
        return [self.log, *(lookup.dataset for lookup in self.lookups)]

    @property
    def order(self) -> tuple[str, ...]:
        return self.keyed_by

    @property
    def types(self) -> dict[str, str]:
        """Of the keys, the id and the value columns."""
        manifest = self.log.manifest
        return {
            **manifest.key_types,
            **manifest.columns,
            **{each.name: each.value.type for each in self.lookups},
        }

    def dataset(self, wanted: Mapping[Dataset, Collection[str] | None]) -> StagedDataset:
        """The log's own keys and id are value columns too, wherever they are not its keys."""
        keys, types = self.keyed_by or self.log.spec.keys, self.types
        return (StagedDataset if self.keyed_by else ExtendedLog).of(
            self,
            repr((self.keyed_by, [lookup.name for lookup in self.lookups])),
            wanted,
            spec=self.log.spec.model_copy(update={"keys": keys, "event_id": _EVENT}),
            key_types={**{key: types[key] for key in keys}, _EVENT: "integer"},
            columns={name: kind for name, kind in types.items() if name not in keys},
        )

    def pieces(self, layout: FileLayout, columns: Collection[str], budget: Budget) -> Iterator[pa.Table]:
        stored = self.stored(columns)

        def piece(part: tuple[int, KeyRange]) -> pa.Table:
            number, span = part
            return self.rows_from(loading.load(self.log, span, stored), columns, number)

        extents = self.log.files.extents(None if self.lookups else stored)
        return in_order(piece, enumerate(ranges_of(extents, budget.range_bytes)))

    def stored(self, columns: Collection[str]) -> set[str]:
        """Gives the log's own value columns that it takes to make these."""
        return self._needed(columns) & set(self.log.manifest.columns)

    def _needed(self, columns: Collection[str]) -> set[str]:
        looked_up_by = (column for lookup in self.lookups for column in lookup.keys.values())
        return {*columns, *(self.keyed_by or self.log.spec.keys), *looked_up_by}

    def rows_from(self, cells: Cells, columns: Collection[str], number: int = 0) -> pa.Table:
        """Makes the rows for a range of the log. Its `number` keeps its events apart from those of other ranges."""
        log, needed = self.log, self._needed(columns)
        if self.lookups and len(cells.revised):
            # A repeat is no new version, and it takes all the columns to tell one.
            if not set(log.manifest.columns) <= set(cells.table.column_names):
                cells = loading.load(log, cells.span, None)
            cells = cells.keeping(cells.is_change(None))
        table = cells.table.select(
            [n for n in cells.table.column_names if n in {*needed, "observed_at", "released_at"}]
        )
        for key in needed.intersection(log.spec.keys):
            encoded = _as_key(cells.entities[key], log.files.layout.types[key])
            table = table.append_column(key, encoded.take(cells.entity_of_row))
        table = table.append_column(_EVENT, pa.array(cells.cell_of_row[:-1] + (number << 40)))
        table = table.append_column(_STATED, table["released_at"])
        for lookup in self.lookups:
            table = lookup.added(table, log.spec.clock)
        return _rekeyed(table, self.keyed_by) if self.keyed_by else _cancelled(table, log.spec.keys)


@dataclass(frozen=True, eq=False)
class ExtendedLog(StagedDataset):
    """A log with lookups, under its own keys. No copy of it is made: a range is looked up when it is read."""

    recipe: Log

    @property
    def base(self) -> Dataset:
        return self.recipe.log

    @property
    def base_columns(self) -> set[str]:
        return self.recipe.stored(self.read_columns)

    def rows_from(self, cells: Cells) -> pa.Table:
        return self.layout.conform(self.recipe.rows_from(cells, self.read_columns), self.read_names)

    @property
    def files(self) -> SortedFiles:
        return _LookedUpOnReading(self.folder, (), self.layout, self.cache, self)


@dataclass(frozen=True, eq=False)
class _LookedUpOnReading(SortedFiles):
    """It is divided as its log is. All the log's columns count towards its size, since a correction reads them."""

    dataset: ExtendedLog

    @cached_property
    def rows(self) -> int:
        return self.dataset.base.files.rows

    def groups(self) -> list[RowGroup]:
        return self.dataset.base.files.groups()

    def extents(self, values: Collection[str] | None = None) -> list[Extent]:
        return self.dataset.base.files.extents()

    def width(self, values: Collection[str] | None = None) -> int:
        return self.dataset.base.files.width() + len(self.dataset.recipe.lookups)

    def parts(self, entities: KeyRange, names: list[str]) -> list[pa.Table]:
        cells = loading.load(self.dataset.base, entities, self.dataset.base_columns)
        return [self.layout.conform(self.dataset.rows_from(cells), names)]


def _rekeyed(table: pa.Table, keys: tuple[str, ...]) -> pa.Table:
    """An event whose new keys change is cancelled under the old ones. With a null key it has no entity."""
    named = np.logical_and.reduce([~is_null(whole(table[name])) for name in (*keys, "observed_at")])
    later = np.flatnonzero(~starts([integers(table[_EVENT])], len(table)))
    before, after = ([plain(table[key].take(rows)) for key in keys] for rows in (later - 1, later))
    changed = differ(before, after, len(later))
    moved = later[named[later - 1] & (changed | ~named[later])]
    if len(moved):
        gone = _with(table.take(moved - 1), "released_at", table["released_at"].take(moved))
        gone = _cancelled(_with(gone, "observed_at", pa.nulls(len(gone), gone["observed_at"].type)), keys)
        table, named = _inserted(table, moved, gone), np.insert(named, moved, True)
    return table if named.all() else table.filter(named)


def _cancelled(table: pa.Table, keys: tuple[str, ...]) -> pa.Table:
    """A row with no time cancels its event, and so must hold no value."""
    if table["observed_at"].null_count:
        present = table["observed_at"].is_valid()
        for name in set(table.column_names) - {*keys, _EVENT, _STATED, "released_at"}:
            table = _with(table, name, pc.if_else(present, table[name], pa.scalar(None, table[name].type)))
    return table


def _inserted(table: pa.Table, before: Array, more: pa.Table) -> pa.Table:
    order = np.insert(np.arange(len(table)), before, len(table) + np.arange(len(more)))
    return pa.concat_tables([table, more]).take(order)


def _with(table: pa.Table, name: str, column: ArrowColumn) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)


def _taken(keys: Mapping[str, ArrowColumn], rows: Array) -> dict[str, ArrowColumn]:
    return {key: column.take(rows) for key, column in keys.items()}


def _as_key(column: ArrowColumn, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return whole(column)
    return whole(column).cast(pa.string()).dictionary_encode() if kind == TEXT_KEY else whole(column)


def _releases(times: Array, clock: Clock) -> pa.Array:
    return pa.array(times.astype(np.int32) if clock.by_day else times, clock.arrow_type)
