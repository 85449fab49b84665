"""A whole source, checked and sorted, ready to be compared with the store."""

from bisect import bisect_right
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._ingest import conversion, definition, selection
from asknown._ingest.checks import header
from asknown._ingest.checks import releases as release_checks
from asknown._ingest.checks.columns import Header
from asknown._ingest.inference import read_periods
from asknown._ingest.options import IngestOptions
from asknown._ingest.received import ORIGIN, ROW, Received, no_periods
from asknown._ingest.runs import SortedRuns
from asknown._ingest.statements import PLAIN, SNAPSHOT
from asknown._model.batch import BASIS, IMPLIED, Batch, locate
from asknown._model.manifest import Manifest
from asknown._model.spec import column_names
from asknown._storage.budget import Budget
from asknown._storage.columns import ArrowColumn, integers
from asknown._storage.layout import FIRST, LAST, PRESENT, FileLayout
from asknown._storage.snapshots import ALWAYS, NEVER, DatasetSnapshot
from asknown._storage.sorting import distinct
from asknown._time.clock import Clock
from asknown._time.parse import read_time
from asknown._time.times import Array, BadTime
from asknown.errors import InputError

# However narrow a row is, its parsed times, its number and its place in the sort take about this much.
_LEAST_ROW_BYTES = 40


class Staged:
    """A source's rows in the dataset's types, and what the source says besides: its snapshots and releases."""

    def __init__(
        self, name: str, base: Manifest | None, options: IngestOptions, budget: Budget, cleanup: ExitStack
    ) -> None:
        self.name, self.base, self.options, self.budget = name, base, options, budget
        self.manifest: Manifest
        self.dataset_snapshots: set[DatasetSnapshot] = set()
        self.empty_releases: set[int] = set()
        self.assumptions: list[str] = []
        self.rows = 0
        self.has_basis = False
        self.runs = SortedRuns(budget, cleanup)
        self.headers: list[Header] = []
        self.first_release = NEVER
        self.ends_known_until = ALWAYS
        """The newest release in a table of ranges. Such a table knows of every end before that."""
        self.downloads: set[int] = set()
        """The releases of the snapshots that are fresh downloads, and so may have been cut off."""
        self.is_snapshot_by_default = False
        """Whether a batch is a snapshot only because the dataset remembers `snapshot=`."""
        self._mentions: list[pa.Table] = []
        self._origins: list[tuple[int, Batch]] = []
        self._early = release_checks.EarlyReleases()
        self._oldest = NEVER
        self._dropped: set[str] = set()

    def load(self, batches: Iterable[Batch]) -> None:
        if self.base is not None:
            self.manifest = definition.amend(self.base, self.options.spec)
        usual = self.base.default_snapshot if self.base else None
        waiting: list[Received] = []
        size = 0
        for number, batch in enumerate(batches):
            if size > self.budget.held_bytes:
                self.runs.spill(self._take(waiting), self.layout)
                pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow's pool keeps
                size = 0
            spec = self._spec_so_far(batch)
            batch = selection.select(
                batch, self.options, (*column_names(spec.get("keys")), *column_names(spec.get("event_id")))
            )
            if not number:
                header.check(batch, self.options, spec)
            self._dropped.update(batch.dropped)
            waiting.append(Received(batch, self.options, events=bool(spec.get("event_id")), usual=usual))
            size += max(batch.table.nbytes, _LEAST_ROW_BYTES * len(batch.table))
        if not waiting:
            raise InputError(f"The source for {self.name!r} holds no table. Check the path or the query.")
        self.runs.finish(self._take(waiting), self.layout)
        self._finish()

    def _take(self, waiting: list[Received]) -> pa.Table:
        """Converts the batches into one table, and empties `waiting` so that their memory is freed."""
        if not hasattr(self, "manifest"):
            self.manifest = definition.create(self.name, waiting, self.options)
        elif not self.manifest.files and not self.rows:
            self.manifest = definition.reopen(self.manifest, waiting)
        columns = {}
        for batch in sorted(waiting, key=lambda batch: not len(batch)):  # an empty one's types are guesses
            self.manifest, columns[batch] = definition.widen(self.manifest, batch)
            self.has_basis |= BASIS in batch.table.column_names
        layout = self.layout
        tables = [self._conform(batch, columns[batch], layout) for batch in waiting]
        del columns, batch
        waiting.clear()
        return pa.concat_tables(tables).combine_chunks()

    @property
    def layout(self) -> FileLayout:
        layout = FileLayout.of_rows(self.manifest)
        return replace(layout, types={**layout.types, ORIGIN: pa.int8(), ROW: pa.int64()})

    def names(self, layout: FileLayout) -> list[str]:
        return [*layout.order, *layout.values, *([BASIS] if self.has_basis else []), ORIGIN, ROW]

    def locate(self, row: int) -> str:
        """Names a row by its number in the whole source, as the user would find it."""
        first, batch = self._origins[bisect_right(self._origins, row, key=lambda origin: origin[0]) - 1]
        return locate(batch, row - first)

    def _spec_so_far(self, batch: Batch) -> dict[str, Any]:
        """Until a new dataset has been defined, only the user's options and the reader's defaults are known."""
        return (
            self.manifest.spec.model_dump()
            if hasattr(self, "manifest")
            else {**batch.defaults, **self.options.spec}
        )

    def _finish(self) -> None:
        """Makes the checks that need the whole source, and completes the definition."""
        manifest = self.manifest
        selection.check_names(self.options, self._dropped, self.base, manifest)
        if not self.options.in_advance:
            self._early.refuse(self.name, manifest.spec)
        if (
            self.base
            and self.base.spec.since != manifest.spec.since
            and self._oldest >= self.base.spec.begins
        ):
            raise InputError(
                f"since={manifest.spec.since!r} says that {self.name!r} is complete from then, but the source has "
                f"no event before {self.base.spec.since}, so those days would count as having had none. "
                "Load the earlier events in the same ingest."
            )
        if not manifest.columns and manifest.spec.frequency not in ("events", "records"):
            raise InputError(f"The source for {self.name!r} has only keys and clocks. Add a value column.")
        if not (self.base and self.base.columns) and len(manifest.columns) == 1:
            self.manifest = manifest.model_copy(update={"sole_column": next(iter(manifest.columns))})
        layout = FileLayout.of_mentions(manifest)
        self.mentions = distinct(pa.concat_tables([layout.empty(list(layout.order)), *self._mentions]))

    def _conform(self, batch: Received, typed: dict[str, ArrowColumn], layout: FileLayout) -> pa.Table:
        """Converts one batch to the layout, and notes its releases, its columns and where its rows came from."""
        spec = self.manifest.spec
        self.assumptions += batch.assumptions
        if batch.snapshot is True and spec.keys:
            raise InputError(
                f"snapshot=True does not say what a release of {self.name!r} restates. Use 'entity' for each "
                "entity that it mentions, or 'dataset' to withdraw the entities that it lacks as well."
            )
        with batch.naming("released_at"):
            bare = [*batch.releases, *([batch.released] if batch.once and batch.released else [])]
            releases = [int(spec.clock.releases(time)[0]) for time in bare]
            for times in batch.stated_releases:
                release_checks.refuse_future(times, spec.clock)
        self.first_release = min([self.first_release, *releases])
        if not len(batch):
            self._record_releases(batch, releases, None)
            return layout.empty(self.names(layout))

        columns = {
            name: conversion.cast(column, layout.types[name], name, batch.batch)
            for name, column in typed.items()
        }
        observed = self._observed(batch)
        if observed is not None:
            columns["observed_at"] = pa.array(observed, spec.calendar.arrow_type)
        released = self._released(batch, observed)
        columns["released_at"] = pa.array(released, spec.clock.arrow_type)
        if batch.batch.has_ends:
            self.ends_known_until = max(self.ends_known_until, int(released.max()))
        if observed is not None:
            self._note_periods(batch, observed, released)
        if batch.cancelled is not None:
            columns["observed_at"] = pc.if_else(batch.cancelled, None, columns["observed_at"])
        elif spec.frequency == "records":
            columns[PRESENT] = pa.repeat(True, len(batch))
            if (
                BASIS in batch.table.column_names
            ):  # a record of nulls still stands, but one that ended does not
                columns[PRESENT] = pc.if_else(pc.equal(batch.table[BASIS], IMPLIED), None, True)
        if BASIS in batch.table.column_names:
            columns[BASIS] = batch.table[BASIS]
        columns[ORIGIN] = pa.array(np.full(len(batch), SNAPSHOT if batch.snapshot else PLAIN, np.int8))
        columns[ROW] = pa.array(np.arange(self.rows, self.rows + len(batch)))
        table = layout.conform(pa.table(columns), self.names(layout))

        values = frozenset(typed) - set(spec.cell)
        self.headers.append(Header(self.rows, batch.batch.origin, values, bool(batch.snapshot)))
        self._origins.append((self.rows, replace(batch.batch, table=pa.table({}))))
        self.rows += len(batch)
        self._record_releases(batch, releases[: len(batch.releases)], table)
        return table

    def _note_periods(self, batch: Received, observed: Array, released: Array) -> None:
        spec = self.manifest.spec
        if spec.is_events:
            self.first_release = min(self.first_release, int(released.min()))
            if batch.cancelled is None or not pc.all(batch.cancelled).as_py():
                oldest = spec.calendar.start(spec.calendar.period_of(observed.min(keepdims=True)))
                self._oldest = min(self._oldest, int(oldest[0]))
        else:
            self._early.note(batch, observed, released, spec)

    def _observed(self, batch: Received) -> Array | None:
        spec = self.manifest.spec
        if batch.observed is None:
            if spec.observed_by is not None:
                raise InputError(no_periods(batch.batch))
            return None
        if spec.observed_by is None:
            raise InputError(
                f"{batch.batch.origin} has an observed_at column, but {self.name!r} was created without one "
                "and keeps one record an entity. Drop the column, or use another dataset."
            )
        declared = "frequency" in self.options.spec or "frequency" in batch.batch.defaults
        if (implied := batch.batch.defaults.get("frequency", spec.frequency)) != spec.frequency:
            declared = "frequency" in self.options.spec
            if not declared:
                raise InputError(
                    f"{batch.batch.origin} has frequency {implied}, and {self.name!r} has {spec.frequency}. "
                    f"Use another dataset or, if its dates do name such periods, frequency={spec.frequency!r}."
                )
        with batch.naming("observed_at"):
            return read_periods(batch.observed, spec, declared=declared)

    def _released(self, batch: Received, observed: Array | None) -> Array:
        clock, calendar, delay = self.manifest.spec.clock, self.manifest.spec.calendar, self.options.delay
        if batch.released is not None:
            with batch.naming("released_at"):
                releases = clock.releases(batch.released)
            return np.repeat(releases, len(batch)) if batch.once else releases
        if observed is None or delay is None:
            raise InputError(f"delay= counts from observed_at, which {self.name!r} lacks. Use released_at=.")
        if calendar.stamped and batch.observed is not None:
            with batch.naming("observed_at"):
                if Clock(False, clock.zone).interpret(batch.observed).kind == "date":
                    raise BadTime("a date has no time of day for delay= to count from. Give timestamps.")
        releases = clock.release_by(calendar.add(calendar.end(calendar.period_of(observed)), delay), calendar)
        return releases.astype(np.int32) if clock.by_day else releases

    def _record_releases(self, batch: Received, bare: list[int], table: pa.Table | None) -> None:
        """Notes the batch's snapshots, and the `bare` releases, which it has even if no row carries them."""
        spec = self.manifest.spec
        by_entity = batch.snapshot == "entity" and bool(spec.keys)
        if not batch.snapshot or by_entity:
            self.empty_releases.update(bare)
        if not batch.snapshot:
            return
        first, last = self._span(batch, table)
        stated = [] if table is None else integers(table["released_at"].unique()).tolist()
        if not batch.batch.archive:
            self.is_snapshot_by_default |= not (self.options.snapshot or batch.batch.snapshot)
            self.downloads.update(bare, stated)
        if not by_entity:
            self.dataset_snapshots.update((release, first, last) for release in (*bare, *stated))
        elif table is not None:
            mentions = distinct(table.select([*spec.keys, "released_at"]))
            for name, edge, unbounded in ((FIRST, first, ALWAYS), (LAST, last, NEVER)):
                edges = np.full(len(mentions), unbounded if edge is None else edge)
                if name == FIRST and batch.batch.from_oldest:
                    edges = _oldest_periods(table, mentions["released_at"])
                mentions = mentions.append_column(name, pa.array(edges))
            self._mentions.append(mentions)

    def _span(self, batch: Received, table: pa.Table | None) -> tuple[int | None, int | None]:
        """Gives the first and last period that the batch's snapshots cover, or None for both if they cover all."""
        spec = self.manifest.spec
        if batch.batch.span is None or "observed_at" not in spec.cell:
            return None, None
        given = (read_time(edge, "span") for edge in batch.batch.span)
        edges = [read_periods(edge, spec, declared=True) for edge in given]
        periods = np.concatenate(edges if table is None else [*edges, integers(table["observed_at"])])
        return int(periods.min()), int(periods.max())


def _oldest_periods(table: pa.Table, releases: ArrowColumn) -> Array:
    """For each of these releases, the oldest period that it has in the table."""
    oldest = table.group_by("released_at").aggregate([("observed_at", "min")])
    places = pc.index_in(releases, oldest["released_at"])
    return integers(oldest["observed_at_min"].take(places)).astype(np.int64)
