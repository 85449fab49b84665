"""Stacks what a user's function gives at each of some times."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from asknown._model.functions import Function
from asknown._per_vintage.calls import results
from asknown._per_vintage.vintage import earlier
from asknown._query.cutoff import Cutoff
from asknown._time.times import Array, Times
from asknown._training.decisions import DECIDED_AT
from asknown.errors import InputError


def slide(
    function: Function,
    view_at: Callable[[Cutoff], Any],
    times: Times,
    cutoff: Cutoff,
    executor: Executor | None,
) -> tuple[pd.DataFrame, Array]:
    """The stacked results, and which of the times each row is for."""
    distinct, place = np.unique(times.micros, return_inverse=True)
    cutoffs = [earlier(replace(times, micros=distinct[at : at + 1]), cutoff) for at in range(len(distinct))]
    # The times past the view's cutoff all see one vintage, and come last.
    del cutoffs[sum(each is not cutoff for each in cutoffs) + 1 :]
    found = list(results(partial(_rows, function, view_at), cutoffs, "Sliding", executor))
    parts = [found[min(at, len(found) - 1)] for at in place]
    if all(isinstance(part, dict) for part in parts):
        return pd.DataFrame(parts), np.arange(len(parts))
    frames = list(map(as_rows, parts))
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    return pd.concat(filled, ignore_index=True), np.repeat(np.arange(len(frames)), list(map(len, frames)))


def _rows(
    function: Function, view_at: Callable[[Cutoff], Any], cutoff: Cutoff
) -> pd.DataFrame | dict[Any, Any]:
    result = function.call(view_at(cutoff))
    # A single row stays a dict, since making it a table would cost more than reading the vintage did.
    if (row := _one_row(result)) is not None and DECIDED_AT not in row:
        return row
    if DECIDED_AT not in (rows := as_rows(result)):
        return rows
    # A scoring set carries the view's own time, which says nothing new.
    times = pd.to_datetime(rows[DECIDED_AT], utc=True)
    if cutoff.text and (times != pd.to_datetime(cutoff.text, utc=True)).any():
        raise InputError(
            f"Its result has other times in {DECIDED_AT!r}, which slide adds. Rename that column."
        )
    return rows.drop(columns=DECIDED_AT)


def _one_row(result: Any) -> dict[Any, Any] | None:
    if (
        isinstance(result, pd.Series)
        and result.index.names == [None]
        and result.index.inferred_type == "string"
    ):
        return result.to_dict() if result.index.is_unique else None
    if isinstance(result, Mapping):
        return dict(result) if all(map(pd.api.types.is_scalar, result.values())) else None
    return {"value": result} if result is not None and pd.api.types.is_scalar(result) else None


def as_rows(result: Any) -> pd.DataFrame:
    """A function's result as a table of its own, with the index among its columns unless that only numbers rows."""
    if result is None:
        return pd.DataFrame()
    if hasattr(result, "to_pandas"):
        result = result.to_pandas()
    if (row := _one_row(result)) is not None:
        return pd.DataFrame([row])
    if isinstance(result, pd.Series):
        result = result.to_frame("value" if result.name is None else result.name)
    elif isinstance(result, Mapping):
        result = pd.DataFrame(result)
    if not isinstance(result, pd.DataFrame):
        raise InputError(
            f"It returned a {type(result).__name__}, whose columns have no names. Return a table, a Series, "
            "a dict, one value or None."
        )
    if not result.columns.is_unique:
        raise InputError(f"Its result repeats a column's name: {list(result)[:12]}. Keep one of each.")
    index = result.index
    if (index.names == [None] and index.dtype.kind in "iu") or all(name in result for name in index.names):
        return result.copy()  # The function may change the same table at its next call.
    return result.reset_index().copy()
