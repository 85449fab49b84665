"""What a user's function may see: one vintage, with no trace of the datasets and columns that came later."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from asknown._query.cutoff import Cutoff, interpret, starts_later
from asknown._query.fetch import held, loading, tables
from asknown._query.fetch.scan import Scan
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.state import StoreState
from asknown._time.duration import DAY
from asknown._time.times import Array, Times
from asknown.errors import InputError

# No two ways of reading a time differ by as much.
_MARGIN = 3 * DAY


@dataclass(frozen=True)
class Both(Cutoff):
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
    return Both(time if lead >= 0 or cutoff.time is None else other, cutoff.made_at, (own, cutoff))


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
            self._opened[name] = _narrowed(whole, self._cutoff.last_visible(whole), self._budget)
        return self._opened[name]


def _narrowed(whole: Dataset, time: int, budget: Budget) -> Dataset:
    """The dataset with the columns that had a value by this release time."""
    first = whole.cache.get(("first values", whole.identity), lambda: _first_values(whole, budget), _size)
    has_begun = first <= time

    def build() -> Dataset:
        columns = dict(compress(whole.manifest.columns.items(), has_begun))
        manifest = whole.manifest.model_copy(update={"columns": columns, "untyped": ()})
        return _Narrowed(whole.folder, manifest, whole.cache, whole)

    key = "narrowed", whole.identity, int(has_begun.sum())
    return whole if has_begun.all() else whole.cache.get(key, build, lambda _: _size(first))


def _first_values(dataset: Dataset, budget: Budget) -> Array:
    if held.fits(dataset, budget) and not loading.is_small(dataset, None, budget):
        parts = [held.HeldHistory.of(dataset).first_values]
    else:
        parts = Scan(dataset, budget).map(tables.first_values)
    return np.min([list(part.values()) for part in parts], axis=0)


def _size(columns: Array) -> int:
    return 4000 + 200 * len(columns)
