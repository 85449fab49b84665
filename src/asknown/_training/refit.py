"""Training rows whose features are read from the refit's vintage, so that history before the archive counts."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from asknown._model import nodes
from asknown._model.nodes import Node
from asknown._model.rewriting import newest_version, with_operands
from asknown._query.deliver.merge import collect
from asknown._query.replay import Replay, has_periods
from asknown._query.values import Columns, Typed
from asknown._storage.cache import Cache
from asknown._storage.dataset import Dataset
from asknown._storage.state import StoreState
from asknown._time.times import Array, Times
from asknown._training.eligibility import Published, is_awaited, without_public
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


@dataclass(frozen=True, eq=False)
class Refit:
    """One vintage to train on: that of the earliest of `limits` and the plan's cutoff."""

    plan: Plan
    limits: Sequence[Times]
    published: Published = None
    executor: Executor | None = None

    @classmethod
    def in_view(cls, plan: Plan, published: Published, executor: Executor | None) -> Refit:
        """The view's own vintage."""
        return cls(plan, [plan.job.cutoff.scoring_time(plan.datasets)], published, executor)

    def features(self, rows: Array) -> Columns:
        """The features of these rows."""
        with self._replayed(self._features(), {}, self.plan.job.hindsight) as plan:
            return collect(plan.job, plan.rows.take(rows), self.executor)

    def restates(self, labels: Iterable[str]) -> bool:
        """Whether one of these labels picks a period at the decision, as the base of a growth rate does."""
        parts = (part for label in labels for part in nodes.walk(self.plan.labels[label]))
        return any(isinstance(part, nodes.Restated) for part in parts)

    def labels(self, label: str, rows: Array, others: Iterable[str] = ()) -> Columns:
        """The labels as they stood. `restated` picks its period as the features do, so it works before the archive."""
        marked = {name: _marked(self.plan.labels[name], True) for name in (*others, label)}
        with self._replayed({}, marked) as plan:
            plan = without_public(plan, label, self.published or "keep")
            cutoffs = tuple(limit.take(np.zeros(len(rows), np.intp)) for limit in self.limits)
            return collect(plan.job, replace(plan.rows.take(rows), cutoffs=cutoffs), self.executor)

    def unseen(self, label: str, rows: Array) -> Array:
        """Which of these rows to train on, given that the cut may leave a nowcast's outcome among the features."""
        targets = [part for part in nodes.walk(self.plan.labels[label]) if isinstance(part, nodes.Label)]
        read = _replayed_columns(self.plan.state, self._features().values())
        if (
            self.published == "keep"
            or not all(isinstance(part.arguments[0], int) and part.arguments[0] <= 0 for part in targets)
            or read.keys().isdisjoint(_replayed_columns(self.plan.state, targets))
        ):
            return np.ones(len(rows), bool)
        with self._replayed({}, {str(part): newest_version(part) for part in targets}) as plan:
            awaited = is_awaited(replace(plan, rows=plan.rows.take(rows)))
        if self.published is None and not awaited.all():
            raise InputError(
                f"With train_on='refit', {(~awaited).sum():,} of {len(rows):,} training rows would see the period "
                f"that label {label!r} is about, so a model could read it off. They see as far as was out on "
                f"{self.limits[0].text()}. Refit at the same point of a period as the decisions, or add "
                "published='drop' to leave those rows out, or published='keep' to keep them."
            )
        return awaited

    def _features(self) -> dict[str, Node]:
        return {name: _marked(node, False) for name, node in self.plan.features.items()}

    @contextmanager
    def _replayed(
        self, features: Mapping[str, Node], labels: Mapping[str, Node], hindsight: bool = False
    ) -> Iterator[Plan]:
        """A plan for the same decisions, which reads the replay of each column that is not marked."""
        plan, job = self.plan, self.plan.job
        with ExitStack() as files:
            replays = {}
            for dataset, columns in _replayed_columns(
                plan.state, [*features.values(), *labels.values()]
            ).items():
                seen = [job.cutoff.limit(dataset), *self.limits]
                time = min(int(dataset.spec.clock.visible(limit)[0]) for limit in seen)
                values_at = job.cutoff.last_visible(dataset) if hindsight else time
                replay = Replay(dataset, columns, values_at, time, job.budget)
                replays[dataset.name.lower()] = files.enter_context(replay.written())
            state = _Replayed(plan.state, replays)
            yield Plan.of(state, job.cutoff, job.budget, plan.decisions, features, labels)


class Refitter:
    """Makes each fold's refit, and keeps as many features as fit for the other labels of the same backtest."""

    def __init__(self, plan: Plan, published: Published) -> None:
        self.at = partial(Refit, plan, published=published)
        self._kept = Cache(plan.job.budget.held_bytes)

    def features(self, refit: Refit, earlier: Array, train: Array) -> Columns:
        """The features of `train`. They are read for all the `earlier` rows, which the labels have in common."""
        found = self._kept.get(
            (hashlib.sha256(earlier.data).digest(), *(limit.micros.item() for limit in refit.limits)),
            lambda: refit.features(earlier),
            lambda columns: sum(values.nbytes for values, _ in columns.values()),
        )
        place = np.searchsorted(earlier, train)
        return {name: Typed(values.take(place), kind) for name, (values, kind) in found.items()}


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


def _marked(node: Node, is_stored: bool, is_picked: bool = False) -> Node:
    """The node, with a mark on each column that is read as it is stored.

    Those are the columns under `nth_release` and `at_age` and, in a label, all that are not under `restated`.
    """
    is_picked |= isinstance(node, nodes.PicksVintage)
    is_stored = is_picked or (is_stored and not isinstance(node, nodes.Restated))
    node = with_operands(node, partial(_marked, is_stored=is_stored, is_picked=is_picked))
    return (
        replace(node, name=_AS_STORED + node.name) if is_stored and isinstance(node, nodes.Column) else node
    )


class _Replayed(StoreState):
    """Gives a dataset's replay for its name, and the stored dataset for its marked name."""

    def __init__(self, state: StoreState, replays: Mapping[str, Dataset]) -> None:
        super().__init__(state.log, state.heads)
        self._state, self._replays = state, replays

    def dataset(self, name: str) -> Dataset:
        return self._replays.get(name.lower()) or self._state.dataset(name.removeprefix(_AS_STORED))
