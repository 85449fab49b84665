"""Features that are bound once, and then answered for one entity at a time."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from asknown._model.given import OfDecision
from asknown._model.nodes import Node, datasets_of, walk
from asknown._query.cutoff import Cutoff, interpret
from asknown._query.deliver.merge import collect
from asknown._query.operators import binder_for
from asknown._query.stopped_peers import require_max_age
from asknown._query.values import to_python
from asknown._storage.budget import Budget
from asknown._storage.cache import Cache
from asknown._storage.state import StoreState
from asknown._time.parse import read_time
from asknown._training.decisions import DECIDED_AT, Decisions
from asknown._training.given import GivenColumns
from asknown._training.plan import Plan
from asknown.errors import InputError


class Prepared:
    """The features of `view.prepare`. Like its view, it never sees a later ingest. Threads may share it.

    It keeps the parts of the datasets that it has read, in up to half of the store's memory limit.

    Examples:
        >>> prepared = view.prepare({"units": sales})
        >>> [prepared.get(shop=shop) for shop in ("north", "south", "unknown")]
        [{'units': 18}, {'units': 8}, {'units': None}]
    """

    def __init__(
        self, state: StoreState, cutoff: Cutoff, budget: Budget, features: Mapping[str, Node]
    ) -> None:
        self._state, self._features, self._kept = state, features, Cache(budget.limit // 2)
        self._bind = partial(Plan.of, state, cutoff, budget, features=features, labels={})
        self._datasets = {state.dataset(name) for node in features.values() for name in datasets_of(node)}
        self._time = cutoff.scoring_time(self._datasets)
        self._plans: dict[object, Plan] = {}
        self._given: list[str] = []
        parts = (part for node in features.values() for part in walk(node))
        # Unless a feature takes a column of the call, a wrong one can be refused now.
        if not any(isinstance(part, OfDecision) and part.column for part in parts):
            now = Decisions(pa.table({}), self._time)
            binder = binder_for(state, GivenColumns(now, state, features.values()))
            for node in features.values():
                binder.term(node)

    def __repr__(self) -> str:
        return f"<Prepared: features {list(self._features)}>"

    def get(self, at: Any = None, **keys: Any) -> dict[str, Any]:
        """Returns one entity's features by name, with the values that `scoring_set` gives. A null is None.

        Args:
            at: The time of the decision. By default it is the cutoff or, with none, the newest release.
            **keys: The entity's keys, and any columns that the features take with `ak.given`.

        Examples:
            >>> view.prepare({"units": sales, "change": sales.diff(1)}).get("2024-03-10", shop="north")
            {'units': 20, 'change': 9.0}
        """
        if DECIDED_AT in keys:
            raise InputError(f"{DECIDED_AT}= is no key. Give the time of the decision as at=.")
        time = self._time if at is None else interpret(read_time(at, "at"), self._datasets, "at")
        decisions = Decisions(pa.table({name: _cell(name, value) for name, value in keys.items()}), time)
        # The features' types follow from those of the time and of the given columns, so each set is bound once.
        given = GivenColumns(decisions, self._state, self._features.values())
        if (plan := self._plans.get((time.kind, *map(given, self._given)))) is None:
            plan = self._bind(decisions)
            require_max_age(plan.binder.comparisons, plan.job, None)  # Later calls may ask about any time.
            plan, self._given = replace(plan, job=replace(plan.job, resident=self._kept)), plan.given
            self._plans[time.kind, *map(given, self._given)] = plan
        plan = plan.for_decisions(decisions, given)
        plan.checks.refuse_stalled(plan.rows)
        return {name: to_python(*column) for name, column in collect(plan.job, plan.rows).items()}


def _cell(name: str, value: Any) -> pa.Array:
    try:
        cell = pa.array([value], from_pandas=True)
    except pa.ArrowException, OverflowError:
        cell = None
    if cell is None or pa.types.is_nested(cell.type):
        raise InputError(f"{name}={value!r:.80} is not one value. For many entities, use view.scoring_set().")
    return cell
