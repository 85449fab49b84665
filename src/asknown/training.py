"""A row for each decision, holding only what was published in time."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from typing import Any, overload

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown import _html
from asknown._query.values import Columns
from asknown._storage.budget import in_order
from asknown._time.times import Array
from asknown._training import matrix, outputs, provenance
from asknown._training.eligibility import Published, within_archive, without_public
from asknown._training.explanation import explanation
from asknown._training.folds import Fold, Splitter
from asknown._training.plan import Plan, known_at
from asknown._training.refit import Refit, Refitter, TrainOn, is_refit
from asknown._training.summary import summary
from asknown.backtest import Backtest, Backtests
from asknown.errors import InputError


class TrainingSet:
    """A row for each decision, from `view.training_set`. Nothing is read until you ask for an output.

    It pickles, and works in forked and spawned workers. Polars and DuckDB take it as a table.

    Examples:
        >>> training
        <TrainingSet: 32 decisions, features ['growth'], labels ['next', 'falls']>
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def __len__(self) -> int:
        return self._plan.rows.length

    def _repr_html_(self) -> str:
        plan = self._plan
        roles = {"feature": plan.features, "label": plan.labels}
        rows = [(name, role, str(node)) for role in roles for name, node in roles[role].items()]
        when = "" if plan.job.cutoff.text is None else f", as of {plan.job.cutoff.text}"
        how = " With hindsight: its features leak." if plan.job.hindsight else ""
        title = _html.paragraph(f"A training set of {len(self):,} decisions{when}.{how}")
        return title + _html.table(pd.DataFrame(rows, columns=["name", "role", "expression"]))

    def __repr__(self) -> str:
        plan = self._plan
        return f"<TrainingSet: {len(self):,} decisions, features {list(plan.features)}, labels {list(plan.labels)}>"

    def to_pandas(self, *, executor: Executor | None = None) -> pd.DataFrame:
        """Gives your rows, columns and index, then the features, then each label and its `_known_at`.

        Args:
            executor: Any `concurrent.futures.Executor`, such as a process pool or Dask's.

        Examples:
            >>> view.training_set(["2024-02-10", "2024-03-10"], {"last": north}, {"now": north.exact(0)}).to_pandas()
              decided_at  last  now now_known_at
            0 2024-02-10    10   20   2024-03-05
            1 2024-03-10    20   15   2024-04-05
        """
        return outputs.whole_frame(self._plan, executor)

    def to_arrow(self, *, executor: Executor | None = None) -> pa.Table:
        """Gives the table of `to_pandas` in Arrow's form.

        Args:
            executor: As for `to_pandas`.

        Examples:
            >>> training.to_arrow().column_names
            ['decided_at', 'growth', 'next', 'next_known_at', 'falls', 'falls_known_at']
        """
        plan, given = self._plan, self._plan.decisions.to_arrow()
        columns = outputs.collect(plan, plan.job.outputs, executor)
        return outputs.table(given, columns, outputs.schema(plan, given.schema))

    def to_parquet(self, path: str | os.PathLike[str], *, executor: Executor | None = None) -> None:
        """Writes the table in bounded memory, with a manifest from which `ak.rebuild` makes it again.

        Args:
            path: A local file. It appears whole or not at all.
            executor: As for `to_pandas`.

        Examples:
            >>> training.to_parquet("training.parquet")
            >>> pd.read_parquet("training.parquet").shape
            (32, 6)
        """
        provenance.write(self._plan, *self._tables(executor), path)

    def batches(
        self, size: int = 65_536, *, shard: tuple[int, int] = (0, 1), executor: Executor | None = None
    ) -> Iterator[pd.DataFrame]:
        """Gives the table as pandas frames, in order and in bounded memory.

        Args:
            size: The rows in each frame.
            shard: `(i, n)` gives only the ith of n equal, consecutive parts, counting from 0.
            executor: As for `to_pandas`.

        Examples:
            >>> [len(frame) for frame in training.batches(10, shard=(0, 2))]
            [10, 6]
        """
        if not isinstance(size, int | np.integer) or size < 1:
            raise InputError(f"size={size!r} is not a number of rows. Give 1 or more.")
        match shard:
            case (int() | np.integer() as place, int() | np.integer() as count) if 0 <= place < count:
                plan = self._plan.take(slice(len(self) * place // count, len(self) * (place + 1) // count))
            case _:
                raise InputError(f"shard={shard!r} is not a shard. Give (i, n), with i from 0 to n - 1.")
        parts = outputs.stream(plan, executor)
        return outputs.rebatched(
            (outputs.frame(plan.decisions.take(rows).to_pandas(), c) for rows, c in parts), size
        )

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        schema, tables = self._tables(None)
        first = next(
            tables
        )  # a refusal is raised here, since the stream would turn it into one of Arrow's errors
        batches = (batch for table in chain([first], tables) for batch in table.to_batches())
        return pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__(requested_schema)

    def x(self, *, executor: Executor | None = None) -> pd.DataFrame:
        """Gives the features of every row, in the form that `xy` gives them.

        Args:
            executor: As for `to_pandas`.

        Examples:
            >>> view.scoring_set("sales", {"units": sales, "age": sales.age()}).x()
               units  age
            0   18.0  5.0
            1    8.0  5.0
        """
        columns = outputs.collect(self._plan, self._plan.features, executor)
        return matrix.features(columns, np.arange(len(self)), self._plan.decisions.index)

    def xy(
        self,
        label: str | None = None,
        *,
        published: Published = None,
        train_on: TrainOn = "decision",
        executor: Executor | None = None,
    ) -> tuple[pd.DataFrame, pd.Series]:
        """The features, with nulls kept, and the label, for the rows whose label was published.

        Decisions made before the features' archives start are left out, unless `train_on` is `"refit"`.

        Args:
            label: The label's name. It is not needed if there is only one.
            published: Needed if the label was already public at some decisions. `"drop"` leaves out the rows
                whose target had any value by then, and `"keep"` keeps them.
            train_on: `"decision"` reads each row's features as they were known at its decision. `"refit"` reads
                them from the view's vintage, with each column as far behind the decision as it is behind now.
            executor: Any `concurrent.futures.Executor`.

        Examples:
            >>> X, y = view.training_set(["2024-03-10", "2024-05-10"], {"last": north}, {"now": north.exact(0)}).xy()
            >>> X["last"].tolist(), y.tolist()  # May is not out, so its row is left out
            ([20.0], [15])
        """
        plan, (label,) = self._eligible([label], published, train_on)
        if is_refit(train_on):
            return matrix.refitted_xy(Refit.in_view(plan, published, executor), label)
        columns = outputs.collect(plan, [*plan.features, label], executor)
        outcome = columns.pop(label)
        return matrix.xy(columns, label, outcome, plan.decisions.index)

    def walk_forward(
        self,
        label: str | None = None,
        *,
        refits: Any,
        window: str | timedelta | None = None,
        published: Published = None,
        train_on: TrainOn = "decision",
    ) -> Iterator[Fold]:
        """Gives a fold for each refit, whose training rows hold nothing that was published after it.

        Args:
            label: The label's name. It is not needed if there is only one.
            refits: A list of times, or a duration to step by from the first decision.
            window: Keeps only the training decisions that lie at most so long before the refit.
            published: As for `xy`.
            train_on: With `"refit"`, the training rows' features are read from the refit's vintage, as in
                `xy`. Test rows are always read in real time.

        Examples:
            >>> for fold in training.walk_forward("next", refits="3y"):
            ...     print(fold)
            <Fold 2008-03-31 00:00:00: 11 to train on, 12 to test>
            <Fold 2011-03-31 00:00:00: 23 to train on, 8 to test>
        """
        plan, (label,) = self._eligible([label], published, train_on)
        columns = outputs.collect(plan, plan.job.outputs, None)
        splitter = Splitter(
            plan, label, columns, refits, window, Refitter(plan, published) if is_refit(train_on) else None
        )
        whole = outputs.frame(plan.decisions.to_pandas(), columns)
        unlabelled = whole.drop(columns=list(splitter.labels))
        each = map if is_refit(train_on) else in_order  # A refit's query takes all the cores itself.
        return each(lambda split: split.fold(unlabelled, whole), splitter.splits())

    def cv(
        self,
        label: str | None = None,
        *,
        refits: Any,
        window: str | timedelta | None = None,
        published: Published = None,
        train_on: TrainOn = "decision",
    ) -> tuple[pd.DataFrame, pd.Series, Sequence[tuple[Array, Array]]]:
        """Gives `X, y, cv` for scikit-learn, with the folds of `walk_forward`.

        A row whose label was rewritten appears once for each version that a fold used.

        Args:
            label: As for `walk_forward`.
            refits: As for `walk_forward`.
            window: As for `walk_forward`.
            published: As for `xy`.
            train_on: As for `walk_forward`.

        Examples:
            >>> X, y, cv = training.cv("next", refits="3y")
            >>> [(len(train), len(test)) for train, test in cv]
            [(11, 12), (23, 8)]
        """
        columns, (splitter,) = self._split([label], refits, window, published, train_on)
        plan = splitter.plan
        build = matrix.refitted_cv if is_refit(train_on) else matrix.cv
        return build({name: columns[name] for name in plan.features}, splitter, plan.decisions.index)

    @overload
    def backtest(
        self,
        estimator: Any,
        label: str | None = None,
        *,
        refits: Any,
        window: str | timedelta | None = None,
        published: Published = None,
        train_on: TrainOn = "decision",
    ) -> Backtest: ...
    @overload
    def backtest(
        self,
        estimator: Any,
        label: list[str],
        *,
        refits: Any,
        window: str | timedelta | None = None,
        published: Published = None,
        train_on: TrainOn = "decision",
    ) -> Backtests: ...
    def backtest(
        self,
        estimator: Any,
        label: str | list[str] | None = None,
        *,
        refits: Any,
        window: str | timedelta | None = None,
        published: Published = None,
        train_on: TrainOn = "decision",
    ) -> Backtest | Backtests:
        """Refits a model on each fold of `walk_forward`, and predicts its test rows.

        Args:
            estimator: A scikit-learn estimator, or a function of the training rows and one time's test rows.
                The function returns their predictions, or a table with a column for each quantile.
            label: The label's name, or a list of names. A list shares one computation of the features.
            refits: As for `walk_forward`.
            window: As for `walk_forward`.
            published: As for `xy`.
            train_on: As for `walk_forward`.

        Examples:
            >>> from sklearn.linear_model import Ridge
            >>> training.backtest(Ridge(), "next", refits="3y")
            <Backtest of 'next': 2 of 2 folds fitted, 20 predictions>
        """
        is_list = isinstance(label, list | tuple) and len(label) > 0
        columns, splitters = self._split(label if is_list else [label], refits, window, published, train_on)
        each = {
            splitter.label: Backtest(splitter.plan, columns, splitter, estimator) for splitter in splitters
        }
        return Backtests(each) if is_list else each[splitters[0].label]

    def with_hindsight(self) -> TrainingSet:
        """Gives the same rows and periods, read from the view's newest vintage.

        Its features leak on purpose, so that you can measure what the leak is worth.

        Examples:
            >>> honest = view.training_set(["2024-02-10"], {"units": north})
            >>> honest.x()["units"].item(), honest.with_hindsight().x()["units"].item()
            (10.0, 11.0)
        """
        return TrainingSet(replace(self._plan, job=replace(self._plan.job, hindsight=True)))

    def summary(self) -> pd.DataFrame:
        """Gives each feature's null share and age, and each label's rows that are published, pending or lost.

        Examples:
            >>> rows = view.training_set(["2024-03-10", "2024-05-10"], labels={"now": north.exact(0)})
            >>> rows.summary()[["published", "pending", "gaps", "stopped"]]
                  published  pending  gaps  stopped
            name
            now           1        1     0        0
        """
        return summary(self._plan)

    def explain(self) -> str:
        """Says what will be read, at which times, and on which assumptions.

        Examples:
            >>> print(view.training_set(["2024-03-10"], {"units": north}).explain())
            1 decisions, 2024-03-10 to 2024-03-10
            Features, as known at each decision:
              units = ak.col("sales").where(shop="north")
            Datasets:
              sales, version 1: M, dated by day, keys shop, archive from 2024-02-05
        """
        return explanation(self._plan)

    def _eligible(self, labels: Any, published: Published, train_on: TrainOn) -> tuple[Plan, list[str]]:
        """The plan for the rows that a model may use, and the labels' names."""
        names = [self._plan.label(label) for label in labels]
        plan = self._plan if is_refit(train_on) else within_archive(self._plan)
        for name in names:
            plan = without_public(plan, name, published)
        return plan, names

    def _split(
        self, labels: Any, refits: Any, window: Any, published: Published, train_on: TrainOn
    ) -> tuple[Columns, list[Splitter]]:
        """The features and these labels, and each label's folds."""
        plan, labels = self._eligible(labels, published, train_on)
        names = {label: (label, known_at(label)) for label in labels}
        columns = outputs.collect(plan, [*plan.features, *(n for pair in names.values() for n in pair)], None)
        refitter = Refitter(plan, published) if is_refit(train_on) else None
        return columns, [
            Splitter(plan, label, {name: columns[name] for name in pair}, refits, window, refitter)
            for label, pair in names.items()
        ]

    def _tables(self, executor: Executor | None) -> tuple[pa.Schema, Iterator[pa.Table]]:
        given = self._plan.decisions.to_arrow()
        schema = outputs.schema(self._plan, given.schema)
        parts = outputs.stream(self._plan, executor)
        return schema, (outputs.table(given[rows], columns, schema) for rows, columns in parts)
