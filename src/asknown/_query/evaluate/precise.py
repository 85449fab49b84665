"""A standard deviation from sums alone. They nearly cancel, so each is kept as a float and its error."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from asknown._time.times import Array

_NOISE = 2.0**-100


def squared_deviations(values: Iterable[Array], squares: Iterable[Array], count: Array) -> Array:
    """The sum of squared deviations from the mean, from exact parts of the sum and of the sum of squares."""
    (total, total_error), (power, power_error) = (_sum(parts, len(count)) for parts in (values, squares))
    (scaled, scaled_error), (square, square_error) = product(power, count), product(total, total)
    errors = (scaled_error - square_error) + (count * power_error - 2 * total * total_error)
    spread = (scaled - square) + errors
    spread[spread <= _NOISE * scaled] = 0  # so that equal values give exactly 0
    return spread / count


def product(left: Array, right: Array) -> tuple[Array, Array]:
    """Rounded, and what the rounding lost (Dekker, 1971)."""
    (a, b), (c, d), rounded = _halves(left), _halves(right), left * right
    return rounded, ((a * c - rounded) + a * d + b * c) + b * d


def _halves(values: Array) -> tuple[Array, Array]:
    scaled = values * (2.0**27 + 1)
    upper = scaled - (scaled - values)
    return upper, values - upper


def _sum(parts: Iterable[Array], length: int) -> tuple[Array, Array]:
    total, error = np.zeros(length), np.zeros(length)
    for part in parts:
        rounded = total + part
        added = rounded - total
        error += (total - (rounded - added)) + (part - added)
        total = rounded
    return total, error
