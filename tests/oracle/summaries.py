"""What each statistic makes of one window, and how a window is written.

A window's tree is ("window", operand, Window(...)). Its slots are (time, value, partner), oldest first.
"""

import math
import statistics
from collections import Counter
from fractions import Fraction
from typing import NamedTuple


class Window(NamedTuple):
    method: str
    size: object  # a count, a duration, a frequency, or None
    statistic: str
    argument: object = None  # a quantile's share, or the other tree of corr and cov
    min_periods: int | None = None
    closed: str | None = None
    offset: object = None
    partial: bool | None = None
    span: float | None = None
    half_life: object = None
    alpha: float | None = None

    @property
    def other(self):
        return self.argument if isinstance(self.argument, tuple) else None

    def code(self, code):
        options = (
            f"{name}={getattr(self, name)!r}" for name in self._fields[4:] if getattr(self, name) is not None
        )
        written = ", ".join([*([] if self.size is None else [repr(self.size)]), *options])
        argument = code(self.other) if self.other else "" if self.argument is None else self.argument
        return f".{self.method}({written}).{self.statistic}({argument})"


def quantile(values, share):
    ordered, place = sorted(values), (len(values) - 1) * share
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return low + (high - low) * (place - math.floor(place))


def mode(values):
    counts = Counter(values)
    return min(value for value in counts if counts[value] == max(counts.values()))


OF_VALUES = {
    "mean": statistics.fmean,
    "sum": math.fsum,
    "min": lambda values: float(min(values)),
    "max": lambda values: float(max(values)),
    "std": statistics.stdev,
    "count": len,
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "median": lambda values: float(quantile(values, 0.5)),
    "n_unique": lambda values: len(set(values)),
    "mode": mode,
    "rank": lambda values: statistics.fmean(
        place for place, value in enumerate(sorted(values), 1) if value == values[-1]
    ),
}


def products(xs, ys):
    """The sum of the products of the deviations, with no rounding."""
    xs, ys = list(map(Fraction, xs)), list(map(Fraction, ys))
    mean_x, mean_y = sum(xs) / len(xs), sum(ys) / len(ys)
    return sum((x - mean_x) * (y - mean_y) for x, y in zip(xs, ys, strict=True))


def weighted(name, values, weights):
    values, weights = list(map(Fraction, values)), list(map(Fraction, weights))
    total, weight = sum(w * x for w, x in zip(weights, values, strict=True)), sum(weights)
    if name != "std":
        return float(total if name == "sum" else total / weight)
    mean, freedom = total / weight, weight - sum(w * w for w in weights) / weight
    return math.sqrt(sum(w * (x - mean) ** 2 for w, x in zip(weights, values, strict=True)) / freedom)


def summary(window, slots, least, weights=None):
    """The statistic, or null where it is undefined or the window holds fewer than `least` values."""
    kept = [
        place
        for place, (_, x, y) in enumerate(slots)
        if x is not None and (y is not None or not window.other)
    ]
    if len(kept) < least:
        return None
    times, xs, ys = ([slots[place][part] for place in kept] for part in range(3))
    try:
        match window.statistic:
            case name if weights is not None:
                return weighted(name, xs, [weights[place] for place in kept])
            case "quantile":
                return float(quantile(xs, window.argument))
            case "arg_min" | "arg_max" as name:
                return kept[xs.index(min(xs) if name == "arg_min" else max(xs))]
            case "slope":
                return float(products(times, xs) / products(times, times))
            case "cov":
                return float(products(xs, ys) / (len(xs) - 1))
            case "corr":
                return products(xs, ys) / math.sqrt(products(xs, xs) * products(ys, ys))
        return OF_VALUES[window.statistic](xs)
    except ZeroDivisionError, ValueError, IndexError:
        return None
