"""Variances and covariances from sums alone. Those nearly cancel, so each is kept as a float and its error."""

from collections.abc import Iterable

import numpy as np

from asknown._time.times import Array

_NOISE = 2.0**-100

Sum = tuple[Array, Array]
"""Rounded, and what the rounding lost."""


def deviations(x: Sum, y: Sum, xy: Sum, weight: Sum) -> Array:
    """The sum of the products of two variables' deviations from their means, given their plain sums."""
    (scaled, scaled_error), (square, square_error) = product(xy[0], weight[0]), product(x[0], y[0])
    errors = (scaled_error - square_error) + (
        (weight[0] * xy[1] + weight[1] * xy[0]) - (x[0] * y[1] + x[1] * y[0])
    )
    spread = (scaled - square) + errors
    spread[np.abs(spread) <= _NOISE * np.abs(scaled)] = 0  # Equal values then give exactly 0.
    return spread / weight[0]


def product(left: Array, right: Array) -> tuple[Array, Array]:
    """Rounded, and what the rounding lost (Dekker, 1971)."""
    (a, b), (c, d), rounded = _halves(left), _halves(right), left * right
    return rounded, ((a * c - rounded) + a * d + b * c) + b * d


def _halves(values: Array) -> tuple[Array, Array]:
    scaled = values * (2.0**27 + 1)
    upper = scaled - (scaled - values)
    return upper, values - upper


def added(parts: Iterable[Array], length: int) -> Sum:
    """The sum of some exact parts."""
    total, error = np.zeros(length), np.zeros(length)
    for part in parts:
        rounded = total + part
        taken = rounded - total
        error += (total - (rounded - taken)) + (part - taken)
        total = rounded
    return total, error
