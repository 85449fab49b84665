"""A row for each decision, holding only what was published in time."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from concurrent.futures import Executor

import pandas as pd
import pyarrow as pa

from asknown._query.merge import collect
from asknown._query.values import Columns, Typed, blank, is_null, to_arrow, to_frame
from asknown._training import diagnosis, matrix
from asknown._training.plan import Plan, known_at
from asknown.errors import AsknownWarning


class TrainingSet:
    """Lazy: nothing is read until an output is asked for."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def __len__(self) -> int:
        return self._plan.rows.length

    def to_pandas(self, *, executor: Executor | None = None) -> pd.DataFrame:
        """The caller's rows, columns and index, then the features, then each label and its `_known_at`."""
        return self._frame(self._collect(self._plan.job.outputs, executor))

    def to_arrow(self, *, executor: Executor | None = None) -> pa.Table:
        return _beside(self._plan.decisions.to_arrow(), self._collect(self._plan.job.outputs, executor))

    def xy(
        self, label: str | None = None, *, executor: Executor | None = None
    ) -> tuple[pd.DataFrame, pd.Series]:
        """The features, with nulls kept, and the label, for the rows whose label was published."""
        plan = self._plan
        label = plan.label(label)
        diagnosis.refuse_biased(plan, label)
        columns = self._collect([*plan.features, label], executor)
        outcome = columns.pop(label)
        return matrix.xy(columns, label, outcome, plan.decisions.to_pandas().index)

    def _frame(self, columns: Columns) -> pd.DataFrame:
        given = self._plan.decisions.to_pandas()
        return pd.concat([given, to_frame(columns, given.index)], axis=1)

    def _collect(self, names: Iterable[str], executor: Executor | None) -> Columns:
        plan = self._plan
        columns = _tidied(plan, collect(plan.only(names), plan.rows, executor))
        asked = [name for name in columns if name in plan.features or name in plan.labels]
        self._warn([name for name in asked if _is_empty(columns[name])], asked)
        return columns

    def _warn(self, empty: list[str], asked: list[str]) -> None:
        if message := diagnosis.why_null(self._plan, empty, asked):
            warnings.warn(message, AsknownWarning, stacklevel=4)


def _tidied(plan: Plan, columns: Columns) -> Columns:
    """A label that was lost to a gap has no time at which it was known."""
    for label in plan.labels:
        if known_at(label) in columns:
            times, kind = columns[known_at(label)]
            columns[known_at(label)] = Typed(blank(times, is_null(columns[label].values)), kind)
    return columns


def _is_empty(column: Typed) -> bool:
    return bool(is_null(column.values[-1000:]).all() and is_null(column.values).all())


def _beside(table: pa.Table, columns: Columns) -> pa.Table:
    for name, column in columns.items():
        table = table.append_column(name, to_arrow(*column))
    return table
