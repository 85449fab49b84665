"""One vintage, dated anew as if it had come out period by period, as far behind as it was at one time.

A query of the replay reads that vintage's values, cut off behind each decision before any operator runs. The
engine needs no rule for this, since it already reads nothing that is dated after a decision.
"""

import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._query import stopped
from asknown._query.fetch import tables
from asknown._query.fetch.cells import NO_PERIOD, Cells
from asknown._query.fetch.scan import Scan
from asknown._query.fetch.survey import Survey
from asknown._storage import parquet
from asknown._storage.arrays import starts
from asknown._storage.budget import Budget
from asknown._storage.cache import Cache
from asknown._storage.columns import whole
from asknown._storage.dataset import Dataset
from asknown._storage.layout import FileLayout
from asknown._storage.local_folder import LocalFolder
from asknown._storage.sorting import sort_order
from asknown._time.times import Array

_NEVER = -NO_PERIOD


def has_periods(dataset: Dataset) -> bool:
    """Whether it can be replayed. Nothing says when a record's or an event's latest state came about."""
    return dataset.spec.frequency not in ("records", "events")


@dataclass(eq=False)
class Replay:
    """Some columns of the vintage of the release time `time`."""

    dataset: Dataset
    columns: Sequence[str]
    time: int
    behind_at: int | None
    """The release time at which each column's staleness is measured. With None, a period is out as it ends."""
    budget: Budget

    @property
    def _runs_ahead(self) -> bool:
        """Whether the vintage holds a period that has not begun, as plans and forecasts do."""

        def holds_later(cells: Cells) -> bool:
            rows = tables.in_force(scan, cells, self.time, self.columns)
            return bool((cells.period_of(rows) > self._own_period(self.time)).any())

        scan = Scan(self.dataset, self.budget, self.columns)
        return any(scan.map(holds_later))

    @contextmanager
    def written(self) -> Iterator[Dataset]:
        """The replay as a dataset, whose file lasts as long as this context."""
        stored = self.dataset.manifest
        bare = dict.fromkeys((*self.dataset.file_sets, "snapshots", "empty_releases", "untyped"), ())
        columns = {name: stored.columns[name] for name in self.columns}
        manifest = stored.model_copy(update={**bare, "id": uuid.uuid4().hex, "columns": columns})
        parts = Scan(self.dataset, self.budget, self.columns).map(partial(self._rows, self._runs_ahead))
        with tempfile.TemporaryDirectory(prefix="asknown-") as scratch:
            folder = LocalFolder(scratch)
            file = parquet.write(folder, FileLayout.of_rows(manifest), parts)
            del parts
            manifest = manifest.model_copy(update={"files": (file,) if file else ()})
            yield Dataset(folder, manifest, Cache(self.dataset.cache.limit))

    def _rows(self, runs_ahead: bool, cells: Cells) -> pa.Table:
        """A period has a row for each distinct lag of its entity, which adds the columns that have that lag."""
        spec, calendar = self.dataset.spec, self.dataset.spec.calendar
        rows = self._standing(cells, self.time)
        lags = self._lags(cells)
        rows, lag = _by_lag(rows, cells.entity_of_row[rows], lags)
        entity, period = cells.entity_of_row[rows], cells.period_of(rows)
        # However early a column runs, as a forecast does, a period's final value is not out before its end.
        ended = spec.clock.release_by(calendar.end(period), calendar)
        release = np.maximum(spec.clock.release_at(calendar.start(period + lag), calendar), ended)
        is_shown = [own[entity] <= lag for own in lags]
        is_kept = np.roll(starts([rows, release], len(rows)), -1)
        is_kept &= np.logical_or.reduce(
            [cells.has_value(n)[rows] & shown for n, shown in zip(self.columns, is_shown, strict=True)]
        )
        if runs_ahead:  # A replay would hide what was planned, so it serves only until the archive begins.
            assert self.dataset.release_range is not None
            stored = np.flatnonzero(cells.release <= self.time)
            is_kept = np.append(
                is_kept & (release < self.dataset.release_range[0]), np.ones(len(stored), bool)
            )
            rows, release = np.append(rows, stored), np.append(release, cells.release[stored])
            is_shown = [np.append(shown, np.ones(len(stored), bool)) for shown in is_shown]
        kept = np.flatnonzero(is_kept)
        kept = kept[sort_order([cells.cell_of_row[rows[kept]], release[kept]], len(kept))]
        rows, release, entity = rows[kept], release[kept], cells.entity_of_row[rows[kept]]
        values = {
            name: pc.if_else(shown[kept], whole(cells.table[name]).take(rows), None)
            for name, shown in zip(self.columns, is_shown, strict=True)
        }
        keys = {key: whole(cells.entities[key]) for key in spec.keys}
        return pa.table(
            {
                **{
                    k: (c if c.type == pa.int64() else c.dictionary_encode()).take(entity)
                    for k, c in keys.items()
                },
                "observed_at": cells.table["observed_at"].take(rows),
                "released_at": pa.array(release.astype(cells.release.dtype), spec.clock.arrow_type),
                **values,
            }
        )

    def _standing(self, cells: Cells, time: int) -> Array:
        """The rows of a vintage, for the periods that had begun."""
        rows = tables.in_force(Scan(self.dataset, self.budget), cells, time, self.columns)
        return rows[cells.period_of(rows) <= self._own_period(time)]

    def _own_period(self, time: int) -> int:
        spec = self.dataset.spec
        return int(spec.calendar.period_holding(spec.clock.times(np.array([time])))[0])

    def _lags(self, cells: Cells) -> Array:
        """For each column and entity, how many periods its newest value lay behind."""
        lags = np.zeros((len(self.columns), len(cells.entity_rows) - 2), np.int64)
        if (time := self.behind_at) is None:
            return lags
        rows, own = self._standing(cells, time), self._own_period(time)
        has_stopped = np.zeros(lags.shape[1], bool)
        if self.dataset.spec.keys and len(rows):
            extent = self._survey.extent(None, time)
            has_stopped = stopped.last_periods(cells, np.arange(lags.shape[1]), time, extent)[1]
        for name, lag in zip(self.columns, lags, strict=True):
            valued, newest = rows[cells.has_value(name)[rows]], np.full(len(lag), NO_PERIOD)
            np.maximum.at(newest, cells.entity_of_row[valued], cells.period_of(valued))
            # Were a stopped entity's early rows as stale as it is now, they would give away that it will stop.
            if (moved := has_stopped & (newest != NO_PERIOD)).any():
                newest[moved] = self._survey.extent(name, time).periods.max(initial=NO_PERIOD).clip(None, own)
            lag[:] = np.where(newest == NO_PERIOD, _NEVER, own - newest)
        return lags

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self.dataset)


def _by_lag(rows: Array, entity: Array, lags: Array) -> tuple[Array, Array]:
    """Each row once for each distinct lag of its entity, in order, and that lag."""
    ordered = np.sort(lags, axis=0)
    is_distinct = (np.diff(ordered, axis=0, prepend=-1) != 0) & (ordered != _NEVER)
    levels = [
        (level[entity], own[entity]) for level, own in zip(ordered, is_distinct, strict=True) if own.any()
    ]
    found = [(rows[:0], rows[:0]), *((rows[own], level[own]) for level, own in levels)]
    row, lag = map(np.concatenate, zip(*found, strict=True))
    order = sort_order([row, lag], len(row))
    return row[order], lag[order]
