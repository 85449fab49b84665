"""Keys from terms, re-keyed logs, lookups for each event, and comparisons across entities.

Each is answered by putting plain questions to the rest of the oracle, about other entities or about a
dataset that is written out release by release.
"""

import math
import statistics
from dataclasses import dataclass, replace

from .decisions import Decision
from .model import Release
from .periods import TICK, is_calendar
from .series import Pending, Reading
from .trees import code, columns


class Source(str):
    """Python source, which `code` writes without quotes."""

    def __repr__(self):
        return str(self)


def rewritten(tree, change):
    """The tree, with `change` applied to each of its columns."""
    if tree[0] == "col":
        return change(tree)
    parts = [rewritten(part, change) if isinstance(part, tuple) and part else part for part in tree]
    return tuple(parts) if type(tree) is tuple else type(tree)(*parts)


def statistic(name, own, values):
    """`own` is the entity's value if it is one of the peers."""
    values = [float(value) for value in values if value is not None]
    if name == "count":
        return len(values)
    if not values or (name in ("rank", "zscore") and own is None):
        return None
    if name == "rank":
        return sum(value < own for value in values) + (values.count(own) + 1) / 2
    if name in ("std", "zscore"):
        spread = statistics.stdev(values) if len(values) > 1 else None
        return spread if name == "std" else (own - statistics.fmean(values)) / spread if spread else None
    functions = {"sum": math.fsum, "mean": statistics.fmean, "median": statistics.median}
    return (functions | {"min": min, "max": max})[name](values)


def is_pending(decision, label):
    try:
        decision._term(label)
    except Pending:
        return True
    return False


@dataclass
class MappedKey:
    """`tree` reads "main", whose key is taken from `term` as it stood at the decision."""

    tree: tuple
    key: str
    term: tuple

    def _with(self, value):
        return rewritten(self.tree, lambda col: (*col[:3], ((self.key, value),)) if col[1] == "main" else col)

    def code(self):
        return code(self._with(Source(code(self.term))))

    def answer(self, decision, is_label):
        tree = self._with(decision.feature(self.term))
        return decision.label(tree)[0] if is_label else decision.feature(tree)


@dataclass
class KeyedBy:
    """`tree` reads the log "main", keyed by one of its columns. The decision has that column as a key."""

    tree: tuple
    column: str

    def code(self):
        marked = code(rewritten(self.tree, lambda col: (*col[:3], (("keyed", 0),))))
        return marked.replace(".where(keyed=0)", f".keyed_by({self.column!r})")

    def dataset(self, log):
        """Each release is a snapshot of the events that then stand, under the value that they then have."""
        releases = []
        for at in log.times:
            rows = {
                ((row[self.column],), (entity, event)): row
                for entity, event, row in log.read(at)
                if row[self.column] is not None
            }
            releases.append(Release(at, rows, "dataset"))
        return replace(log, keys={self.column: []}, releases=releases)

    def answer(self, decision, is_label):
        if not hasattr(self, "made"):
            self.made = self.dataset(decision.datasets["main"])
        decision = replace(decision, datasets={"main": self.made})
        return decision.label(self.tree)[0] if is_label else decision.feature(self.tree)


@dataclass
class Lookup:
    """In `tree`, the column "looked_up" of the log "main" is `target`, at the key in the event's column `key`."""

    tree: tuple
    target: tuple
    key: str

    def code(self):
        lookup = code((*self.target[:3], ((self.key, Source(code(("col", "main", self.key, ())))),)))
        return code(self.tree).replace(code(("col", "main", "looked_up", ())), lookup)

    def value(self, datasets, row, released, limits):
        other = datasets[self.target[1]]
        later = [at for at in other.times_out(*limits) if at > released]
        for at in [released, *later]:
            then = Decision(datasets, {self.key: row[self.key]}, at, None)
            if then.feature(("released_at", self.target)) is not None:
                return then.feature(self.target)
        return None

    def answer(self, decision, is_label):
        datasets, log = decision.datasets, decision.datasets["main"]
        limits = [decision.cutoff] if is_label else [decision.at, decision.cutoff]
        entity = tuple(decision.keys[key] for key in log.keys)
        seen = log.times_out(*limits)
        vintage, rows = log.vintage(entity, max(seen, default=None)), {}
        for event in vintage.periods:
            released, row = vintage.changes[event][-1]
            rows[entity, event] = row | {"looked_up": self.value(datasets, row, released, limits)}
        releases = [Release(at, rows if at == seen[-1] else {}) for at in seen]
        wider = replace(log, columns=log.columns | {"looked_up": None}, releases=releases)
        decision = replace(decision, datasets={"main": wider})
        return decision.label(self.tree)[0] if is_label else decision.feature(self.tree)


@dataclass
class Across:
    """A statistic of `tree`, which reads "main", over the entities that differ only in `keys`."""

    tree: tuple
    keys: tuple
    statistic: str
    by: tuple | None = None
    where: tuple | None = None
    max_age: str = "forever"

    def options(self):
        terms = {name: code(term) for name, term in (("by", self.by), ("where", self.where)) if term}
        return [
            *map(repr, self.keys),
            *(f"{name}={text}" for name, text in terms.items()),
            f"max_age={self.max_age!r}",
        ]

    def code(self):
        return f"{code(self.tree)}.across({', '.join(self.options())}).{self.statistic}()"

    def relatives(self, dataset, keys):
        """The keys of each entity that agrees with these in all the others."""
        every = [dict(zip(dataset.keys, entity, strict=True)) for entity in dataset.entities()]
        return [
            other for other in every if all(other[k] == keys[k] for k in dataset.keys if k not in self.keys)
        ]

    def is_known(self, decision):
        dataset = decision.datasets["main"]
        vintage = decision.then.vintage(("col", "main", None, ()))
        if self.max_age == "forever":
            return bool(vintage.changes)
        if dataset.frequency == "events":
            log = replace(dataset, since=dataset.since.replace(year=1900), columns={})
            log._vintages = dataset._vintages
            count = ("rolling", ("col", "main", None, ()), self.max_age, None, "count")
            return bool(replace(decision, datasets={"main": log}).feature(count))
        ends = [dataset.end(period) for period in vintage.periods if period <= dataset.wall(decision.at)]
        return bool(ends) and dataset.reach(decision.at) <= dataset.add(ends[-1], self.max_age)

    def answer(self, decision, is_label):
        group = decision.feature(self.by) if self.by else "all"
        if group is None:
            return None
        own, values = None, []
        for keys in self.relatives(decision.datasets["main"], decision.keys):
            peer = replace(decision, keys=keys)
            if not self.is_known(peer) or (self.where and not peer.feature(self.where)):
                continue
            if self.by and peer.feature(self.by) != group:
                continue
            if is_label and is_pending(peer, self.tree):
                return None
            values.append(peer.label(self.tree)[0] if is_label else peer.feature(self.tree))
            if keys.items() <= decision.keys.items():
                own = values[-1]
        return statistic(self.statistic, own, values)


@dataclass
class AcrossSeries(Across):
    """`outer` reads the result as the dataset "result". With `gaps`, a missing entity counts as that number."""

    allow_missing: bool = False
    outer: tuple = ("col", "result", None, ())
    gaps: float | None = None

    def options(self):
        return [*super().options(), f"allow_missing={self.allow_missing}"]

    def code(self):
        return code(self.outer).replace(code(("col", "result", None, ())), super().code())

    def answer(self, decision, is_label):
        if not hasattr(self, "made"):
            self.made, own = self.dataset(decision.datasets, is_label), decision.datasets["main"].times
            self.own = self.made.with_releases(each for each in self.made.releases if each.at in own)
        # A label waits for a release of the series itself. One of `by` or `where` completes nothing.
        if is_label and is_pending(replace(decision, datasets={"result": self.own}), self.outer):
            return None
        decision = replace(decision, datasets={"result": self.made})
        return decision.label(self.outer)[0] if is_label else decision.feature(self.outer)

    def dataset(self, datasets, is_label):
        """Each release is a snapshot of the statistic in that vintage."""
        main = datasets["main"]
        is_own = self.by or self.statistic in ("rank", "zscore")
        keys = {key: values for key, values in main.keys.items() if is_own or key not in self.keys}
        releases = []
        read = {"main", *(col[1] for term in (self.by, self.where) if term for col in columns(term))}
        for at in sorted({at for name in read for at in datasets[name].times}):
            readings = {
                entity: Reading(datasets, dict(zip(main.keys, entity, strict=True)), (at,), is_label)
                for entity in main.entities()
            }
            periods = {p for reading in readings.values() for p in reading.periods_with_a_value(self.tree)}
            rows, held = {}, {entity: self.held(reading) for entity, reading in readings.items()}
            for period in periods.union(*held.values()):
                facts = {e: self.facts(reading, held[e], period, at) for e, reading in readings.items()}
                for entity, reading in readings.items():
                    if facts[entity] or not is_own:
                        value = self.value(main, reading.keys, facts, facts[entity])
                        rows[tuple(reading.keys[key] for key in keys), period] = {"value": value}
            releases.append(Release(at, rows, "dataset"))
        return replace(main, name="result", keys=keys, columns={"value": float}, releases=releases)

    def held(self, reading):
        """An entity's periods. A filled series begins and stops with its entity."""
        if self.tree[0] == "fill_null":
            vintage = reading.vintage(self.tree[1])
            names = reading.datasets["main"].columns
            return [p for p in vintage.periods if any(vintage.value(p, name) is not None for name in names)]
        return [p for p in reading.periods_with_a_value(self.tree) if reading.holds(self.tree, p)]

    def facts(self, reading, held, period, at):
        """An entity's group, whether it is picked, its value, and whether it is its own. None if it is no peer."""
        main = reading.datasets["main"]
        begun = [p for p in held if p <= period]
        has_own = period in held
        if self.tree[0] == "fill_null":
            has_own = (has_own or is_calendar(main.frequency)) and reading.holds(self.tree, period)
        if not begun or (
            self.max_age != "forever" and main.add(main.end(begun[-1]), self.max_age) < main.end(period)
        ):
            return None
        end = main.end(period)
        last = (
            main.instant(end - TICK * is_calendar(main.frequency))
            if main.observed_by == "instant"
            else (end - TICK).date()
        )

        def read(term):
            if columns(term)[0][1] == "main":
                return replace(reading, outcomes_only=False).value(term, period)
            return Decision(reading.datasets, reading.keys, last, at).feature(term)

        value = reading.value(self.tree, period) if has_own else self.gaps
        return (
            read(self.by) if self.by else "all",
            not self.where or read(self.where),
            value,
            has_own,
        )

    def value(self, main, keys, facts, own):
        group = own[0] if self.by else "all"
        peers = [facts[tuple(other.values())] for other in self.relatives(main, keys)]
        peers = [peer for peer in peers if peer and peer[0] == group and peer[1]]
        values, is_out = [peer[2] for peer in peers], any(peer[3] and peer[2] is not None for peer in peers)
        if group is None or not is_out or (None in values and not self.allow_missing):
            return None
        return statistic(self.statistic, own[2] if own and own[1] else None, values)
