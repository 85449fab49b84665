"""Each statistic, defined once for `rolling`, `within`, `resample` and event logs."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from asknown._query.values import Values, defined
from asknown._time.times import Array


class Windows(Protocol):
    """Some windows over one operand. Every statistic is made of these facts about their values."""

    def count(self) -> Array | int:
        """How many values each window holds."""

    def total(self) -> Array:
        """Their sum."""

    def squares(self) -> Array:
        """The sum of their squared deviations from their mean."""

    def extreme(self, greatest: bool) -> Array:
        """The greatest or the least of them."""

    def last(self) -> Values:
        """The newest of them."""


class Statistic(NamedTuple):
    """How a statistic is computed, and which types it takes and gives."""

    of: Callable[[Windows], Values]
    type: str | None = "float"
    """With none, it is the operand's."""
    needs_numbers: bool = True


def _std(windows: Windows) -> Array:
    variance = windows.squares() / np.maximum(windows.count() - 1, 0)
    return defined(np.sqrt(variance, out=variance))


STATISTICS = {
    "count": Statistic(lambda windows: np.asarray(windows.count(), float), "integer", needs_numbers=False),
    "sum": Statistic(lambda windows: defined(windows.total())),
    "mean": Statistic(lambda windows: defined(windows.total() / windows.count())),
    "std": Statistic(_std),
    "min": Statistic(lambda windows: windows.extreme(greatest=False)),
    "max": Statistic(lambda windows: windows.extreme(greatest=True)),
    "any": Statistic(lambda windows: (windows.total() > 0).astype(float), "boolean"),
    "last": Statistic(lambda windows: windows.last(), None, needs_numbers=False),
}
