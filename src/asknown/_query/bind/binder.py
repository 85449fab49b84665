"""Checks expressions against the datasets that they name, and builds what evaluates them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from asknown._model import nodes
from asknown._model.nodes import MAX_PERIODS, Call, Node
from asknown._query.bind.elementwise import operation, series_of
from asknown._query.bind.types import require_numbers
from asknown._query.evaluate.events import EventWindow
from asknown._query.evaluate.series import Series, Stored
from asknown._query.evaluate.statistics import STATISTICS
from asknown._query.evaluate.terms import Combined, Picked, Term
from asknown._query.fetch.axis import Axis, Observations, Periods
from asknown._query.fetch.readings import Selection, sources_of
from asknown._query.fetch.scan import check_key
from asknown._query.fetch.stored import StoredColumn
from asknown._query.fetch.survey import Surveys
from asknown._storage.dataset import Dataset
from asknown._storage.log import unknown
from asknown._time.duration import Duration
from asknown.errors import InputError

_WINDOWS = ("rolling", "within", "any_within")


class Binder:
    """Turns nodes into series and terms. Equal nodes are bound once, so that they are evaluated once."""

    def __init__(
        self, dataset: Callable[[str], Dataset], operator: Callable[[str], Callable[..., Any]]
    ) -> None:
        """The two functions find a dataset, and the function that binds an operator, by name."""
        self._dataset, self._operator = dataset, operator
        self._bound: dict[object, Any] = {}
        self.columns: dict[Dataset, set[str] | None] = {}
        """What to read of each dataset; None for every column."""
        self.named: dict[Selection, set[str]] = {}
        """The columns that the expressions name."""
        self.surveys = Surveys()

    def series(self, node: Node) -> Series:
        return self.once(node, lambda: self._bind(node))

    def term(self, node: Node) -> Term:
        """A series stands for its latest value."""
        if node.shape == "series":
            term = self.once(("latest", node), lambda: self._operator("latest")(self, node, None))
        else:
            term = self.once(node, lambda: self._bind(node))
        term.text = term.text or node.within(nodes.ATOM)
        return term

    def source(self, node: nodes.Column) -> Selection:
        """The dataset that a column names, with the keys that it fixes."""
        return self.selection(self._dataset(node.name.partition(".")[0]), node.where)

    def selection(self, dataset: Dataset, fixed: tuple[tuple[str, Any], ...]) -> Selection:
        for key, value in fixed:
            check_key(dataset, key, value)
        return self.once((dataset, frozenset(fixed)), lambda: Selection(dataset, dict(fixed)))

    def column(self, source: Selection, name: str | None) -> Stored:
        """A column of the source, which the query then reads. With no name, it is true for each row."""
        if (needed := self.columns.setdefault(source.dataset, set())) is not None and name:
            needed.add(name)
        self.named.setdefault(source, set()).update([name] if name else [])
        kind = source.dataset.manifest.columns[name] if name else "boolean"
        return self.once(
            (source, name), lambda: Stored(kind, _axis(source), (source,), StoredColumn(source, name))
        )

    def existence(self, dataset: Dataset) -> Stored:
        """True wherever the dataset has anything."""
        self.columns[dataset] = None
        source = Selection(dataset, {})
        return Stored("boolean", _axis(source), (source,), StoredColumn(source, None))

    def once(self, key: object, build: Callable[[], Any]) -> Any:
        if key not in self._bound:
            self._bound[key] = build()
        return self._bound[key]

    def periodic(self, node: Call) -> Series:
        """The operand, which must have periods."""
        series = self.series(node.operand)
        require_periods(node, series)
        if _reach(node) > MAX_PERIODS:
            raise InputError(
                f"{node} spans more than the limit of {MAX_PERIODS:,} periods. Shorten its windows."
            )
        return series

    def statistic_type(self, node: Call, statistic: str) -> str:
        """The type of a statistic of the operand, which must suit it."""
        definition, kind = STATISTICS[statistic], self.series(node.operand).type
        if definition.needs_numbers:
            require_numbers(node, kind)
        return definition.type or kind

    def event_window(self, node: Call, series: Series, length: Duration, statistic: str) -> EventWindow:
        """A statistic of the events in a length of time before the decision or, for a label, after it."""
        if series.axis.frequency != "events":
            raise InputError(
                f"{node}: a window of {length.text!r} is for events, and this is {series.axis.frequency} data. "
                "Give the number of periods."
            )
        if looks_ahead := node.shape == "label":
            self.surveys.need_releases(series.sources[0].dataset)
        kind = self.statistic_type(node, statistic)
        return EventWindow(kind, series.sources, series, length, statistic, looks_ahead)

    def picked(self, node: Call) -> Picked:
        picked = self.term(node.operand)
        if not isinstance(picked, Picked):
            raise InputError(f"{node}: {node.operand} picks no period. Leave out {node.suffix()}.")
        return picked

    def _bind(self, node: Node) -> Series | Term:
        if isinstance(node, Call):
            return self._operator(node.operator)(self, node, *node.arguments, **node.options)
        if isinstance(node, nodes.Column):
            return self._stored(node)
        assert isinstance(node, nodes.Elementwise)
        if node.shape == "series":
            return series_of(node, operation(node, self.series), self.surveys)
        kind, operator, operands, arguments = operation(node, self.term)
        parts = [operand for operand in operands if isinstance(operand, Term)]
        return Combined(kind, sources_of(parts), operator, operands, arguments)

    def _stored(self, node: nodes.Column) -> Series:
        name, _, column = node.name.partition(".")
        source = self.source(node)
        manifest = source.dataset.manifest
        column = column or manifest.sole_column or ""
        if not column and manifest.columns and not manifest.spec.is_events:
            raise InputError(
                f"{node} could mean any of {list(manifest.columns)[:12]}. "
                f"Name one, as in ak.col('{name}.{next(iter(manifest.columns))}')."
            )
        if column and column not in manifest.columns:
            raise unknown("column", column, manifest.columns, f"dataset {name!r}")
        return self.column(source, column or None)


def _axis(source: Selection) -> Axis:
    spec = source.dataset.spec
    if spec.is_calendar:
        return Periods(spec.frequency, spec.calendar)
    return Observations(spec.frequency, spec.calendar, (source,))


def _reach(node: Node) -> int:
    """How many periods one value's windows span, one inside another."""
    own = node.arguments[0] if isinstance(node, Call) and node.operator in _WINDOWS else None
    return (own if isinstance(own, int) else 0) + max(map(_reach, node.operands), default=0)


def require_dates(node: Node, series: Series) -> None:
    for source in series.sources:
        if source.dataset.spec.observed_by is None:
            raise InputError(
                f"{node} needs observed_at, and {source.dataset.name!r} was created without it. "
                "Use .released_at(), or load the records with their dates."
            )


def require_periods(node: Node, series: Series) -> None:
    if series.axis.frequency == "events":
        raise InputError(
            f"{node} reads an event log, which has no periods. Use a window of time: .rolling('30d').sum() "
            "as a feature, or .any_within('90d') as a label."
        )
