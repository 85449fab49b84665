"""Binds what needs a stage: the decisions' own columns, keys taken from terms, and logs with other columns."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from asknown._model import nodes
from asknown._model.entities import Across, Rekeyed
from asknown._model.given import OfDecision
from asknown._model.nodes import Call, Node
from asknown._query.bind.binder import Binder
from asknown._query.cutoff import EVERYTHING
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.terms import Supplied, Term
from asknown._query.fetch.axis import Axis
from asknown._query.fetch.readings import Selection
from asknown._query.plan.job import Job
from asknown._query.stages.columns import map_keys
from asknown._query.stages.logs import Log, Lookup
from asknown._query.stages.panels import InPeriod
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.log import unknown
from asknown.errors import InputError


class Comparison(NamedTuple):
    """A use of `across`, kept so that it can be checked against the entities that have stopped."""

    node: Across
    sources: tuple[Selection, ...]
    label: Call | None
    """The label that reads it, if it is a series."""


class StagingBinder(Binder):
    """Some expressions change what the names inside them mean. Each is bound in a *scope*: a copy of this
    binder that shares its list of what to read."""

    def __init__(
        self,
        dataset: Callable[[str], Dataset],
        operator: Callable[[str], Callable[..., Any]],
        given: Callable[[str], str] | None = None,
    ) -> None:
        """`given` finds the type of a column of the decisions."""
        super().__init__(dataset, operator)
        self.given, self.comparisons = given, list[Comparison]()
        self.peer_keys: dict[str, Selection] | None = None
        """Inside `across`, a source that has each key."""
        self.label: Call | None = None
        """The label whose series is being bound, if that holds `across`."""
        self._axis: Axis | None = None
        self._lookups: tuple[Rekeyed, ...] = ()
        self._outer: StagingBinder | None = None
        self._shared: dict[object, Any] = {}

    def term(self, node: Node) -> Term:
        node = self.placed(node)
        reads_series = node.shape == "series" or (isinstance(node, Call) and node.operand.shape == "series")
        if not reads_series or self._outer is not None:
            return super().term(node)
        parts = list(self._staged_parts(node))
        if lookups := tuple(dict.fromkeys(part for part in parts if isinstance(part, Rekeyed))):
            return self.once(lookups, lambda: self._scope(_lookups=lookups, _outer=self)).term(node)
        if parts and isinstance(node, nodes.Label):
            return self.once(("label", node), lambda: self._scope(label=node, _outer=self)).term(node)
        if (
            self._axis
            and node.shape == "series"
            and _lines_up((series := self.series(node)).axis, self._axis)
        ):
            return self.once(
                ("in period", node), lambda: InPeriod(series.type, series.sources, series, False)
            )
        return super().term(node)

    def among_peers(self, node: Across) -> StagingBinder:
        """The scope of the operand of `across`, where a term is read for every entity."""
        scope = self if self.peer_keys is not None else self.once("peers", lambda: self._scope(peer_keys={}))
        assert scope.peer_keys is not None
        for column in (part for part in nodes.walk(node) if isinstance(part, nodes.Column)):
            log = Selection(self._keyed(column), {})
            scope.peer_keys.update(dict.fromkeys(log.free_keys, log))
        return scope

    def apart(self) -> StagingBinder:
        """A binder for a staged dataset's own job, which is the same whatever else the query reads."""
        binder = StagingBinder(self._dataset, self._operator)
        binder.comparisons, binder.label, binder.peer_keys = self.comparisons, self.label, {}
        return binder

    def in_periods(self, axis: Axis) -> StagingBinder:
        """The scope in which a series with these periods is read in each row's own period."""
        return self._scope(_axis=axis, label=None)

    def job_of(self, apart: StagingBinder) -> Job:
        """A job with no outputs yet, over every release of what that binder reads. This one now reads it too."""
        for dataset in (dataset for dataset in apart.columns if dataset in dataset.origins):
            self.columns.setdefault(dataset, set())
        budget = Budget.with_cache(next(iter(apart.columns)).cache.limit)
        return Job({}, apart.columns, EVERYTHING, budget, tuple(apart.surveys.preparations))

    def is_lookup(self, node: Node) -> bool:
        """Whether the node is a column of another dataset that is looked up for each event of a log."""
        return isinstance(node, Rekeyed) and self._event_column(node) not in (None, node)

    def source(self, node: nodes.Column) -> Selection:
        dataset, mapped = self._keyed(node), node.mapped if isinstance(node, Rekeyed) else {}
        fixed = self.selection(dataset, tuple((key, value) for key, value in node.where if key not in mapped))
        if not mapped:
            return fixed
        keys = {key: self._key(node, dataset, key, term) for key, term in mapped.items()}
        return self.once((fixed, frozenset(mapped.items())), lambda: replace(fixed, mapped=keys))

    def _bind(self, node: Node) -> Series | Term:
        if isinstance(node, OfDecision):
            return self._operator(node.operator)(self, node)
        if (event := self._event_column(node)) is not None and event is not node:
            if node not in self._lookups:
                raise InputError(
                    f"{node} has a value for each event. Use a window of time, such as .rolling('30d')."
                )
            return self.column(self.source(event), str(node))
        return super()._bind(node)

    def _scope(self, **changes: Any) -> StagingBinder:
        scope = copy.copy(self)
        vars(scope).update(changes, _bound={})
        return scope

    def _staged_parts(self, node: Node) -> Iterator[Across | Rekeyed]:
        """Each `across` in a series, and each lookup for an event, after those that give it its keys."""
        is_lookup = self.is_lookup(node)
        if is_lookup or not isinstance(node, Across | Rekeyed):
            for operand in node.operands:
                yield from self._staged_parts(operand)
        if isinstance(node, Across | Rekeyed) and (is_lookup or isinstance(node, Across)):
            yield node

    def _event_column(self, node: Node) -> nodes.Column | None:
        """If the node is a column with a value for each event, a column of the log that has those events."""
        if not isinstance(node, nodes.Column):
            return None
        if self._stored_dataset(node).spec.is_events:
            return node
        return next(filter(None, map(self._event_column, node.operands)), None)

    def _stored_dataset(self, node: nodes.Column) -> Dataset:
        return self._dataset(node.name.partition(".")[0])

    def _keyed(self, node: nodes.Column) -> Dataset:
        """The column's dataset, with this scope's lookups and the column's own keys."""
        dataset, keyed_by = self._stored_dataset(node), getattr(node, "keyed_by", ())
        if keyed_by and not dataset.spec.is_events:
            raise InputError(
                f"{node}: keyed_by is for event logs, and {dataset.name!r} is not one. To group its entities "
                "by a column, use .across(..., by=...)."
            )
        lookups = [
            each
            for each in self._lookups
            if self._stored_dataset(self._event_column(each) or each) is dataset
        ]
        if not lookups and keyed_by in ((), dataset.spec.keys):
            return dataset
        if (key := (dataset, *lookups, keyed_by)) not in self._shared:
            log = Log(dataset, (), keyed_by)
            for lookup in lookups:
                log = replace(log, lookups=(*log.lookups, self._lookup(lookup, log)))
            for name in keyed_by:
                if _column_type(log, name) not in ("text", "integer"):
                    raise InputError(
                        f"{node}: a key is text or a whole number, and {name!r} is {log.types[name]}."
                    )
            self.columns.setdefault(dataset, set())
            self._shared[key] = log.dataset(self.columns)
        return self._shared[key]

    def _lookup(self, node: Rekeyed, log: Log) -> Lookup:
        """A key that the node leaves free is the log's own key of that name."""
        apart, event = self.apart(), self._event_column(node)
        column = nodes.Column(node.name, tuple(pair for pair in node.where if pair[0] not in node.mapped))
        value, released = apart.term(column), apart.term(nodes.Timing(column, "released_at"))
        dataset, keys = self._keyed(node), {key: key for key in value.sources[0].free_keys}
        for key, term in node.mapped.items():
            _key_type(dataset, key)
            if _events_of(self._event_column(term)) != _events_of(event):
                raise InputError(
                    f"{node} takes one key from each event, so take {key!r} from the same log too."
                )
            assert isinstance(term, nodes.Column)
            is_lookup = self._event_column(term) is not term
            keys[key] = (
                str(term) if is_lookup else term.name.partition(".")[2] or log.log.manifest.sole_column or ""
            )
        for key, name in keys.items():
            if key not in node.mapped and key not in log.log.spec.keys:
                raise InputError(
                    f"{node} leaves the key {key!r} of {dataset.name!r} open, and {log.log.name!r} has no such key. "
                    f"Add it, as in .where({key}=ak.col('{log.log.name}.{key}'))."
                )
            _check_key(node, dataset, key, _column_type(log, name))
        return Lookup(str(node), keys, value, released, self.job_of(apart))

    def _key(self, node: Node, dataset: Dataset, key: str, mapped: Node) -> Supplied:
        outer = self._outer or self
        if mapped.shape == "series" and any(map(self._event_column, nodes.walk(mapped))):
            raise InputError(
                f"{node}: a key for each event comes from a plain column of a log, and looks into a dataset that "
                f"is no log. For the newest event's value at the decision, write {mapped.within(7)}.latest()."
            )
        term = outer.term(mapped)
        # pandas holds whole numbers as floats once one of them is missing.
        is_given_number = isinstance(mapped, OfDecision) and term.type == "float"
        kind = _check_key(node, dataset, key, "integer" if is_given_number else term.type)
        name = f"{key}={mapped}"
        return outer.once((name, kind), lambda: Supplied(kind, (), name, map_keys, (term,)))


def _lines_up(axis: Axis, other: Axis) -> bool:
    return (axis.frequency, axis.calendar.grid) == (other.frequency, other.calendar.grid)


def _events_of(column: nodes.Column | None) -> object:
    """What tells one source of events from another."""
    return column and (
        column.name.partition(".")[0].lower(),
        frozenset(column.where),
        getattr(column, "keyed_by", ()),
    )


def _column_type(log: Log, name: str) -> str:
    if name not in log.types:
        raise unknown("column", name, log.types, f"dataset {log.log.name!r}")
    return log.types[name]


def _key_type(dataset: Dataset, key: str) -> str:
    if key not in dataset.spec.keys:
        raise unknown("key", key, dataset.spec.keys, f"dataset {dataset.name!r}")
    return dataset.manifest.key_types[key]


def _check_key(node: Node, dataset: Dataset, key: str, kind: str) -> str:
    """Gives the key's type, which must suit a term of this one. A stored key spells a date or a boolean as text."""
    wanted = _key_type(dataset, key)
    if wanted != ("text" if kind in ("date", "boolean") else kind):
        raise InputError(
            f"{node}: key {key!r} of {dataset.name!r} is {wanted}, so a term that is {kind} would never match. "
            f"Give a term that is {wanted}."
        )
    return wanted
