"""The caller's rows with the answers beside them."""

import json
import math
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._query.deliver import merge
from asknown._query.values import (
    ARROW_TYPES,
    Columns,
    Typed,
    frame_around,
    is_null,
    to_arrow,
    to_frame,
    to_pandas,
)
from asknown._storage.budget import pooled
from asknown._training import diagnosis
from asknown._training.plan import Plan
from asknown.errors import AsknownWarning


def collect(plan: Plan, names: Iterable[str], executor: Executor | None) -> Columns:
    """Returns these outputs, and warns of any that are null in every row."""
    plan.checks.make()
    columns = merge.collect(plan.only(names), plan.rows, executor)
    _warn(plan, [name for name in columns if _is_empty(columns[name])], list(columns))
    return columns


def whole_frame(plan: Plan, executor: Executor | None) -> pd.DataFrame:
    """Returns the caller's rows with every output. The floats are written straight to the block that pandas keeps."""
    plan.checks.make()
    given, shape = plan.decisions.to_pandas(), (len(plan.job.floats), plan.rows.length)
    floats = pooled(math.prod(shape), np.dtype(float)).reshape(shape)
    columns = merge.collect(plan.job, plan.rows, executor, to_pandas, floats)
    _warn(plan, [name for name in columns if _is_empty(columns[name])], list(columns))
    others = {name: values for name, (values, kind) in columns.items() if kind != "float"}
    return beside(given, frame_around(floats.T, others, list(columns), given.index))


def stream(plan: Plan, executor: Executor | None) -> Iterator[tuple[slice, Columns]]:
    plan.checks.make()
    empty = list(plan.job.outputs)
    for rows, columns in merge.stream(plan.job, plan.rows, executor):
        empty = [name for name in empty if _is_empty(columns[name])]
        yield rows, columns
    _warn(plan, empty, list(plan.job.outputs))


def frame(given: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    return beside(given, to_frame(columns, given.index))


def beside(given: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([given, answers], axis=1)


def schema(plan: Plan, given: pa.Schema) -> pa.Schema:
    """Gives an output's Arrow schema. Its metadata lets pandas restore the index and the nullable types."""
    types = {name: output.type for name, output in plan.job.outputs.items()}
    nullable = {
        name: Typed(pa.array([], ARROW_TYPES[kind]), kind)
        for name, kind in types.items()
        if kind == "integer"
    }
    nullable |= {name: Typed(np.empty(0), kind) for name, kind in types.items() if kind == "boolean"}
    ours = pa.Schema.from_pandas(to_frame(nullable), preserve_index=False).pandas_metadata
    note = given.pandas_metadata or ours
    note["columns"] = [column for column in note["columns"] if column["name"] not in types] + ours["columns"]
    fields = [*given, *(pa.field(name, ARROW_TYPES[kind]) for name, kind in types.items())]
    return pa.schema(fields, {"pandas": json.dumps(note)})


def table(given: pa.Table, columns: Columns, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_arrays(
        [*given.columns, *(to_arrow(*column) for column in columns.values())], schema=schema
    )


def rebatched(frames: Iterable[pd.DataFrame], size: int) -> Iterator[pd.DataFrame]:
    waiting = None
    for more in frames:
        waiting = more if waiting is None or not len(waiting) else pd.concat([waiting, more])
        whole = len(waiting) // size * size
        for start in range(0, whole, size):
            yield waiting.iloc[start : start + size].copy()
        waiting = waiting.iloc[whole:].copy()
    if waiting is not None and len(waiting):
        yield waiting


def _warn(plan: Plan, empty: list[str], asked: list[str]) -> None:
    shown = {*plan.features, *plan.labels}
    empty, asked = ([name for name in names if name in shown] for names in (empty, asked))
    if message := diagnosis.why_null(plan, empty, asked):
        warnings.warn(message, AsknownWarning, stacklevel=4)


def _is_empty(column: Typed) -> bool:
    missing = is_null if isinstance(column.values, pa.Array) else pd.isna
    return bool(missing(column.values[-1000:]).all() and missing(column.values).all())
