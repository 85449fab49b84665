"""The entities that `across` compares: which there are, and how they are grouped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa

from asknown._query.evaluate.terms import Term
from asknown._query.fetch import tables
from asknown._query.fetch.readings import Selection
from asknown._query.plan.job import Job
from asknown._query.values import Values, to_arrow, to_table
from asknown._storage.columns import ArrowColumn, whole
from asknown._storage.sorting import distinct, match
from asknown._time.times import Array, Times

PAIR_BYTES = 160
"""The memory that it takes to list one entity at one time."""


@dataclass(frozen=True, eq=False)
class Peers:
    keys: tuple[str, ...]
    """All the keys of an entity."""
    shared: tuple[str, ...]
    """Those in which peers agree."""
    sources: tuple[Selection, ...]
    """Each has all the keys. An entity counts if any of them knows it."""
    by: Term | None
    where: Term | None

    def roster(self, job: Job) -> Roster:
        """Every entity that the job's cutoff can see."""
        found = [
            to_table(tables.entities(source, job.cutoff.last_visible(source.dataset), job.budget))
            for source in self.sources
        ]
        entities = distinct(pa.concat_tables(each.select(list(self.keys)) for each in found))
        first = {}
        for source, known in zip(self.sources, found, strict=True):
            place = match(entities.columns, known.select(list(self.keys)).columns, len(entities))
            first[source] = np.append(known["released_at"].to_numpy().astype(np.int64), 2**62).take(place)
        return Roster(entities, self.shared, first)


@dataclass(frozen=True, eq=False)
class Roster:
    entities: pa.Table
    """In the order of their keys."""
    shared: tuple[str, ...]
    first: Mapping[Selection, Array]
    """For each source, the release in which each entity first had a value."""

    def __len__(self) -> int:
        return len(self.entities)

    def take(self, index: Array) -> Roster:
        return Roster(self.entities.take(index), self.shared, {s: at[index] for s, at in self.first.items()})

    def keys(self, entity: Array) -> dict[str, ArrowColumn]:
        """The keys of these entities. Text stays encoded, since it repeats."""
        encoded = {
            name: whole(column) if column.type == pa.int64() else whole(column).dictionary_encode()
            for name, column in zip(self.entities.column_names, self.entities.columns, strict=True)
        }
        return {name: column.take(entity) for name, column in encoded.items()}

    def find(self, keys: Mapping[str, ArrowColumn], length: int) -> Array:
        """Which entity each row names, or -1."""
        return match([keys[name] for name in self.entities.column_names], self.entities.columns, length)

    def families(self, keys: Mapping[str, ArrowColumn], length: int) -> Array:
        """A number for the shared keys of each row, or -1 if no entity has them."""
        known = distinct(self.entities.select(list(self.shared))).columns if self.shared else []
        return match([keys[name] for name in self.shared], known, length)

    def own_families(self) -> Array:
        return self.families({name: self.entities[name] for name in self.shared}, len(self))

    def known(self, source: Selection, limits: Sequence[Times], entity: Array, time: Array) -> Array:
        """Whether the source had given each of these entities a value by that one of the times."""
        visible = reduce(np.minimum, map(source.dataset.spec.clock.visible, limits))
        return self.first[source].take(entity) <= visible.take(time)


def split(groups: Array, values: Values, kind: str) -> Array:
    """Splits groups by these values, and numbers them from 0. A null is in no group, which is -1."""
    column = to_arrow(values + 0.0 if kind == "float" else values, kind)  # adding makes -0.0 into 0.0
    encoded = column.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    both = pa.array(groups * len(encoded.dictionary) + codes, mask=(codes < 0) | (groups < 0))
    return both.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64)
