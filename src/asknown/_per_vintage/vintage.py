"""What a user's function may see: one vintage, with no trace of the datasets and columns that came later."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from asknown._query.cutoff import Cutoff, interpret, starts_later
from asknown._query.fetch import held, loading, tables
from asknown._query.fetch.scan import Scan
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.state import StoreState
from asknown._time.duration import DAY
from asknown._time.times import Times
from asknown.errors import InputError

# No two ways of reading a time differ by as much.
_MARGIN = 3 * DAY


@dataclass(frozen=True)
class _Both(Cutoff):
    """Two cutoffs that lie so close that which is the earlier depends on the dataset's clock."""

    bounds: tuple[Cutoff, ...] = ()

    def interpreted(self, datasets: Iterable[Dataset]) -> Cutoff:
        datasets = list(datasets)
        assert self.time is not None
        bounds = tuple(bound.interpreted(datasets) for bound in self.bounds)
        return replace(self, time=interpret(self.time, datasets, "The cutoff"), bounds=bounds)

    def limit(self, dataset: Dataset) -> Times:
        limits = (bound.limit(dataset) for bound in self.bounds)
        return min(limits, key=lambda limit: dataset.spec.clock.visible(limit)[0])


def earlier(time: Times, cutoff: Cutoff) -> Cutoff:
    """A cutoff that reads nothing that is past this one time, or past the other cutoff."""
    own, other = Cutoff(time, cutoff.made_at), cutoff.time or Times("zoned", np.array([cutoff.made_at]))
    lead = _last_moment(other) - _last_moment(time)
    if abs(lead) > _MARGIN or (type(cutoff) is Cutoff and cutoff.time and other.kind == time.kind):
        return own if lead > 0 else cutoff
    return _Both(time if lead >= 0 or cutoff.time is None else other, cutoff.made_at, (own, cutoff))


def _last_moment(time: Times) -> int:
    return time.micros.item() + (DAY - 1) * (time.kind == "date")


@dataclass(frozen=True, eq=False)
class _Narrowed(Dataset):
    """A dataset with only some of its columns. The others are null in all that can be read of it."""

    source: Dataset

    @property
    def whole(self) -> Dataset:
        return self.source

    @property
    def identity(self) -> tuple[object, ...]:
        return *self.source.identity, *self.manifest.columns


class VintageState(StoreState):
    """The datasets that had begun by a cutoff, each with the columns that had a value by then."""

    def __init__(
        self, state: StoreState, cutoff: Cutoff, budget: Budget, only: Collection[str] | None = None
    ) -> None:
        names = state.heads.keys() if only is None else state.heads.keys() & {name.lower() for name in only}
        super().__init__(state.log, {name: state.heads[name] for name in names})
        self._state, self._cutoff, self._budget, self._only = state, cutoff, budget, only

    def __contains__(self, name: object) -> bool:
        return self._is_allowed(name) and not self._why_absent(str(name))

    def dataset(self, name: str) -> Dataset:
        if self._is_allowed(name):
            if cause := self._why_absent(name):
                raise InputError(f"Nothing was known as of {self._cutoff.text}: {cause}.")
            return self._open(name.lower())
        if self._only is not None:
            raise InputError(f"{name!r:.80} is not among the inputs, {list(self._only)}. Add it to inputs=.")
        return super().dataset(name)

    def _is_allowed(self, name: object) -> bool:
        return name in self._state and str(name).lower() in self.heads

    def _why_absent(self, name: str) -> str | None:
        dataset = self._state.dataset(name)
        has_not_begun = starts_later(dataset, self._cutoff.last_visible(dataset))
        return has_not_begun and f"{dataset.name!r} had not begun. Leave out such early times"

    def _open(self, name: str) -> Dataset:
        if name not in self._opened:
            whole = self._state.dataset(name).whole
            time, first = self._cutoff.last_visible(whole), _first_values(whole, self._budget)
            self._opened[name] = _narrowed(
                whole, tuple(c for c in whole.manifest.columns if first[c] <= time)
            )
        return self._opened[name]


def _narrowed(whole: Dataset, names: tuple[str, ...]) -> Dataset:
    def build() -> Dataset:
        columns = {name: whole.manifest.columns[name] for name in names}
        manifest = whole.manifest.model_copy(update={"columns": columns, "untyped": ()})
        return _Narrowed(whole.folder, manifest, whole.cache, whole)

    if len(names) == len(whole.manifest.columns):
        return whole
    return whole.cache.get(("narrowed", whole.identity, names), build, lambda _: 4000 + 200 * len(names))


def _first_values(dataset: Dataset, budget: Budget) -> dict[str, int]:
    def find() -> dict[str, int]:
        if held.fits(dataset, budget) and not loading.is_small(dataset, None, budget):
            return held.HeldHistory.of(dataset).first_values
        parts = Scan(dataset, budget).map(tables.first_values)
        return {name: min(part[name] for part in parts) for name in parts[0]}

    return dataset.cache.get(("first values", dataset.identity), find, lambda found: 200 * len(found))
