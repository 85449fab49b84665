"""A store as it was known at a cutoff."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from datetime import timedelta
from typing import Any, NoReturn, overload

import numpy as np
import pandas as pd

from asknown import _html
from asknown._model.expr import Expr, named_nodes, node_of, roles
from asknown._model.functions import Function
from asknown._model.nodes import datasets_of
from asknown._per_vintage.outdated import CheckedState
from asknown._per_vintage.slide import slide
from asknown._per_vintage.vintage import VintageState
from asknown._query import changes, occasions, stopped, survivors, universe, vintage_table
from asknown._query.cutoff import Cutoff, interpret, starts_later
from asknown._query.fetch import held, tables
from asknown._query.fetch.scan import Scan, key_filter, listed
from asknown._query.operators import binder_for
from asknown._query.stages.columns import needed_keys
from asknown._query.values import to_frame
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.log import unknown
from asknown._storage.state import StoreState
from asknown._time.parse import read_time
from asknown._time.times import Times
from asknown._training.decisions import (
    HOLDS_DATES,
    Decisions,
    at_one_time,
    decision_times,
    is_table,
    shown_times,
)
from asknown._training.given import GivenColumns
from asknown._training.mismatch import unmatched
from asknown._training.plan import Plan
from asknown.description import Catalog, Description, outline
from asknown.errors import AsknownWarning, InputError
from asknown.prepared import Prepared
from asknown.training import TrainingSet
lazy from asknown._export import vintage_matrix
lazy from asknown._query import sql
lazy from asknown.audit import Audit, Revisions, audit, revisions


class View:
    """A store as it was known at a cutoff, from `store.as_of`. Nothing that was published later can be read.

    It is fixed at the versions that were current when it was made, so no later ingest changes its answers.

    Examples:
        >>> early = store.as_of("2024-02-29")
        >>> early.cutoff, early.read("sales")["units"].tolist()
        ('2024-02-29', [10, 4])
    """

    def __init__(self, state: StoreState, cutoff: Cutoff, budget: Budget) -> None:
        self._state: StoreState = CheckedState(state, cutoff, budget)
        self._unchecked, self._cutoff, self._budget = state, cutoff, budget
        self._times: dict[Dataset, int] = {}

    def __repr__(self) -> str:
        when = f"as of {self.cutoff}" if self.cutoff else "with no cutoff"
        return f"<View of {self._state.place} {when}>"

    def _repr_html_(self) -> str:
        state = self._unchecked
        return _html.paragraph(repr(self).strip("<>")) + outline(map(state.dataset, state.names()))

    def __contains__(self, name: object) -> bool:
        return name in self._state

    @property
    def cutoff(self) -> str | None:
        """The cutoff as ISO text, or None if there is none."""
        return self._cutoff.text

    def read(
        self,
        name: str | Mapping[str, Expr],
        *,
        keys: Any = None,
        columns: str | Sequence[str] | None = None,
        start: Any = None,
        end: Any = None,
    ) -> pd.DataFrame:
        """Gives a dataset as it stood, with a row for each period that has a value.

        Args:
            name: The dataset. Or give `{name: expression}`, to compute series over this one vintage.
            keys: Maps a key to one value or several.
            columns: The value columns to read. By default all are.
            start: A time in the first period to read.
            end: A time in the last.

        Examples:
            >>> view.read("sales", keys={"shop": "north"}, start="2024-03")
                shop observed_at  units
            0  north  2024-03-01     15
            1  north  2024-04-01     18
            >>> view.read({"change": sales.diff(1)}, start="2024-04")
                shop observed_at  change
            0  north  2024-04-01     3.0
            1  south  2024-04-01    -1.0
        """
        if isinstance(name, Expr):
            raise InputError(f"{name} is not a dataset's name. Give the name, or {{name: expression}}.")
        if isinstance(name, Mapping):
            if columns is not None:
                raise InputError("columns= picks from a dataset. With expressions, give only those you want.")
            binder = binder_for(self._state)
            nodes = named_nodes(name, "expression")
            found = vintage_table.read(binder, nodes, self._cutoff, self._budget, keys, start, end)
            given = key_filter(keys, list(dict.fromkeys(k for s in binder.named for k in s.free_keys)))
            asked = [
                (s.dataset, {k: given[k] for k in s.free_keys if k in given} | key_filter(s.fixed, ()))
                for s in binder.named
            ]
            return self._explained(to_frame(found), asked)
        scan = Scan.of(self._state.dataset(name), self._budget, keys, columns, start, end)
        return self._explained(held.read(scan, self._time(scan.dataset)), [(scan.dataset, scan.keys)])

    def history(
        self,
        name: str,
        *,
        keys: Any = None,
        columns: str | Sequence[str] | None = None,
        start: Any = None,
        end: Any = None,
    ) -> pd.DataFrame:
        """Gives every change so far, with its `released_at` and `superseded_at`.

        `superseded_at` is null while a value is in force. A row of nulls is a withdrawal.

        Args:
            name: The dataset.
            keys: As for `read`.
            columns: As for `read`.
            start: As for `read`.
            end: As for `read`.

        Examples:
            >>> view.history("sales", end="2024-01")
                shop observed_at released_at superseded_at  units
            0  north  2024-01-01  2024-02-05    2024-03-05     10
            1  north  2024-01-01  2024-03-05           NaT     11
            2  south  2024-01-01  2024-02-05           NaT      4
        """
        scan = Scan.of(self._state.dataset(name), self._budget, keys, columns, start, end)
        return self._explained(
            to_frame(tables.history(scan, self._time(scan.dataset))), [(scan.dataset, scan.keys)]
        )

    def releases(self, name: str, *, keys: Any = None) -> pd.DataFrame:
        """Lists each entity's vintages so far, whether or not they changed anything.

        Args:
            name: The dataset.
            keys: As for `read`.

        Examples:
            >>> view.releases("sales", keys={"shop": "north"})
                shop released_at
            0  north  2024-02-05
            1  north  2024-03-05
            2  north  2024-04-05
            3  north  2024-05-05
        """
        scan = Scan.of(self._state.dataset(name), self._budget, keys, None, None, None)
        return self._explained(
            to_frame(tables.releases(scan, self._time(scan.dataset))), [(scan.dataset, scan.keys)]
        )

    def changes(
        self, name: str, *, since: Any, keys: Any = None, columns: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """A row for each value that differs from what was known at an earlier time.

        After the keys and the period come the `column`, its `old` and `new` values, and the `change`, which is
        `new`, `revised` or `withdrawn`. A value that changed and then changed back is left out.

        Args:
            name: The dataset.
            since: The earlier time. What was released at that very time counts as known.
            keys: As for `read`.
            columns: As for `read`.

        Examples:
            >>> store.as_of("2024-03-31").changes("sales", since="2024-02-29")
                shop observed_at column   old  new   change
            0  north  2024-01-01  units    10   11  revised
            1  north  2024-02-01  units  <NA>   20      new
            2  south  2024-02-01  units  <NA>    6      new
        """
        scan = Scan.of(self._state.dataset(name), self._budget, keys, columns, None, None)
        earlier = interpret(read_time(since, "since"), [scan.dataset], "since")
        time = self._time(scan.dataset)
        return changes.between(scan, min(int(scan.dataset.spec.clock.visible(earlier)[0]), time), time)

    def vintages(self, name: str, *, column: str | None = None, keys: Any = None) -> pd.DataFrame:
        """Gives the vintage matrix: a row for each period, and a column for the series as each release left
        it.

        Args:
            name: The dataset.
            column: The value column. It is not needed if there is only one.
            keys: As for `read`.

        Examples:
            >>> store.as_of("2024-04-30").vintages("sales", keys={"shop": "north"})
            released_at        2024-02-05  2024-03-05  2024-04-05
            shop  observed_at
            north 2024-01-01           10          11          11
                  2024-02-01         <NA>          20          20
                  2024-03-01         <NA>        <NA>          15
        """

        return vintage_matrix(self, name, column=column, keys=keys)

    def sql(self, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Runs DuckDB SQL over the datasets as of the cutoff. Nothing else can be read.

        Each dataset is a table of what `read` gives, and `<name>_history` is a table of what `history` gives.

        Args:
            query: Such as `"SELECT sum(sales) FROM sales WHERE shop = ?"`.
            parameters: The values of its `?` or `$name` placeholders.

        Examples:
            >>> view.sql("SELECT max(units) AS most FROM sales WHERE shop = ?", ["north"])
               most
            0    20
        """

        if not isinstance(query, str) or not query.strip():
            raise InputError(f"{query!r:.80} is not a query. Give SQL text, such as 'SELECT * FROM unrate'.")
        datasets = [self._state.dataset(name) for name in sql.mentioned(query, self._state.names())]
        self._cutoff.interpreted(datasets)
        return sql.run(
            query, {dataset: self._time(dataset) for dataset in datasets}, parameters, self._budget
        )

    @overload
    def describe(self, name: None = None) -> Catalog: ...
    @overload
    def describe(self, name: str) -> Description: ...
    def describe(self, name: str | None = None) -> Description | Catalog:
        """Gives a dataset's spec, coverage, vintages and assumptions, counting only what was published.

        Args:
            name: The dataset. With none, each is described.

        Examples:
            >>> store.as_of("2024-03-31").describe("sales").last_release
            Timestamp('2024-03-05 00:00:00')
        """
        if name is None:
            return Catalog({name: self.describe(name) for name in self._state.names()})
        dataset = self._unchecked.dataset(name)
        return Description(dataset, self._time(dataset), self._budget)

    def decisions(
        self,
        dataset: str,
        times: Any,
        *,
        keys: str | Sequence[str] | Mapping[str, Any] | None = None,
        max_age: str | timedelta | None = None,
        where: Expr | None = None,
        before_archive: bool = False,
    ) -> pd.DataFrame:
        """Pairs each time with the entities known by then: today's entities at past times would be survivors.

        Args:
            dataset: The name of the dataset whose entities are listed.
            times: A list of dates or timestamps. `"releases"` makes a decision at each entity's releases.
                `"events"` makes one for each event, at the later of its time and its first release, with the
                id and the columns of that first version.
            keys: A dict keeps only the entities with those values, as in `read`. A list of names gives the
                distinct values of just those keys.
            max_age: Keeps only the entities whose newest period ended at most this long before each time.
                It is needed where entities have stopped reporting; `"forever"` keeps them all.
            where: A boolean feature, such as membership of an index. Only the rows where it is true are kept.
                With `"events"`, `ak.given("kind") == "discharge"` tests the event's own column.
            before_archive: Pairs the times before the archive begins with the entities that have a period by
                then, for `train_on="refit"`. The column `survivor` marks those rows.

        Examples:
            >>> view.decisions("payments", ["2024-03-02", "2024-03-04"])
              decided_at account
            0 2024-03-02     ann
            1 2024-03-04     ann
            2 2024-03-04     bob
        """
        is_occasion = isinstance(times, str) and times in occasions.OCCASIONS
        times = times if is_occasion else decision_times(times)
        return self._decisions(self._state.dataset(dataset), times, keys, max_age, where, before_archive)

    def _decisions(
        self,
        source: Dataset,
        times: Times | str,
        keys: Any,
        max_age: Any,
        where: Expr | None = None,
        before_archive: bool = False,
    ) -> pd.DataFrame:
        wanted = keys if isinstance(keys, Mapping) else None
        names = list(source.spec.keys) if keys is None or wanted is not None else listed(keys)
        for name in (name for name in names if name not in source.spec.keys):
            raise unknown("key", str(name), source.spec.keys, f"dataset {source.name!r}")
        age, scan = stopped.age_limit(max_age), Scan.of(source, self._budget, wanted, None, None, None)
        if age is not None and source.spec.observed_by is None:
            raise InputError(f"max_age= counts from observed_at, which {source.name!r} lacks. Leave it out.")
        is_fewer = len(names) < len(source.spec.keys)
        if isinstance(times, str):
            unused = {
                "max_age=": age,
                "before_archive=": before_archive,
                "the list of keys": is_fewer and times == "events",
            }
            if option := next(filter(unused.get, unused), None):
                raise InputError(f"{times!r} already says which entity decides when. Leave out {option}.")
            if where is not None and times == "events":
                occasions.check_condition(node_of(where, "where="), source)
            decided, found = occasions.listed(scan, times, self._time(source))
            index = np.searchsorted(decided.micros, decided.micros)
        else:
            decided, cutoff = interpret(times, [source], "times"), self._cutoff.interpreted([source])
            if max_age is None:
                stopped.refuse_stopped(scan, self._time(source), names, decided, "these decisions")
            pairs = survivors.pairs if before_archive else universe.pairs
            names += [survivors.SURVIVOR] * before_archive
            index, found = pairs(binder_for(self._state), scan, decided, age, cutoff)
            self._warn_of_early_times(source, decided, before_archive)
        frame = to_frame({name: found[name] for name in (*names, *found)}, pd.RangeIndex(len(index)))
        frame.insert(0, "decided_at", shown_times(decided.take(index), [source]))
        if decided.kind == "date":
            frame.attrs[HOLDS_DATES] = True
        if where is not None:
            keep = self._holds(where, frame)
            frame, index = frame[keep].reset_index(drop=True), index[keep]
        if is_fewer:
            distinct = frame[names].assign(decided_at=index).drop_duplicates()
            rows = distinct.sort_values(["decided_at", *names]).index
            frame = frame.loc[rows, ["decided_at", *names]].reset_index(drop=True)
        return frame

    def _holds(self, condition: Expr, decisions: pd.DataFrame) -> np.ndarray:
        name = "where= of the decisions"
        rows = self.training_set(decisions, {name: condition})
        if (kind := rows._plan.job.outputs[name].type) != "boolean":
            raise InputError(f"where={condition} gives {kind}, not true or false. Compare it first.")
        return rows.to_pandas()[name].to_numpy(bool, na_value=False)

    def _warn_of_early_times(self, source: Dataset, decided: Times, before_archive: bool) -> None:
        visible = np.minimum(source.spec.clock.visible(decided), self._time(source))
        if before_archive:
            visible = np.full_like(visible, self._time(source))
        if source.release_range and (early := int((visible < source.release_range[0]).sum())):
            cause = starts_later(source, int(visible.min()))
            warnings.warn(
                f"{early:,} of {len(decided):,} times are left out, since nothing was known then: {cause}.",
                AsknownWarning,
                stacklevel=4,
            )

    def training_set(
        self,
        decisions: Any,
        features: Mapping[str, Expr] | None = None,
        labels: Mapping[str, Expr] | None = None,
    ) -> TrainingSet:
        """Gives a row for each decision, with its features as known then and its labels as published by the
        cutoff.

        Args:
            decisions: A list of times, or a table with `decided_at`, the entity keys and any other columns.
            features: A name for each expression that looks back.
            labels: A name for each expression that looks ahead.

        Examples:
            >>> decisions = view.decisions("sales", ["2024-02-10", "2024-05-10"])
            >>> view.training_set(decisions, {"last": sales}, {"now": sales.exact(0)}).to_pandas()
              decided_at   shop  last   now now_known_at
            0 2024-02-10  north    10    20   2024-03-05
            1 2024-02-10  south     4     6   2024-03-05
            2 2024-05-10  north    18  <NA>          NaT
            3 2024-05-10  south     8  <NA>          NaT
        """
        rows = Decisions.of(decisions)
        return TrainingSet(Plan.of(self._state, self._cutoff, self._budget, rows, *roles(features, labels)))

    def scoring_set(
        self,
        entities: Any,
        features: Mapping[str, Expr],
        *,
        at: Any = None,
        max_age: str | timedelta | None = None,
        where: Expr | None = None,
    ) -> TrainingSet:
        """Gives the rows to score, made by the code that made the training rows. A model takes its `x()`.

        Args:
            entities: A dataset's name, for those known at the decision. Or give a table of keys, a list of
                values of the only key, or None where there are no keys.
            features: As for `training_set`.
            at: The time of the decision. By default it is the cutoff or, with none, the newest release read.
            max_age: As for `decisions`. It goes with a dataset's name.
            where: As for `decisions`. It goes with a dataset's name too.

        Examples:
            >>> view.scoring_set("sales", {"units": sales, "change": sales.diff(1)}).to_pandas()
              decided_at   shop  units  change
            0 2024-05-05  north     18     3.0
            1 2024-05-05  south      8    -1.0
        """
        nodes = named_nodes(features, "feature")
        datasets = {self._state.dataset(name) for node in nodes.values() for name in datasets_of(node)}
        time = read_time(at, "at") if at is not None else self._cutoff.scoring_time(datasets)
        keys: list[str] = []
        if not is_table(entities):
            now = Decisions.of(at_one_time(None, [], time, datasets))
            binder = binder_for(self._state, GivenColumns(now, self._state, nodes.values()))
            keys = list(dict(needed_keys(map(binder.term, nodes.values()))))
        if isinstance(entities, str):
            source = self._state.dataset(entities)
            shared = [key for key in source.spec.keys if key in keys]
            entities = self._decisions(source, time, shared, max_age, where).drop(columns="decided_at")
        elif max_age is not None or where is not None:
            raise InputError(
                "max_age= and where= pick among a dataset's entities. Give its name, or leave them out."
            )
        plan = self.training_set(at_one_time(entities, keys, time, datasets), features)._plan
        return TrainingSet(replace(plan, checks=replace(plan.checks, is_training=False)))

    def prepare(self, features: Mapping[str, Expr]) -> Prepared:
        """Binds features once, for a service that asks about one entity at a time.

        Args:
            features: A name for each expression, as for `scoring_set`.

        Examples:
            >>> prepared = view.prepare({"change": sales.diff(1)})
            >>> prepared.get(shop="north"), prepared.get("2024-02-20", shop="north")
            ({'change': 3.0}, {'change': None})
        """
        return Prepared(self._state, self._cutoff, self._budget, named_nodes(features, "feature"))

    def slide(
        self, fn: Callable[[View], Any], times: Any, *, executor: Executor | None = None
    ) -> pd.DataFrame:
        """Calls a function on the view as of each time, and stacks its results under `decided_at`.

        That view has only the datasets and columns that had begun by then, and no `audit`. For a time past
        this view's cutoff, it is as of the cutoff.

        Args:
            fn: Takes a view. It returns a table, a Series, a dict, one value, or None for no rows.
            times: A list of times.
            executor: Any `concurrent.futures.Executor`. By default the calls are made here, in order of time.

        Examples:
            >>> view.slide(lambda then: {"total": then.read("sales")["units"].sum()}, ["2024-02-10", "2024-03-10"])
              decided_at  total
            0 2024-02-10     14
            1 2024-03-10     41
        """
        decided = decision_times(times)
        datasets = list(map(self._unchecked.dataset, self._state.names()))
        if all(dataset.spec.clock.by_day for dataset in datasets):
            decided = decided.midnights_as_dates()
        rows, index = slide(Function.of(fn, "slide"), self._vintage, decided, self._cutoff, executor)
        rows.insert(0, "decided_at", shown_times(decided.take(index), datasets))
        return rows

    def audit(
        self,
        table: Any,
        features: Mapping[str, Expr] | None = None,
        labels: Mapping[str, Expr] | None = None,
        *,
        tolerance: float | Mapping[str, float] = 0.0,
    ) -> Audit:
        """Compares each cell of a table that you built with what was known at its `decided_at`.

        To name a leak's source, this alone searches releases after the cutoff. It gives their dates, and
        never their values.

        Args:
            table: It has `decided_at`, the entity keys, and the columns to audit.
            features: Maps a column to the expression that it is meant to hold.
            labels: The same, for the columns that hold labels.
            tolerance: How far a number may be off, as in a table that was rounded. Give one, or one for each
                column.

        Examples:
            >>> table = pd.DataFrame({"decided_at": ["2024-02-10", "2024-02-20"], "units": [11, 20]})
            >>> view.audit(table, {"units": north}).counts
                    correct  revised  unpublished  stale  unexplained  leaks
            column
            units         0        1            1      0            0      2
        """

        return audit(self, table, features, labels, tolerance)

    def revisions(
        self,
        expression: Expr | str,
        n: int = 2,
        *,
        keys: Any = None,
        start: Any = None,
        end: Any = None,
        growth: bool | None = None,
    ) -> Revisions:
        """Each period's first, nth and latest values, how far they moved, and how late they came.

        Args:
            expression: A series, or the name of a dataset or column.
            n: Which release to show between the first and the latest.
            keys: As for `read`.
            start: A time in the first period to measure.
            end: A time in the last.
            growth: Whether to measure the percent change on the period before, in place of the level. By
                default it is chosen for a column that has been rebased, and the result's `note` says so.

        Examples:
            >>> view.revisions(north, end="2024-02", growth=False).table[["observed_at", "first", "latest"]]
              observed_at  first  latest
            0  2024-01-01   10.0    11.0
            1  2024-02-01   20.0    20.0
        """

        return revisions(self, expression, n, keys, start, end, growth)

    def _vintage(self, cutoff: Cutoff, only: Sequence[str] | None = None) -> View:
        return _Vintage(VintageState(self._unchecked, cutoff, self._budget, only), cutoff, self._budget)

    def _time(self, dataset: Dataset) -> int:
        if dataset not in self._times:
            self._times[dataset] = self._cutoff.last_visible(dataset)
        return self._times[dataset]

    def _explained(self, frame: pd.DataFrame, asked: list[tuple[Dataset, Any]]) -> pd.DataFrame:
        """Warns of an archive that starts later, and of keys that left the answer empty."""
        messages = []
        for dataset, keys in asked:
            if cause := starts_later(dataset, self._time(dataset)):
                messages.append(f"Nothing was known as of {self.cutoff}: {cause}.")
            elif not len(frame) and (cause := unmatched(dataset, keys, self._time(dataset), self._budget)):
                messages.append(f"There are no rows, because {cause}.")
        for message in dict.fromkeys(messages):
            warnings.warn(message, AsknownWarning, stacklevel=3)
        return frame


class _Vintage(View):
    """The view that a user's function is given."""

    def audit(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError(
            "An audit searches later releases, so one vintage has none. Audit on the outer view."
        )
