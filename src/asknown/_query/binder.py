"""Checks expressions against the datasets that they name, and builds what evaluates them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from asknown._model import nodes
from asknown._model.nodes import MAX_PERIODS, Node
from asknown._query import terms
from asknown._query.axis import Axis, Observations, Periods
from asknown._query.backward import Lag, Resample, Rolling
from asknown._query.elementwise import Elementwise, Truth
from asknown._query.events import EventWindow
from asknown._query.maturity import NthRelease, Settled
from asknown._query.readings import Selection
from asknown._query.series import Series, Stored
from asknown._query.terms import Term
from asknown._query.types import constant, require_numbers, result_type
from asknown._query.windows import ingredient
from asknown._storage.dataset import Dataset
from asknown._storage.log import unknown
from asknown._time.duration import Duration
from asknown._time.frequency import nests
from asknown.errors import InputError


class Binder:
    """Equal nodes are bound once, so that they are evaluated once."""

    def __init__(self, dataset: Callable[[str], Dataset]) -> None:
        self._dataset = dataset
        self._bound: dict[object, Any] = {}
        self.columns: dict[Dataset, set[str] | None] = {}
        """What to read of each dataset; None for every column."""
        self.named: dict[Selection, set[str]] = {}
        """The columns that the expressions name."""
        self.surveyed: set[Dataset] = set()
        """Those whose list of releases is needed."""

    def series(self, node: Node) -> Series:
        if node not in self._bound:
            self._bound[node] = self._series(node)
        return self._bound[node]

    def term(self, node: Node) -> Term:
        if node.shape == "series":
            return self._once(("latest", node), lambda: self._latest(node, None))
        if node not in self._bound:
            self._bound[node] = self._term(node)
        return self._bound[node]

    def existence(self, dataset: Dataset) -> Stored:
        """True wherever the dataset has anything."""
        self.columns[dataset] = None
        source = Selection(dataset, {})
        return Stored("boolean", _axis(source), (source,), True, None)

    def _once(self, key: object, build: Callable[[], Any]) -> Any:
        if key not in self._bound:
            self._bound[key] = build()
        return self._bound[key]

    def _series(self, node: Node) -> Series:
        if isinstance(node, nodes.Column):
            return self._stored(node)
        if isinstance(node, nodes.Binary | nodes.Unary):
            kind, operator, operands = self._operation(node, self.series)
            parts = [operand for operand in operands if isinstance(operand, Series)]
            steady = all(part.steady for part in parts)
            return Elementwise(kind, _common_axis(node, parts), _sources(parts), steady, operator, operands)

        assert isinstance(node, nodes.OfSeries)
        operand = self._periodic(node)
        like = operand.axis, operand.sources, operand.steady
        match node:
            case nodes.Shift(_, "lag", periods):
                return Lag(operand.type, *like, operand, periods)
            case nodes.Shift(inner, operator, periods):
                require_numbers(node, operand.type)
                pair = operand, self.series(nodes.Shift(inner, "lag", periods))
                return Elementwise("float", *like, "-" if operator == "diff" else operator, pair)
            case nodes.Rolling(inner, int(length), least, statistic):
                operand = self._countable(node, statistic)
                wanted = self._once(("window", operand, length), set)
                wanted.add(ingredient(statistic))
                return Rolling(
                    _statistic_type(statistic), *like, operand, length, least or length, statistic, wanted
                )
            case nodes.Resample(_, frequency, statistic):
                if not nests(operand.axis.frequency, frequency):
                    raise InputError(
                        f"{node}: periods of frequency {operand.axis.frequency} do not add up to whole periods "
                        f"of {frequency}. Resample h to D, D to weeks or M, M to Q, or any of these further; "
                        "otherwise use .rolling()."
                    )
                if statistic != "last":
                    require_numbers(node, operand.type)
                axis = Periods(frequency, replace(operand.axis.calendar, unit=frequency))
                kind = operand.type if statistic == "last" else "float"
                return Resample(kind, axis, operand.sources, operand.steady, operand, statistic)
            case nodes.NthRelease(_, n):
                if len(operand.sources) > 1:
                    raise InputError(
                        f"{node} reads several series, each with vintages of its own. "
                        "Apply .nth_release() to each, and then combine them."
                    )
                self.columns[operand.sources[0].dataset] = None
                return NthRelease(operand.type, operand.axis, operand.sources, False, operand, n)
            case nodes.Settled(_, after):
                _require_dates(node, operand)
                return Settled(operand.type, operand.axis, operand.sources, False, operand, after)
        raise AssertionError(node)

    def _term(self, node: Node) -> Term:
        match node:
            case nodes.Binary() | nodes.Unary():
                kind, operator, operands = self._operation(node, self.term)
                parts = [operand for operand in operands if isinstance(operand, Term)]
                return terms.Combined(kind, _sources(parts), operator, operands)
            case nodes.Latest(inner, max_age):
                return self._latest(inner, max_age)
            case nodes.Timing(inner, fact):
                picked = self.term(inner)
                assert isinstance(picked, terms.Picked)
                if fact != "released_at":
                    _require_dates(node, picked.series)
                stamped = picked.series.axis.calendar.stamped if fact == "observed_at" else picked.by_instant
                kind = "duration" if fact == "age" else "timestamp" if stamped else "date"
                return terms.Timing(kind, picked.sources, picked, fact)
            case nodes.Rolling(_, Duration() as length, _, statistic):
                return self._event_window(node, length, statistic)
            case nodes.Within(_, Duration() as length, statistic):
                return self._event_window(node, length, statistic)
            case nodes.AnyWithin(_, Duration() as length):
                return self._event_window(node, length, "any")

        assert isinstance(node, nodes.OfSeries)
        series = self._periodic(node)
        match node:
            case nodes.At(_, offset):
                return terms.At(series.type, series.sources, series, offset)
            case nodes.Exact(_, horizon):
                return terms.Exact(series.type, series.sources, series, horizon)
            case nodes.Within(_, int(horizon), statistic):
                series = self._countable(node, statistic)
                return terms.Within(_statistic_type(statistic), series.sources, series, horizon, statistic)
            case nodes.AnyWithin(_, int(horizon), wait, gaps):
                if wait is not None:
                    if not isinstance(series.axis, Periods):
                        raise InputError(
                            f"{node}: wait= counts from a missing period's end, and {series.axis.frequency} "
                            "data has no calendar to say when that is. Leave it out."
                        )
                    self.surveyed.update(source.dataset for source in series.sources)
                return terms.AnyWithin(
                    "boolean", series.sources, self._truth(node), horizon, "max", wait, gaps
                )
        raise AssertionError(node)

    def _stored(self, node: nodes.Column) -> Series:
        name, _, column = node.name.partition(".")
        dataset = self._dataset(name)
        manifest = dataset.manifest
        column = column or manifest.sole_column or ""
        if not column and manifest.columns and not manifest.spec.is_events:
            raise InputError(
                f"{node} could mean any of {list(manifest.columns)[:12]}. "
                f"Name one, as in ak.col('{name}.{next(iter(manifest.columns))}')."
            )
        if column and column not in manifest.columns:
            raise unknown("column", column, manifest.columns, f"dataset {name!r}")
        for key, value in node.where:
            check_key(dataset, key, value)
        source = self._once((dataset, frozenset(node.where)), lambda: Selection(dataset, dict(node.where)))
        if (needed := self.columns.setdefault(dataset, set())) is not None and column:
            needed.add(column)
        self.named.setdefault(source, set()).update([column] if column else [])
        kind = manifest.columns[column] if column else "boolean"
        return self._once(
            (source, column), lambda: Stored(kind, _axis(source), (source,), True, column or None)
        )

    def _operation(
        self, node: nodes.Binary | nodes.Unary, bind: Callable[[Node], Any]
    ) -> tuple[str, str, Any]:
        bound = [None if isinstance(operand, nodes.Constant) else bind(operand) for operand in node.operands]
        beside = next(operand.type for operand in bound if operand is not None)
        operands = tuple(
            constant(node, operand.value, beside) if isinstance(operand, nodes.Constant) else made
            for operand, made in zip(node.operands, bound, strict=True)
        )
        operator = "negate" if isinstance(node, nodes.Unary) and node.operator == "-" else node.operator
        return result_type(node, operator, operands), operator, operands

    def _periodic(self, node: nodes.OfSeries) -> Series:
        series = self.series(node.operand)
        if series.axis.frequency == "events":
            raise _not_periodic(node)
        if _reach(node) > MAX_PERIODS:
            raise InputError(
                f"{node} spans more than the limit of {MAX_PERIODS:,} periods. Shorten its windows."
            )
        return series

    def _latest(self, node: Node, max_age: Duration | None) -> Term:
        series = self.series(node)
        if series.axis.frequency == "events":
            raise _not_periodic(node)
        if max_age is not None:
            _require_dates(node, series)
        return terms.Latest(series.type, series.sources, series, max_age)

    def _countable(self, node: nodes.OfSeries, statistic: str) -> Series:
        """The operand as numbers. Anything can be counted, by way of a comparison with itself."""
        series = self.series(node.operand)
        if statistic == "count" and series.type in ("text", "date", "timestamp"):
            return self.series(nodes.Binary("==", node.operand, node.operand))
        require_numbers(node, series.type)
        return series

    def _truth(self, node: nodes.OfSeries) -> Series:
        series = self.series(node.operand)
        require_numbers(node, series.type)
        return Truth("boolean", series.axis, series.sources, series.steady, series, str(node.operand))

    def _event_window(self, node: nodes.OfSeries, length: Duration, statistic: str) -> Term:
        series = self._truth(node) if statistic == "any" else self._countable(node, statistic)
        if series.axis.frequency != "events":
            raise InputError(
                f"{node}: a window of {length.text!r} is for events, and this is {series.axis.frequency} data. "
                "Give the number of periods."
            )
        if isinstance(node, nodes.AnyWithin) and (node.wait or node.gaps):
            raise InputError(
                f"{node}: an event log has no gaps, and waits by its reported_within. Leave these out."
            )
        looks_ahead = node.shape == "label"
        if looks_ahead:
            self.surveyed.add(series.sources[0].dataset)
        kind = "boolean" if statistic == "any" else _statistic_type(statistic)
        return EventWindow(kind, series.sources, series, length, statistic, looks_ahead)


def check_key(dataset: Dataset, key: str, value: object) -> None:
    if key not in dataset.spec.keys:
        raise unknown("key", key, dataset.spec.keys, f"dataset {dataset.name!r}")
    kind = dataset.manifest.key_types[key]
    if isinstance(value, str) != (kind == "text"):
        raise InputError(
            f"Key {key!r} of {dataset.name!r} is {kind}, so {value!r} would never match. Give it as {kind}."
        )


def _axis(source: Selection) -> Axis:
    spec = source.dataset.spec
    if spec.is_calendar:
        return Periods(spec.frequency, spec.calendar)
    return Observations(spec.frequency, spec.calendar, (source,))


def _common_axis(node: Node, parts: list[Series]) -> Axis:
    # In an order of their own, so that a + b has the same calendar as b + a.
    first, last = sorted((parts[0].axis, parts[-1].axis), key=lambda axis: axis.calendar.zone or "")
    if first == last:
        return first
    if (first.frequency, first.calendar.grid) != (last.frequency, last.calendar.grid):
        raise InputError(
            f"{node} combines periods that do not line up ({first.frequency} and {last.frequency}). "
            "Use .latest() on each side, or .resample() the higher frequency."
        )
    if first.frequency in ("records", "events"):
        step = ".latest()" if first.frequency == "records" else "a window"
        raise InputError(
            f"{node} combines {first.frequency} of different sources. Apply {step} to each first."
        )
    return first if isinstance(first, Periods) else replace(first, sources=_sources(parts))


def _sources(parts: Iterable[Series | Term]) -> tuple[Selection, ...]:
    return tuple(dict.fromkeys(source for part in parts for source in part.sources))


def _statistic_type(statistic: str) -> str:
    return "integer" if statistic == "count" else "float"


def _reach(node: Node) -> int:
    """How many periods one value's windows span, one inside another."""
    own = getattr(node, "length", None) or getattr(node, "horizon", None)
    is_window = isinstance(node, nodes.Rolling | nodes.Within | nodes.AnyWithin) and isinstance(own, int)
    return (own if is_window else 0) + max(map(_reach, node.operands), default=0)  # type: ignore[operator]


def _require_dates(node: Node, series: Series) -> None:
    for source in series.sources:
        if source.dataset.spec.observed_by is None:
            raise InputError(
                f"{node} needs observed_at, and {source.dataset.name!r} was created without it. "
                "Use .released_at(), or load the records with their dates."
            )


def _not_periodic(node: Node) -> InputError:
    return InputError(
        f"{node} reads an event log, which has no periods. Use a window of time: .rolling('30d').sum() "
        "as a feature, or .any_within('90d') as a label."
    )
