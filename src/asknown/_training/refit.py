"""Training rows whose features are read from the refit's vintage, so that history before the archive counts."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np

from asknown._model import nodes
from asknown._model.nodes import Node
from asknown._query.deliver.merge import collect
from asknown._query.replay import Replay, has_periods
from asknown._query.values import Columns, Typed
from asknown._storage.cache import Cache
from asknown._storage.dataset import Dataset
from asknown._storage.state import StoreState
from asknown._time.times import Array, Times
from asknown._training.plan import Plan
from asknown.errors import InputError

TrainOn = Literal["decision", "refit"]

# No dataset's name begins with this.
_AS_STORED = "="


def is_refit(train_on: TrainOn) -> bool:
    """Checks the option."""
    if train_on not in ("decision", "refit"):
        raise InputError(f"train_on={train_on!r:.80} is unknown. Use 'decision' or 'refit'.")
    return train_on == "refit"


def features_at(
    plan: Plan, rows: Array, limits: Iterable[Times], executor: Executor | None = None
) -> Columns:
    """The features of these rows, from the vintage of the earliest of these times and the plan's cutoff."""
    job, limits = plan.job, list(limits)
    features = {name: _with_picks_as_stored(node) for name, node in plan.features.items()}
    with ExitStack() as files:
        replays = {}
        for dataset, columns in _replayed_columns(plan.state, features.values()).items():
            seen = [job.cutoff.limit(dataset), *limits]
            time = min(int(dataset.spec.clock.visible(limit)[0]) for limit in seen)
            values_at = job.cutoff.last_visible(dataset) if job.hindsight else time
            replay = Replay(dataset, columns, values_at, time, job.budget)
            replays[dataset.name.lower()] = files.enter_context(replay.written())
        state = _Replayed(plan.state, replays)
        again = Plan.of(state, job.cutoff, job.budget, plan.decisions, features, {})
        return collect(again.job, again.rows.take(rows), executor)


class Refitter:
    """Reads each fold's features, and keeps as many as fit for the other labels of the same backtest."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._kept = plan, Cache(plan.job.budget.held_bytes)

    def features(self, earlier: Array, limits: Sequence[Times], train: Array) -> Columns:
        """The features of `train`. They are read for all the `earlier` rows, which the labels have in common."""
        found = self._kept.get(
            (hashlib.sha256(earlier.data).digest(), *(limit.micros.item() for limit in limits)),
            lambda: features_at(self._plan, earlier, limits),
            lambda columns: sum(values.nbytes for values, _ in columns.values()),
        )
        place = np.searchsorted(earlier, train)
        return {name: Typed(values.take(place), kind) for name, (values, kind) in found.items()}


def in_view(plan: Plan, executor: Executor | None) -> Columns:
    """The features of every row, from the view's own vintage."""
    return features_at(
        plan, np.arange(plan.rows.length), [plan.job.cutoff.scoring_time(plan.datasets)], executor
    )


def _replayed_columns(state: StoreState, features: Iterable[Node]) -> dict[Dataset, list[str]]:
    named: dict[Dataset, set[str | None]] = {}
    for part in (part for node in features for part in nodes.walk(node) if isinstance(part, nodes.Column)):
        name, _, column = part.name.partition(".")
        if not name.startswith(_AS_STORED) and has_periods(dataset := state.dataset(name)):
            named.setdefault(dataset, set()).add(column or dataset.manifest.sole_column)
    # On irregular data any column makes an observation, and lags count observations.
    return {
        dataset: [name for name in dataset.manifest.columns if name in own or not dataset.spec.is_calendar]
        for dataset, own in named.items()
    }


def _with_picks_as_stored(part: Any, is_picked: bool = False) -> Any:
    """The node, with the columns under `nth_release` and `at_age` marked to be read as at the decision."""
    if isinstance(part, tuple):
        return tuple(_with_picks_as_stored(each, is_picked) for each in part)
    if isinstance(part, dict):
        return {name: _with_picks_as_stored(each, is_picked) for name, each in part.items()}
    if not isinstance(part, Node) or not (
        is_picked or any(isinstance(n, nodes.PicksVintage) for n in nodes.walk(part))
    ):
        return part
    is_picked |= isinstance(part, nodes.PicksVintage)
    changed = {
        field.name: _with_picks_as_stored(getattr(part, field.name), is_picked) for field in fields(part)
    }
    if is_picked and isinstance(part, nodes.Column):
        changed["name"] = _AS_STORED + part.name
    return replace(part, **changed)


class _Replayed(StoreState):
    """Gives a dataset's replay for its name, and the stored dataset for its marked name."""

    def __init__(self, state: StoreState, replays: Mapping[str, Dataset]) -> None:
        super().__init__(state.log, state.heads)
        self._state, self._replays = state, replays

    def dataset(self, name: str) -> Dataset:
        return self._replays.get(name.lower()) or self._state.dataset(name.removeprefix(_AS_STORED))
