"""Whether a triangle holds increments or running totals."""

import re

import numpy as np

from asknown._time.times import Array
from asknown.sources._sheet import Sheet

_CUMULATIVE = re.compile(r"(?i)(?<![a-z])(?<!non.)cum(?:ul|(?![a-z]))")
_INCREMENTAL = re.compile(r"(?i)(?<![a-z])incr(?:em|(?![a-z]))")
_ENOUGH_STEPS = 20


def is_cumulative(sheet: Sheet, name: str, values: Array, opens: Array) -> bool:
    """By the column's name, the file's title or the figures. They are in order of period and report."""
    for words in (name, sheet.notes):
        if (cumulative := bool(_CUMULATIVE.search(words))) != bool(_INCREMENTAL.search(words)):
            return cumulative
    follows = ~opens[1:]
    before, after = values[:-1][follows], values[1:][follows]
    # Totals and reserves may fall to zero, but they do not keep dropping to it and coming back.
    comebacks = follows[:-1] & follows[1:] & (values[:-2] > 0) & (values[1:-1] == 0) & (values[2:] > 0)
    if comebacks.sum() >= max(_ENOUGH_STEPS, len(before) / 50):
        return False
    rises, falls = (after > before).sum(), (after < before).sum()
    if rises >= _ENOUGH_STEPS and rises >= 20 * falls and _levels_off(values, opens):
        return True
    raise sheet.refuse(
        f"it does not show whether {name} holds increments or running totals. Say which: "
        "ak.sources.triangle(source, cumulative=False) if each report adds to the earlier ones, "
        "or cumulative=True if it replaces them."
    )


def _levels_off(values: Array, opens: Array) -> bool:
    """Increments may rise for a while too. Only totals stay at their height through the longest delays."""
    first = np.flatnonzero(opens)
    lengths = np.diff(first, append=len(values))
    last = (first + lengths - 1)[lengths == lengths.max()]
    return bool(
        lengths.max() >= 5 and np.abs(values[last] - values[last - 1]).sum() < 0.05 * values[last].sum()
    )
