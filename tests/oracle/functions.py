"""Functions that try to leak: as a user would write them for `transform`, and on plain lists."""

import statistics


def demeaned(series):
    return series - series.mean()


def mirrored(series):
    return series[::-1].set_axis(series.index)


def spoiling(series):
    """Adds the last value and the length to each value, and then wipes its input."""
    result = series + series.iloc[-1] + len(series)
    series.iloc[:] = 0
    return result


def _demeaned(values):
    mean = statistics.fmean(value for value in values if value is not None)
    return [None if value is None else value - mean for value in values]


def _spoiling(values):
    return [None if value is None else value + values[-1] + len(values) for value in values]


FUNCTIONS = {"demeaned": demeaned, "mirrored": mirrored, "spoiling": spoiling}
ON_LISTS = {"demeaned": _demeaned, "mirrored": lambda values: values[::-1], "spoiling": _spoiling}
