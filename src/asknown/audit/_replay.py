"""A feature or label read again, at other periods and in other vintages.

Alone in the product, this reads past a view's cutoff: to date a leak it must find the release that leaked.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from asknown._query.cutoff import EVERYTHING
from asknown._query.evaluate.elementwise import Constant
from asknown._query.evaluate.events import EventWindow, PickedEvent
from asknown._query.evaluate.labels import Outcome
from asknown._query.evaluate.operations import apply
from asknown._query.evaluate.questions import ChangedIn, HasValue
from asknown._query.evaluate.terms import Block, Combined, Picked, Term, Timing, leaves
from asknown._query.fetch.axis import is_real
from asknown._query.fetch.cursor import Cursor
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection, Subset
from asknown._query.values import Values
from asknown._time.calendar import Calendar
from asknown._time.times import Array

Strand = tuple[Term, Selection]
"""One source of one leaf. Each has a time of reading of its own."""

_END_OF_TIME = 2**62


def picked(leaf: Term) -> Picked | None:
    """The part of a leaf that chooses its period at the decision."""
    part = leaf.picked if isinstance(leaf, Timing) else leaf
    return part if isinstance(part, Picked) and not isinstance(part, PickedEvent) else None


def honest(leaf: Term, block: Block) -> Readings:
    looks_ahead = isinstance(leaf, Outcome) or (isinstance(leaf, EventWindow) and leaf.looks_ahead)
    return block.outcome if looks_ahead else block.decision


def with_everything(block: Block) -> Block:
    """The same decisions and periods, with values from the newest vintage in the store."""

    def build() -> Block:
        newest = replace(block.cutoff, limits=(), cutoff=EVERYTHING, hindsight=False)
        return Block(
            block.decision,
            replace(newest, outcomes=True),
            replace(newest, hindsight=True),
            None,
            block.supplied,
        )

    return block.remembered("everything", build)


class Then(Subset):
    """Some of a block's readings, with sources seen at given times, or else in their newest vintage.

    `settled` and `nth_release` hold nothing back here, since the caller's table may have ignored them.
    """

    def __init__(self, parent: Readings, index: Array, times: Mapping[Selection, Array]) -> None:
        super().__init__(parent, index)
        self.times, self.hindsight, self.by_decision, self.at_one_time = times, True, False, False
        # The kernel reads once for neighbours that agree in these.
        self.entity = parent.entity.take(index)
        self.limits = tuple(source.dataset.spec.clock.times(time) for source, time in times.items())

    def cursor(self, source: Selection) -> Cursor:
        def compute() -> Cursor:
            time = self.times.get(source, np.full(len(self), EVERYTHING.last_visible(source.dataset)))
            return self.parent.cursor(source).take(self.index).at(time)

        return self.remembered(source, compute)

    def now(self, source: Selection, calendar: Calendar) -> Array:
        return np.full(len(self), _END_OF_TIME)


@dataclass(frozen=True)
class Replay:
    """A term for some rows of a block. All but these `strands` stay as they were known."""

    term: Term
    block: Block
    strands: tuple[Strand, ...]

    @classmethod
    def whole(cls, term: Term, block: Block) -> Replay:
        """With every strand that the term has."""
        return cls(
            term, block, tuple((leaf, s) for leaf in dict.fromkeys(leaves(term)) for s in leaf.sources)
        )

    @classmethod
    def ways(cls, term: Term, block: Block) -> list[Replay]:
        """A table may take one dataset or part honestly, and another from today's download."""
        strands = list(cls.whole(term, block).strands)
        groups = [
            strands,
            [strand for strand in strands if honest(strand[0], block).outcomes],
            *([strand for strand in strands if part in strand] for part in dict.fromkeys(chain(*strands))),
        ]
        return [cls(term, block, group) for group in dict.fromkeys(map(tuple, groups)) if group]

    def honest_time(self, strand: Strand, rows: Array) -> Array:
        leaf, source = strand
        return honest(leaf, self.block).cursor(source).time.take(rows)

    @property
    def parts(self) -> dict[Term, Picked]:
        """The leaves that can be read at another period."""
        return {leaf: part for leaf, _ in self.strands if (part := picked(leaf))}

    def newest_times(self, count: int) -> dict[Strand, Array]:
        return {strand: np.full(count, EVERYTHING.last_visible(strand[1].dataset)) for strand in self.strands}

    def is_unpublished(self, rows: Array, periods: Array) -> Array:
        """Whether any part's period was not out at the decision."""
        decision, found = self.block.decision.take(rows), np.zeros(len(rows), bool)
        for part, period in zip(self.parts.values(), periods, strict=True):
            found |= is_real(period) & ~part.series.ask(HasValue(), Points(decision, period))
        return found

    def read(
        self, rows: Array, periods: Array, times: Mapping[Strand, Array], *, dated: bool = True
    ) -> tuple[Values, dict[Strand, Array]]:
        """The values at a period for each part and, if `dated`, the release at which each strand last changed them."""
        values: dict[Term, Values] = {}
        since: dict[Strand, Array] = {}
        period_of = dict(zip(self.parts, periods, strict=True))
        for leaf in dict.fromkeys(leaf for leaf, _ in self.strands):
            seen = {
                s: times[leaf, s] if (leaf, s) in times else self.honest_time((leaf, s), rows)
                for s in leaf.sources
            }
            then = Then(honest(leaf, self.block), rows, seen)
            block, placed = Block(then, then, then, None), _placed(leaf, then, period_of.get(leaf))
            values[leaf] = placed.values(block)
            for source in (source for source in leaf.sources if dated and (leaf, source) in times):
                changed = _last_change(placed, source, block)
                since[leaf, source] = np.where(changed <= seen[source], changed, -np.inf)
            then.forget_lookups()
        return self._combined(self.term, rows, values), since

    def _combined(self, term: Term | Constant, rows: Array, values: Mapping[Term, Values]) -> Values:
        if isinstance(term, Constant):
            return term.values(rows)
        if isinstance(term, Combined):
            operands = [self._combined(operand, rows, values) for operand in term.operands]
            return apply(term.operator, operands, [operand.type for operand in term.operands], term.arguments)
        return values[term] if term in values else term.values(self.block).take(rows)


@dataclass(eq=False)
class _Placed(Picked):
    at: Points

    def points(self, block: Block) -> Points:
        return self.at

    def lookup(self, block: Block) -> tuple[Points, None]:
        return self.at, None


def _placed(leaf: Term, readings: Readings, period: Array | None) -> Term:
    if (part := picked(leaf)) is None or period is None:
        return leaf
    placed = _Placed(part.type, part.sources, part.series, Points(readings, period))
    return replace(leaf, picked=placed) if isinstance(leaf, Timing) else placed


def _last_change(leaf: Term, source: Selection, block: Block) -> Array:
    question = ChangedIn(False, source=source)
    if part := picked(leaf):
        return part.series.ask(question, part.points(block))
    return leaf.ask(question, block) if isinstance(leaf, Outcome) else leaf.known(block, False)
