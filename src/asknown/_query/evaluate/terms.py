"""Terms: one value for each decision. Features are read at the decision, labels at the cutoff."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from asknown._memo import Memo
from asknown._query.evaluate.elementwise import Constant
from asknown._query.evaluate.filtered import passes
from asknown._query.evaluate.operations import apply
from asknown._query.evaluate.questions import Changed, Kept
from asknown._query.evaluate.series import Series, over_held
from asknown._query.fetch.axis import Axis, Observations, is_real
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.fetch.states import States
from asknown._query.fetch.stored import StoredColumn
from asknown._query.values import ARROW_TYPES, RunLength, Runs, Values, blank, is_null
from asknown._storage.dataset import Dataset
from asknown._time.calendar import Calendar
from asknown._time.times import Array

type Named = frozenset[tuple[Dataset, str]]


@dataclass(eq=False)
class Block(Memo):
    """Some decisions, and the three ways in which they read."""

    decision: Readings
    outcome: Readings
    cutoff: Readings
    period: Array | None
    supplied: Mapping[str, Values] = field(default_factory=dict)
    """The columns that came with the rows."""

    def __len__(self) -> int:
        return len(self.decision)

    def forget(self) -> None:
        """Frees what was looked up. The readings' times are kept, since other datasets share them."""
        states = [value.readings for value in self._memo.values() if isinstance(value, States)]
        for readings in (self.decision, self.outcome, self.cutoff, *states):
            readings.forget_lookups()
        self._memo.clear()

    def states(self, find: Callable[..., States], readings: Readings, series: Series) -> States:
        key = find, series.sources, series.axis
        return self.remembered(key, lambda: find(readings, series.sources, series.axis))


@dataclass(eq=False)
class Term:
    type: str
    sources: tuple[Selection, ...]
    text: str = field(default="", kw_only=True)
    """As the user wrote it, for messages."""

    @property
    def by_instant(self) -> bool:
        return any(source.dataset.spec.dated_by == "instant" for source in self.sources) or any(
            term.by_instant for term in self.supplied
        )

    @cached_property
    def supplied(self) -> tuple[Supplied, ...]:
        """The supplied terms among those that this one is made of."""
        held = (getattr(self, each.name) for each in fields(self))
        parts = (part for value in held for part in (value if isinstance(value, tuple) else [value]))
        return tuple(
            dict.fromkeys(term for part in parts if isinstance(part, Term) for term in part.supplied)
        )

    @property
    def grain(self) -> Calendar | None:
        """The calendar, if all the decisions in one of its periods get the same answer."""
        return None

    def values(self, block: Block) -> Values:
        return block.remembered(self, lambda: self.encoded(block).decoded())

    def encoded(self, block: Block) -> RunLength:
        return block.remembered((self, "encoded"), lambda: self._encoded(block))

    def known(self, block: Block, as_instant: bool) -> Array:
        """Since when each value has stood; infinity while a label is pending."""
        raise NotImplementedError

    def encoded_label(self, block: Block) -> tuple[RunLength, Array]:
        """The values, and since when each of them has stood."""
        return RunLength(self.values(block)), self.known(block, self.by_instant)

    def _encoded(self, block: Block) -> RunLength:
        return RunLength(self._values(block))

    def _values(self, block: Block) -> Values:
        raise NotImplementedError


@dataclass(eq=False)
class Supplied(Term):
    """A column that comes with the rows, from the caller or from an earlier stage. It has no sources."""

    name: str
    stage: Any = None
    """What adds it to the rows, unless they have it from the start."""
    inputs: tuple[Term, ...] = ()
    """The terms that its stage evaluates."""
    dated_by: str | None = None
    """If it comes with the times since which its values have stood: `"day"` or `"instant"`."""
    keys: Mapping[str, Selection] = field(default_factory=dict)
    """The keys that its stage takes from the rows, each with a source that has it."""

    @property
    def by_instant(self) -> bool:
        return self.dated_by == "instant"

    @cached_property
    def supplied(self) -> tuple[Supplied, ...]:
        return (self,)

    @property
    def columns(self) -> list[str]:
        """The names under which the rows carry it."""
        return [self.name, *map(self.known_column, {self.by_instant, True} if self.dated_by else ())]

    def known_column(self, as_instant: bool) -> str:
        return f"{self.name} known by {'instant' if as_instant else 'day'}"

    def known(self, block: Block, as_instant: bool) -> Array:
        if self.dated_by is None:
            return np.full(len(block), -np.inf)
        return block.supplied[self.known_column(as_instant)]

    def _values(self, block: Block) -> Values:
        return block.supplied[self.name]


@dataclass(eq=False)
class Combined(Term):
    operator: str
    operands: tuple[Term | Constant, ...]
    arguments: tuple[Any, ...] = ()

    def known(self, block: Block, as_instant: bool) -> Array:
        known, is_needed = np.full(len(block), -np.inf), np.ones(len(block), bool)
        for operand in self.operands:
            if isinstance(operand, Term):
                np.maximum(known, operand.known(block, as_instant), out=known, where=is_needed)
            if self.operator in ("fill_null", "coalesce"):  # a stand-in is waited for only where it is used
                is_needed &= is_null(operand.values(block))
        return known

    def _values(self, block: Block) -> Values:
        operands = [operand.values(block) for operand in self.operands]
        return apply(self.operator, operands, [operand.type for operand in self.operands], self.arguments)


def leaves(term: Term | Constant) -> Iterator[Term]:
    if isinstance(term, Combined):
        for operand in term.operands:
            yield from leaves(operand)
    elif isinstance(term, Term):
        yield term


def columns_in(part: object, seen: dict[Term | Series, Named]) -> Named:
    """Finds the stored columns among the fields of a term, and of all that it is made of."""
    if isinstance(part, StoredColumn):
        return frozenset([(part.source.dataset, part.name)] if part.name else [])
    if isinstance(part, tuple | list):
        return frozenset().union(*(columns_in(each, seen) for each in part))
    if not isinstance(part, Term | Series):
        return frozenset()
    if part not in seen:
        seen[part] = columns_in([getattr(part, field.name) for field in fields(part)], seen)
    return seen[part]


def all_sources(terms: Iterable[Term]) -> Iterator[Selection]:
    """What these terms read, themselves or through their stages."""
    return (source for term in with_inputs(terms) for source in term.sources)


def with_inputs(terms: Iterable[Term]) -> Iterator[Term]:
    """These terms, and those that their stages evaluate."""
    for term in terms:
        yield term
        staged = [*term.supplied, *(key for source in term.sources for key in source.mapped.values())]
        yield from with_inputs(part for each in staged for part in each.inputs)


@dataclass(eq=False)
class Picked(Term):
    """A series at one period, as known at the decision."""

    series: Series
    says_vintage: bool = field(default=False, kw_only=True)
    """Whether the user said which vintage is meant, as a label may need."""

    def points(self, block: Block) -> Points:
        raise NotImplementedError

    def known(self, block: Block, as_instant: bool) -> Array:
        return self.series.ask(Changed(as_instant), self.points(block))

    def lookup(self, block: Block) -> tuple[Points, Runs | None]:
        """The points at which the series is evaluated, and which decisions share each."""
        points = self.points(block)
        if block.cutoff.hindsight:
            return self._at_cutoff(block, points), None
        return points, None

    def _at_cutoff(self, block: Block, points: Points) -> Points:
        """The same periods in the cutoff's vintage. An observation that has been withdrawn since is no period."""
        axis = self.series.axis

        def compute() -> Points:
            period = points.period
            if isinstance(axis, Observations):
                stands = axis.nearest(block.cutoff, period, -1) == period
                period = np.where(stands | ~is_real(period), period, NO_PERIOD)
            return Points(block.cutoff, period)

        return points.remembered((block.cutoff, axis), compute)

    def _encoded(self, block: Block) -> RunLength:
        points, runs = self.lookup(block)
        return RunLength(self.series.values(points), runs)


@dataclass(eq=False)
class Timing(Term):
    """A time that belongs to the period picked."""

    picked: Picked

    def known(self, block: Block, as_instant: bool) -> Array:
        return self.picked.known(block, as_instant)

    def _values(self, block: Block) -> Values:
        points = self.picked.points(block)
        unknown = ~self._has_time(points)
        return pa.array(self._times(block, points, unknown), ARROW_TYPES[self.type], mask=unknown)

    def _has_time(self, points: Points) -> Array:
        return self.picked.series.ask(Kept(), points)

    def _times(self, block: Block, points: Points, unknown: Array) -> Array:
        raise NotImplementedError


@dataclass(eq=False)
class InVintage(Picked):
    """A series at the periods that were asked for, as of the cutoff."""

    def points(self, block: Block) -> Points:
        period = block.period
        assert period is not None
        return block.remembered("points", lambda: Points(block.cutoff, period))

    def _encoded(self, block: Block) -> RunLength:
        """A period that a filter leaves out has no value."""
        found, passing = super()._encoded(block), passes(self.series.axis, self.points(block))
        return found if passing is None else RunLength(blank(found.values, ~passing))


def evaluate_together(terms: Iterable[Term], block: Block, into: Mapping[Term, Array]) -> None:
    """Evaluates the series that these terms read at the same points as one graph, over the same stretches.

    Where a term's values are just those of its series, they may be written `into` its array.
    """
    graphs: dict[tuple[Points, Axis, bool], dict[Series, Array | None]] = {}
    for leaf in (leaf for term in terms for leaf in leaves(term) if isinstance(leaf, Picked)):
        series = leaf.series
        graphs.setdefault((leaf.lookup(block)[0], series.axis, series.causal), {})[series] = into.get(leaf)
    for (points, _, _), graph in graphs.items():
        reads = [series.values for series in graph]
        found = over_held(list(graph), points, reads, into=list(graph.values())) or ()
        for series, values in zip(graph, found, strict=False):
            points.remember(series, values)
