"""Checks expressions against the datasets that they name, and builds what evaluates them."""

from collections.abc import Callable
from typing import Any

from asknown._model import nodes
from asknown._model.nodes import MAX_PERIODS, Call, Node
from asknown._query.bind.elementwise import Operation, operation, series_of
from asknown._query.bind.types import require_numbers
from asknown._query.evaluate.events import EventWindow, Span
from asknown._query.evaluate.series import Series, Stored
from asknown._query.evaluate.statistics import Statistic
from asknown._query.evaluate.terms import Combined, Picked, Term
from asknown._query.fetch.axis import Axis, Observations, Periods
from asknown._query.fetch.readings import Selection, sources_of
from asknown._query.fetch.scan import check_key
from asknown._query.fetch.stored import StoredColumn
from asknown._query.fetch.survey import Surveys
from asknown._storage.dataset import Dataset
from asknown._storage.log import unknown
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
        if (node := self.placed(node)).shape != "series":
            raise InputError(
                f"{node} is one value for each decision, and no series. Use it in training_set()."
            )
        return self.once(node, lambda: self._bind(node))

    def placed(self, node: Node) -> Node:
        """The node with its true shape. A window over events ends at the decision, which only the data can tell."""

        def compute() -> Node:
            operands = {operand: self.placed(operand) for operand in node.operands}
            found = node
            if any(new.shape != old.shape for old, new in operands.items()):
                found = node.with_operands(operands)
            if isinstance(found, nodes.Trailing) and self._reads_events(found.operand):
                return found.at_decision()
            return found

        return self.once(("placed", node), compute) if node.has_trailing_window else node

    def _reads_events(self, node: Node) -> bool:
        """Whether a series has a value for each event."""
        if isinstance(node, nodes.Column) and self._dataset(node.name.partition(".")[0]).spec.is_events:
            return True
        return any(self._reads_events(operand) for operand in node.operands if operand.shape == "series")

    def term(self, node: Node) -> Term:
        """A series stands for its latest value."""
        node = self.placed(node)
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
        series = self.operand(node)
        require_periods(node, series)
        if _reach(node) > MAX_PERIODS:
            raise InputError(
                f"{node} spans more than the limit of {MAX_PERIODS:,} periods. Shorten its windows."
            )
        return series

    def statistic(self, node: Call, name: str = "") -> tuple[Statistic, str]:
        """The node's statistic, or else the one named, and its type. The operands must suit it."""
        arguments = (
            self.series(each) if isinstance(each, Node) else each for each in node.statistic_arguments
        )
        statistic = Statistic(node.statistic or name, tuple(arguments))
        for operand in node.operands if statistic.definition.needs_numbers else ():
            require_numbers(node, self.series(operand).type)
        return statistic, statistic.definition.type or self.series(node.operand).type

    def operand(self, node: Call) -> Series:
        """The series that the node reads. For a statistic of two, that is the first wherever both have a value."""
        operands = tuple(map(self.series, node.operands))
        if len(operands) == 1:
            return operands[0]
        pair = Operation(operands[0].type, "paired", operands, ())
        return self.once(("paired", *operands), lambda: series_of(node, pair, self.surveys))

    def event_window(
        self, node: Call, series: Series, span: Span, name: str = "", least: int = 0
    ) -> EventWindow:
        """The node's statistic, or else the one named, of the events in a span."""
        if span.holds_nothing(series.axis.calendar):
            raise always_empty(node)
        if span.looks_ahead:
            self.surveys.need_releases(series.sources[0].dataset)
        statistic, kind = self.statistic(node, name)
        return EventWindow(kind, series.sources, series, span, statistic, least)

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


def always_empty(node: Call) -> InputError:
    """The refusal of a window that has no time between its ends at which the data could lie."""
    return InputError(
        f"{node} is always empty, since none of the data's times can lie between its ends. Make the window "
        "longer, or include its ends with closed='both'."
    )
