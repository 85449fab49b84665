"""Each statistic, defined once for `rolling`, `expanding`, `ewm`, `within`, `resample` and event logs."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from asknown._query.evaluate.multisets import Multisets
from asknown._query.evaluate.series import Series
from asknown._query.values import Values, blank, defined, picked
from asknown._time.times import Array


class Comoments(NamedTuple):
    """The sums of the squares and the products of two variables' deviations from their means."""

    xx: Array
    yy: Array
    xy: Array


class Windows(Protocol):
    """Some windows over one operand. Every statistic is made of these facts about their values."""

    def count(self) -> Array | int:
        """How many values each window holds or, if they have weights, their total weight."""

    def freedom(self) -> Array | int:
        """What a sample variance divides by."""

    def total(self) -> Array:
        """Their sum."""

    def squares(self) -> Array:
        """The sum of their squared deviations from their mean."""

    def extreme(self, greatest: bool) -> Array:
        """The greatest or the least of them."""

    def arg_extreme(self, greatest: bool) -> Array:
        """Where the first such value lies in its window, counting from 0."""

    def edge(self, newest: bool) -> Array:
        """The place in `values` of the newest or the oldest of them, or NaN."""

    def values(self) -> Values:
        """All the values that any of the windows may hold."""

    def multisets(self) -> Multisets:
        """Each window's values, in order of size."""

    def with_other(self, other: Series) -> Comoments:
        """Of the operand as x and another series as y. The operand must be null wherever that one is."""

    def with_time(self) -> Comoments:
        """Of the operand as x and time as y, which counts periods or, on events, days."""


class Definition(NamedTuple):
    """How a statistic is computed, and which types it takes and gives."""

    of: Callable[..., Values]
    type: str | None = "float"
    """With none, it is the operand's."""
    needs_numbers: bool = True
    spreads_nulls: bool = False
    """Whether plain arithmetic makes it null for a window that holds a null, which saves counting them."""
    needs_stretches: bool = True
    """Whether a window's periods must lie next to each other. If not, they may be fetched one lag at a time."""


class Statistic(NamedTuple):
    """A statistic by its name, so that it can be sent to another process."""

    name: str
    arguments: tuple[float | Series, ...] = ()

    @property
    def definition(self) -> Definition:
        return _DEFINITIONS[self.name]

    def of(self, windows: Windows) -> Values:
        return self.definition.of(windows, *self.arguments)


def _std(windows: Windows) -> Array:
    variance = windows.squares() / windows.freedom()
    return defined(np.sqrt(variance, out=variance))


def _corr(windows: Windows, other: Series) -> Array:
    xx, yy, xy = windows.with_other(other)
    scale = defined(np.sqrt(xx) * np.sqrt(yy))
    return np.clip(defined(xy / scale), -1, 1)


def _slope(windows: Windows) -> Array:
    moments = windows.with_time()
    return defined(moments.xy / moments.yy)


def _quantile(windows: Windows, share: float) -> Array:
    """Between two values it lies on the line that joins them."""
    multisets, count = windows.multisets(), np.asarray(windows.count())
    place = (count - 1) * share
    lower = place.astype(np.int64)
    low, high = multisets.values.decoded(multisets.nth(np.stack([lower, np.ceil(place).astype(np.int64)])))
    return blank(defined(low + (high - low) * (place - lower)), count == 0)


def _rank(windows: Windows) -> Array:
    """Of the newest value, counting from 1. Equal values share the mean of their ranks."""
    multisets, newest = windows.multisets(), windows.edge(newest=True)
    is_empty = np.isnan(newest)
    code = np.append(multisets.values.codes, np.int32(0)).take(
        np.where(is_empty, -1, newest).astype(np.int64)
    )
    less, at_most = multisets.below(np.stack([code, code + 1]))
    return blank((less + at_most + 1) / 2, is_empty)


def _counted(of: Callable[[Windows], Array | int]) -> Definition:
    return Definition(lambda windows: np.asarray(of(windows), float), "integer", needs_numbers=False)


def _chosen(of: Callable[[Windows], Values]) -> Definition:
    return Definition(of, None, needs_numbers=False)


def _arithmetic(of: Callable[..., Array], type: str = "float") -> Definition:
    return Definition(of, type, spreads_nulls=True, needs_stretches=False)


_DEFINITIONS = {
    "count": _counted(lambda windows: windows.count())._replace(needs_stretches=False),
    "n_unique": _counted(lambda windows: windows.multisets().distinct()),
    "sum": _arithmetic(lambda windows: defined(windows.total())),
    "mean": _arithmetic(lambda windows: defined(windows.total() / windows.count())),
    "std": _arithmetic(_std),
    "cov": _arithmetic(lambda windows, other: defined(windows.with_other(other).xy / windows.freedom())),
    "corr": _arithmetic(_corr),
    "slope": Definition(_slope, spreads_nulls=True),
    "min": _arithmetic(lambda windows: windows.extreme(greatest=False)),
    "max": _arithmetic(lambda windows: windows.extreme(greatest=True)),
    "arg_min": _arithmetic(lambda windows: windows.arg_extreme(greatest=False), "integer"),
    "arg_max": _arithmetic(lambda windows: windows.arg_extreme(greatest=True), "integer"),
    "any": Definition(lambda windows: (windows.total() > 0).astype(float), "boolean"),
    "median": Definition(lambda windows: _quantile(windows, 0.5)),
    "quantile": Definition(_quantile),
    "rank": Definition(_rank),
    "first": _chosen(lambda windows: picked(windows.values(), windows.edge(newest=False))),
    "last": _chosen(lambda windows: picked(windows.values(), windows.edge(newest=True))),
    "mode": _chosen(lambda windows: windows.multisets().commonest()),
}
