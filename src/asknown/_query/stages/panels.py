"""`across` on a series: a dataset with each period's statistic, as it stood at each release."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from asknown._query.evaluate.terms import Block, Picked, Term, leaves
from asknown._query.fetch import tables
from asknown._query.fetch.axis import Axis, is_real
from asknown._query.fetch.cells import NO_PERIOD, Cells
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Selection
from asknown._query.fetch.scan import Scan
from asknown._query.plan.job import Job
from asknown._query.plan.rows import Rows
from asknown._query.stages.clocks import limits, translated
from asknown._query.stages.columns import all_sources, evaluate
from asknown._query.stages.datasets import StagedDataset
from asknown._query.stages.groups import PER_MEMBER, Groups, as_floats
from asknown._query.stages.peers import PAIR_BYTES, Peers, Roster, split
from asknown._query.values import ARROW_TYPES, Columns, Typed, Values, numbers, to_arrow
from asknown._storage.arrays import expand_ranges, starts
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.layout import FileLayout
from asknown._time.duration import DAY, Duration
from asknown._time.times import Array, Times

VALUE = "value"


@dataclass(eq=False)
class InPeriod(Picked):
    """A series at each row's period, in the vintage of that row's cutoffs."""

    outcomes: bool

    def points(self, block: Block) -> Points:
        period, readings = block.period, block.outcome if self.outcomes else block.cutoff
        assert period is not None
        return block.remembered(("points", self.outcomes), lambda: Points(readings, period))


@dataclass(eq=False)
class _Newest(InPeriod):
    """The same series at its newest period up to that one."""

    def points(self, block: Block) -> Points:
        asked = super().points(block)
        return asked.remembered(
            (self.series, "newest"), lambda: self.series.newest(asked.readings, asked.period)
        )


@dataclass(eq=False)
class _PeriodsSince(Term):
    """How far each row's period lies past the newest one. It is null if that is none, or older than `max_age`."""

    newest: _Newest
    max_age: Duration | None

    def _values(self, block: Block) -> Values:
        assert block.period is not None
        calendar, newest = self.newest.series.axis.calendar, self.newest.points(block).period
        counts = is_real(newest)
        if self.max_age is not None:
            counts &= calendar.add(calendar.end(newest), self.max_age) >= calendar.end(block.period)
        return np.where(counts, block.period - newest, np.nan)


@dataclass(frozen=True, eq=False)
class Panel:
    """The recipe. Every release is evaluated for all entities, in the periods that it may have changed."""

    operand: InPeriod
    peers: Peers
    statistic: str
    max_age: Duration | None
    gaps: str | float | None
    """What a missing entity counts as: a number, `"last"`, `"skip"`, or with None a null for all its group."""
    job: Job

    @property
    def origins(self) -> tuple[Dataset, ...]:
        return tuple(dict.fromkeys(source.dataset for source in self.operand.sources))

    @property
    def inputs(self) -> list[Dataset]:
        return list(self.job.columns)

    @property
    def keys(self) -> tuple[str, ...]:
        """A total or an average of all the peers has only the keys that they share."""
        is_own = self.statistic in PER_MEMBER or self.peers.by is not None
        return self.peers.keys if is_own else self.peers.shared

    @property
    def order(self) -> tuple[str, ...]:
        return self.keys

    @property
    def axis(self) -> Axis:
        return self.operand.series.axis

    def dataset(
        self, name: str, kind: str, wanted: Mapping[Dataset, Collection[str] | None]
    ) -> StagedDataset:
        """Its one column has this type."""
        types, calendar = self.peers.sources[0].dataset.manifest.key_types, self.axis.calendar
        own = {
            "keys": self.keys,
            "frequency": self.axis.frequency,
            "observed_by": "instant" if calendar.stamped else "day",
        }
        spec = self.origins[0].spec.model_copy(update=own)
        key_types = {key: types[key] for key in self.keys}
        return StagedDataset.of(self, name, wanted, spec=spec, key_types=key_types, columns={VALUE: kind})

    def pieces(self, layout: FileLayout, columns: Collection[str], budget: Budget) -> Iterator[pa.Table]:
        roster = self.peers.roster(self.job)
        most = max(budget.held_bytes // (2 * PAIR_BYTES * max(len(roster), 1)), 1)
        for period, release in self._versions(most) if len(roster) else ():
            entity, values = self._statistic(roster, period, release)
            # Each row of `values` is an entity's, and each column is a period in one release.
            same = (values[:, 1:] == values[:, :-1]) | (np.isnan(values[:, 1:]) & np.isnan(values[:, :-1]))
            changes, opens = np.insert(~same, 0, True, axis=1), starts([period], len(period))
            # A piece may start inside a period, where a null can withdraw what the last piece gave.
            changes[:, 1:] = np.where(opens[1:], ~np.isnan(values[:, 1:]), changes[:, 1:])
            row, version = np.nonzero(changes)
            keys = roster.keys(entity[row])
            kind = next(name for name, arrow in ARROW_TYPES.items() if arrow == layout.types[VALUE])
            yield pa.table(
                {
                    **{key: keys[key] for key in self.keys},
                    "observed_at": pa.array(
                        self.axis.calendar.shown(period[version]), layout.types["observed_at"]
                    ),
                    "released_at": self.origins[0].spec.clock.times(release[version]).to_arrow(),
                    VALUE: to_arrow(values[changes], kind),
                }
            )

    def _versions(self, most: int) -> Iterator[tuple[Array, Array]]:
        """In order, up to so many at a time: each period, with each release that may have changed it."""
        terms = [term for term in (self.peers.by, self.peers.where) if term is not None]
        own = [self._changes(source, is_own=True) for source in self.operand.sources]
        others = [self._changes(source, is_own=False) for source in dict.fromkeys(all_sources(terms))]
        periods, born = _least(*(np.concatenate(part) for part in zip(*own, strict=True)))
        earliest, release = (np.concatenate(part) for part in zip(*own, *others, strict=True))
        releases, earliest = _least(release, earliest)
        if not all(
            leaf.series.causal
            for term in (self.operand, *terms)
            for leaf in leaves(term)
            if isinstance(leaf, InPeriod)
        ):
            earliest[:] = NO_PERIOD
        low = np.searchsorted(periods, earliest)
        high = np.searchsorted(np.minimum.accumulate(born[::-1])[::-1], releases, "right")
        place, release = expand_ranges(low, np.maximum(high - low, 0))
        out = np.flatnonzero(born[place] <= releases[release])
        out = out[np.argsort(place[out], kind="stable")]
        for start in range(0, len(out), most):
            yield periods[place[out[start : start + most]]], releases[release[out[start : start + most]]]

    def _changes(self, source: Selection, *, is_own: bool) -> tuple[Array, Array]:
        """The distinct pairs of a period and a release in a source's rows, on the result's calendar and clock.

        A source of `by` or `where` may be read at a period's end, so it can change the period of its release.
        """
        spec, calendar, clock = source.dataset.spec, self.axis.calendar, self.origins[0].spec.clock
        scan = Scan.of_source(source, self.job.budget, self.job.columns[source.dataset])

        def read(stated: Cells) -> Columns:
            cells = stated.outcomes if self.operand.outcomes and is_own else stated
            rows = scan.selects(cells, np.arange(len(cells)))
            release = translated(cells.release[rows], spec.clock, clock).astype(np.int64)
            period = calendar.period_holding(spec.clock.times(cells.release[rows])) - 1
            if spec.frequency not in ("records", "events"):
                own = cells.period_of(rows)
                own = own if spec.calendar.unit == calendar.unit else calendar.containing(spec.calendar, own)
                period = own if is_own else np.minimum(own, period)
            pairs = (
                pa.table([period, release], ["period", "release"])
                .group_by(["period", "release"])
                .aggregate([])
            )
            return {name: Typed(pairs[name].to_numpy(), "key") for name in pairs.column_names}

        found = tables.stack(scan.map(read))
        return found["period"].values, found["release"].values

    def _statistic(self, roster: Roster, period: Array, release: Array) -> tuple[Array, Array]:
        """An entity with the keys of each series of the result, and the series' values in these versions."""
        peers, count = self.peers, len(period)
        cutoffs = limits(self.origins[0].spec.clock, release, {each.spec.clock for each in self.inputs})
        known = np.logical_or.reduce([roster.known(source, cutoffs) for source in peers.sources])
        entity, version = np.nonzero(known)
        rows = replace(Rows(count, {}, None, cutoffs, period).take(version), keys=roster.keys(entity))
        operand = self.operand
        newest = _Newest(operand.type, operand.sources, operand.series, operand.outcomes)
        terms = [
            newest if self.gaps == "last" else operand,
            _PeriodsSince("float", operand.sources, newest, self.max_age),
        ]
        found, since = evaluate(terms, self.job, rows)
        values = as_floats(found, operand.type)
        if self.gaps != "last":
            values = np.where(since == 0, values, np.nan)
        if not isinstance(self.gaps, str | None):
            values[since > 0] = self.gaps

        families, counts = roster.own_families(), ~np.isnan(since)
        rows = replace(rows, decided=self._ends(period).take(version))
        ids = families[entity] * count + version
        if peers.by is not None:
            ids = split(ids, evaluate([peers.by], self.job, rows)[0], peers.by.type)
        ids[~counts] = -1
        is_member = ids >= 0
        if peers.where is not None:
            is_member &= numbers(evaluate([peers.where], self.job, rows)[0]) > 0
        size = (families.max() + 1) * count if peers.by is None else ids.max(initial=0) + 1
        groups, values = Groups(ids[is_member], size), values[is_member]
        given = groups.count(values)
        is_whole = (given > 0) & ((given == np.bincount(groups.ids, minlength=size)) | (self.gaps == "skip"))
        answers = groups.statistic(self.statistic, values)
        if self.keys != peers.keys:
            example = np.unique(families, return_index=True)[1]
            return example, np.where(is_whole, answers[:-1], np.nan).reshape(-1, count)
        place = np.where(is_member, np.cumsum(is_member) - 1, -1) if self.statistic in PER_MEMBER else ids
        table = np.full(known.shape, np.nan)
        table[known] = np.where(is_whole.take(ids), answers.take(place), np.nan)
        return np.arange(len(roster)), table

    def _ends(self, period: Array) -> Times:
        """The last moment of each period, at which `by` and `where` read what has other periods."""
        calendar = self.axis.calendar
        last = calendar.end(period) - (calendar.unit != "instant")
        return Times("zoned", last) if calendar.stamped else Times.of_days((last // DAY).astype(np.int32))


def _least(keys: Array, values: Array) -> tuple[Array, Array]:
    """The distinct keys, in order, and the least value of each."""
    distinct, place = np.unique(keys, return_inverse=True)
    least = np.full(len(distinct), np.iinfo(np.int64).max)
    np.minimum.at(least, place, values)
    return distinct, least
