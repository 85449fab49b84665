"""`across` on a series: a dataset with each period's statistic, as it stood at each release."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from asknown._query.evaluate.series import Series, Stored
from asknown._query.evaluate.terms import Block, Picked, Term, all_sources, leaves
from asknown._query.fetch.axis import Axis, is_real
from asknown._query.fetch.points import Points
from asknown._query.plan.job import Job
from asknown._query.plan.rows import Rows
from asknown._query.stages.clocks import limits
from asknown._query.stages.columns import evaluate
from asknown._query.stages.datasets import StagedDataset
from asknown._query.stages.groups import PER_MEMBER, as_floats
from asknown._query.stages.peers import PAIR_BYTES, Peers, Roster, split
from asknown._query.stages.spells import Members
from asknown._query.stages.versions import History, Versions
from asknown._query.values import ARROW_TYPES, Values, blank, numbers, to_arrow
from asknown._storage.arrays import group_ids_from_sizes, starts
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
        if self.outcomes and self.series.is_filled:  # The label's own wait= says when a value is overdue.
            return Points(asked.readings, self.series.axis.nearest(asked.readings, asked.period, -1))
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
    """The recipe. An entity is evaluated only where a release may have changed it."""

    operand: InPeriod
    peers: Peers
    statistic: str
    max_age: Duration | None
    gaps: str | float | None
    """What a missing entity counts as: a number, `"last"`, or with None a null."""
    allow_missing: bool
    """Whether nulls are skipped. Otherwise one makes its whole group null."""
    job: Job
    unfilled: tuple[Series, ...]
    """A filled series has every period, so these stored ones say when its entities begin and stop."""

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
        most = max(budget.held_bytes // (PAIR_BYTES * max(len(roster), 1)), 1)
        for versions in self._history(roster).versions(most) if len(roster) else ():
            (period, release, _), (entity, values) = versions, self._statistic(roster, versions)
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

    def _history(self, roster: Roster) -> History:
        terms = [term for term in (self.peers.by, self.peers.where) if term is not None]
        picks = [
            leaf for term in (self.operand, *terms) for leaf in leaves(term) if isinstance(leaf, InPeriod)
        ]
        return History(
            roster,
            self.axis.calendar,
            self.origins[0].spec.clock,
            self.operand.sources,
            list(dict.fromkeys(all_sources(terms))),
            self.job,
            self.operand.outcomes,
            is_causal=all(pick.series.causal for pick in picks),
            is_pointwise=isinstance(self.operand.series, Stored) and self.gaps != "last",
            is_filled=self.operand.series.is_filled,
        )

    def _facts(self, roster: Roster, versions: Versions) -> tuple[Array, Array, Array, Array]:
        """Wherever an entity changed: its group or -1, whether it is a member, its value, and if that is its own."""
        peers, operand, (entity, version, _) = self.peers, self.operand, versions.spells
        cutoffs = limits(
            self.origins[0].spec.clock, versions.release, {each.spec.clock for each in self.inputs}
        )
        rows = Rows(len(versions.period), {}, None, cutoffs, versions.period).take(version)
        rows = replace(rows, keys=roster.keys(entity))
        newest = _Newest(operand.type, operand.sources, operand.series, operand.outcomes)
        age = _PeriodsSince("float", operand.sources, newest, self.max_age)
        found, since = evaluate([newest, age], self.job, rows)
        values = as_floats(found, operand.type)
        if self.gaps != "last":
            values = np.where(since == 0, values, np.nan if isinstance(self.gaps, str | None) else self.gaps)

        ends, ids = self._ends(versions.period).take(version), roster.own_families()[entity]
        counts = ~np.isnan(since)
        if self.unfilled:
            counts = np.logical_or.reduce([self._counts(series, rows, ends) for series in self.unfilled])
        rows = replace(rows, decided=ends)
        if peers.by is not None:
            ids = split(ids, evaluate([peers.by], self.job, rows)[0], peers.by.type)
        known = np.logical_or.reduce(
            [roster.known(source, cutoffs, entity, version) for source in peers.sources]
        )
        ids[~(counts & known)] = -1
        is_member = ids >= 0
        if peers.where is not None:
            is_member &= numbers(evaluate([peers.where], self.job, rows)[0]) > 0
        return ids, is_member, values, (since == 0) & ~np.isnan(values)

    def _counts(self, series: Series, rows: Rows, ends: Times) -> Array:
        """Whether the series has a period by each of these times, within `max_age`."""
        newest = _Newest(series.type, series.sources, series, self.operand.outcomes)
        age = _PeriodsSince("float", series.sources, newest, self.max_age)
        rows = replace(rows, period=series.axis.calendar.period_holding(ends))
        return ~np.isnan(evaluate([age], self.job, rows)[0])

    def _statistic(self, roster: Roster, versions: Versions) -> tuple[Array, Array]:
        """An entity with the keys of each series of the result, and the series' values in these versions."""
        spells, count = versions.spells, len(versions.period)
        ids, is_member, values, is_own = self._facts(roster, versions)
        if self.statistic in PER_MEMBER or self.peers.by is not None:
            entity, spell = np.arange(len(roster)), group_ids_from_sizes(spells.stop - spells.start)
            spell, groups = np.where(is_member.take(spell), spell, -1), ids.take(spell)
        else:
            families, entity = np.unique(roster.own_families(), return_index=True)
            spell, groups = None, families.repeat(count)
        version = np.tile(np.arange(count), len(entity))
        # With a row for each entity, spells are always listed, so plain floats add up in one order.
        members = Members(
            spells, np.where(is_member, ids, -1), groups, version, spell, is_exact=spell is None
        )
        # A group needs a member with a value of its own. One that is missing outweighs all of those.
        votes = np.where(np.isnan(values), 0.0 if self.allow_missing else -len(roster), is_own)
        is_whole = members.statistic("sum", votes) > 0
        return entity, blank(members.statistic(self.statistic, values), ~is_whole).reshape(-1, count)

    def _ends(self, period: Array) -> Times:
        """The last moment of each period, at which `by` and `where` read what has other periods."""
        calendar = self.axis.calendar
        last = calendar.end(period) - (calendar.unit != "instant")
        return Times("zoned", last) if calendar.stamped else Times.of_days((last // DAY).astype(np.int32))
