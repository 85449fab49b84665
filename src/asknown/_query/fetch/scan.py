"""Goes through a dataset range by range, with filters pushed down to files and row groups."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.arguments import key_value
from asknown._query.fetch import loading
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.readings import Selection
from asknown._query.values import Index, Mask
from asknown._storage.budget import Budget, in_order
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange
from asknown._storage.log import unknown
from asknown._storage.sorted_files import ranges_of
from asknown._time.calendar import Calendar
from asknown._time.parse import read_time
from asknown.errors import InputError

_MOST_PREFIXES = 10_000


@dataclass(frozen=True)
class Scan:
    dataset: Dataset
    budget: Budget
    columns: Sequence[str] | None = None
    keys: Mapping[str, Sequence[str | int]] = field(default_factory=dict)
    first: int | None = None
    last: int | None = None
    """The first and last period wanted."""

    @classmethod
    def of(cls, dataset: Dataset, budget: Budget, keys: Any, columns: Any, start: Any, end: Any) -> Scan:
        """Makes a scan from a user's filters, and refuses those that cannot match."""
        if columns is not None:
            columns = list(dict.fromkeys(map(str, listed(columns))))
            for name in columns:
                if name not in dataset.manifest.columns:
                    raise unknown("column", str(name), dataset.manifest.columns, f"dataset {dataset.name!r}")
        if (start is not None or end is not None) and dataset.spec.observed_by is None:
            raise InputError(
                f"start= and end= filter observed_at, which {dataset.name!r} lacks. Leave them out."
            )
        wanted = key_filter(keys, dataset.spec.keys)
        for key, values in wanted.items():
            for value in values:
                check_key(dataset, key, value)
        return cls(dataset, budget, columns, wanted, *period_range(dataset.spec.calendar, start, end))

    @classmethod
    def of_source(cls, source: Selection, budget: Budget, columns: Iterable[str] | None) -> Scan:
        """Makes a scan of the entities that have the source's fixed keys."""
        keys = {key: [value] for key, value in source.fixed.items()}
        return cls(source.dataset, budget, None if columns is None else sorted(columns), keys)

    def map[T](self, work: Callable[[Cells], T]) -> list[T]:
        """Returns what `work` gives for each range, in the order of the keys. There is at least one range."""
        return list(self.lazily(work))

    def lazily[T](self, work: Callable[[Cells], T]) -> Iterator[T]:
        """Gives the results of `map` one by one, and reads only a few ranges ahead."""
        dataset = self.dataset
        if loading.is_small(dataset, self.columns, self.budget):
            return iter([work(loading.cached(dataset, KeyRange(), self.columns))])
        dataset = self._without_other_periods()
        spans = self._narrowed(ranges_of(dataset.files.extents(self.columns), self.budget.range_bytes))
        return in_order(
            lambda span: work(loading.load(dataset, span, self.columns)), spans or [KeyRange((), ())]
        )

    def selects_entities(self, found: Cells, entity: Index) -> Index:
        return entity[self._wanted(found)[entity]]

    def selects(self, found: Cells, rows: Index) -> Index:
        """Keeps the rows that pass the filters."""
        if self.keys:
            rows = rows[self._wanted(found)[found.entity_of_row[rows]]]
        if self.first is None and self.last is None:
            return rows
        period = found.dataset.spec.calendar.period_of(found.observed_of_row[rows])
        return rows[(period >= _or(self.first, -np.inf)) & (period <= _or(self.last, np.inf))]

    def _wanted(self, found: Cells) -> Mask:
        wanted = np.ones(len(found.entity_rows) - 2, bool)
        for key, values in self.keys.items():
            wanted &= pc.is_in(found.entities[key], pa.array(values, found.entities[key].type)).to_numpy()
        return wanted

    def _without_other_periods(self) -> Dataset:
        dataset, calendar = self.dataset, self.dataset.spec.calendar

        def may_hold(observed: tuple[int, int] | None) -> bool:
            first, last = calendar.period_of(np.array(observed)) if observed else (-np.inf, np.inf)
            return bool(last >= _or(self.first, -np.inf) and first <= _or(self.last, np.inf))

        files = tuple(file for file in dataset.manifest.files if may_hold(file.observed))
        return replace(dataset, manifest=dataset.manifest.model_copy(update={"files": files}))

    def _narrowed(self, spans: list[KeyRange]) -> list[KeyRange]:
        leading: list[Sequence[str | int]] = []
        for key in self.dataset.spec.keys:
            if key not in self.keys or (
                leading and math.prod(map(len, [*leading, self.keys[key]])) > _MOST_PREFIXES
            ):
                break
            leading.append(sorted(self.keys[key]))
        prefixes = [KeyRange.covering(prefix, prefix) for prefix in product(*leading)]
        narrowed = []
        for span in spans:
            if inside := [prefix for prefix in prefixes if prefix.low < span.high and prefix.high > span.low]:
                narrowed.append(KeyRange(max(span.low, inside[0].low), min(span.high, inside[-1].high)))
        return narrowed


def check_key(dataset: Dataset, key: str, value: object) -> None:
    """Refuses a key that the dataset lacks, or a value of the wrong type for it."""
    if key not in dataset.spec.keys:
        raise unknown("key", key, dataset.spec.keys, f"dataset {dataset.name!r}")
    kind = dataset.manifest.key_types[key]
    if isinstance(value, str) != (kind == "text"):
        raise InputError(
            f"Key {key!r} of {dataset.name!r} is {kind}, so {value!r} would never match. Give it as {kind}."
        )


def listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)


def key_filter(keys: Any, names: Sequence[str]) -> dict[str, list[str | int]]:
    if keys is None:
        return {}
    if not isinstance(keys, Mapping):
        if len(names) != 1:
            raise InputError(
                f"keys={keys!r:.80} does not say which of the keys {list(names)} it filters. Give a dict."
            )
        keys = {names[0]: keys}
    return {key: [key_value(key, value) for value in listed(values)] for key, values in keys.items()}


def period_range(calendar: Calendar, start: Any, end: Any) -> tuple[int | None, int | None]:
    """Gives the period in which `start` begins, and the one in which `end` ends."""
    first = last = None
    if start is not None:
        is_days = isinstance(start, pd.Period) and start.end_time - start.start_time > pd.Timedelta(days=1)
        time = read_time(start.asfreq("D", "start") if is_days else start, "start")
        if time.named:
            named = Calendar(time.named)
            time = replace(time, micros=named.start(named.period_at(time.micros)))
        first = int(calendar.period_at(calendar.beginning(time))[0])
    if end is not None:
        last = int(calendar.period_at(calendar.position(read_time(end, "end")))[0])
    if first is not None and last is not None and first > last:
        raise InputError(f"start={start!r} lies after end={end!r}. Swap them.")
    return first, last


def _or(value: int | None, otherwise: float) -> float:
    return otherwise if value is None else value
