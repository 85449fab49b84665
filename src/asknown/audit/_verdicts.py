"""The audit's two jobs on the kernel: a quick screen of every cell, and a search for those it leaves open.

A row's number travels as its `period`, which lets a term find the caller's cell for each reading.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from asknown._query.cutoff import EVERYTHING
from asknown._query.deliver.merge import collect
from asknown._query.evaluate.terms import Block, Supplied, Term, all_sources, leaves
from asknown._query.plan.job import Output
from asknown._query.values import Columns, Typed, Values, is_null, time_type, to_frame
from asknown._time.times import Array
from asknown._training.plan import Plan
from asknown.audit._claims import Claims
from asknown.audit._replay import picked, with_everything
from asknown.audit._search import (
    CORRECT,
    REVISED,
    STALE,
    UNEXPLAINED,
    UNPUBLISHED,
    Origins,
    Search,
    dating_part,
    joined_by_date,
)

# So many cells that only the past explains show a column to be behind, if none needs the future.
_BEHIND_FROM = 5


def is_leak(verdict: Array) -> Array:
    return (verdict == REVISED) | (verdict == UNPUBLISHED)


class Verdicts:
    """One for each cell, by column."""

    def __init__(self, plan: Plan, claims: Mapping[str, Claims]) -> None:
        self._plan, self._claims = plan, claims
        self._rows = replace(plan.rows, period=np.arange(plan.rows.length))
        screens = {
            name: Output(_Screen("float", output.term.sources, output, claims[name]))
            for name, output in self._outputs(claims).items()
        }
        screened = collect(replace(plan.job, outputs=screens), self._rows)
        self.codes = {name: column.values.astype(np.int8) for name, column in screened.items()}
        unsettled = {name: np.flatnonzero(codes == UNEXPLAINED) for name, codes in self.codes.items()}
        for name, found in self._search(unsettled, ()).items():
            self.codes[name][unsettled[name]] = found["verdict"].values
        self._screen_stages()
        self._behind = self._columns_behind()
        for name in self._behind:
            self.codes[name][is_leak(self.codes[name])] = STALE

    def origins(self, cells: Mapping[str, Array]) -> dict[str, pd.DataFrame]:
        """For these rows of each column: what was known, and the period and release that the cell holds."""
        return {name: to_frame(found) for name, found in self._search(cells, self._behind).items()}

    def _screen_stages(self) -> None:
        """The search leaves a stage's keys and peers as they were known. This tries today's vintage of those."""
        for name, codes in self.codes.items():
            output, rows = self._plan.job.outputs[name], np.flatnonzero(codes == UNEXPLAINED)
            if len(rows) and (
                any(all_sources(output.term.supplied)) or any(s.mapped for s in output.term.sources)
            ):
                job = replace(self._plan.job, outputs={name: output}, cutoff=EVERYTHING, hindsight=True)
                today = collect(job, self._plan.rows.take(rows))[name].values
                codes[rows[self._claims[name].take(rows).equal(today)]] = REVISED

    def _columns_behind(self) -> list[str]:
        """Coarse values recur, so a table that is merely old matches later releases by chance."""
        suspects = {
            name: np.flatnonzero(is_leak(codes))
            for name, codes in self.codes.items()
            if np.count_nonzero((codes == STALE) & ~is_null(self._claims[name].values)) >= _BEHIND_FROM
        }
        for trial in (slice(1), slice(100), slice(None)):  # a few cells nearly always settle it
            found = self._search({name: rows[trial] for name, rows in suspects.items()}, suspects)
            suspects = {
                name: suspects[name] for name in found if (found[name]["verdict"].values == STALE).all()
            }
        return list(suspects)

    def _outputs(self, names: Collection[str]) -> dict[str, Output]:
        return {name: self._plan.job.outputs[name] for name in names}

    def _search(self, cells: Mapping[str, Array], behind: Collection[str]) -> dict[str, Columns]:
        cells = {name: rows for name, rows in cells.items() if len(rows)}
        needed, outputs = np.zeros(self._rows.length, bool), {}
        for name, output in self._outputs(cells).items():
            wanted = np.zeros(self._rows.length, bool)
            wanted[cells[name]] = True
            needed |= wanted
            seeker = _Seeker(output, self._claims[name], wanted, name in behind, self.codes[name])
            for field, kind in seeker.fields.items():
                outputs[f"{field} {name}"] = Output(_Field(kind, output.term.sources, seeker, field))
        rows = np.flatnonzero(needed)
        found: dict[str, Columns] = {name: {} for name in cells}
        for key, column in collect(replace(self._plan.job, outputs=outputs), self._rows.take(rows)).items():
            field, _, name = key.partition(" ")
            found[name][field] = Typed(column.values.take(np.searchsorted(rows, cells[name])), column.type)
        return found


@dataclass(eq=False)
class _Screen(Term):
    """Settles the cells that are correct, and the commonest leaks, which come from today's vintage."""

    output: Output
    claims: Claims

    @cached_property
    def supplied(self) -> tuple[Supplied, ...]:
        return self.output.term.supplied

    def _values(self, block: Block) -> Values:
        assert block.period is not None
        claims, term = self.claims.take(block.period), self.output.term
        differs = ~claims.equal(self.output.evaluate(block))
        verdict = np.where(differs, float(UNEXPLAINED), CORRECT)
        if self.output.part == "label":
            verdict[differs & _is_pending(term, block)] = UNPUBLISHED
        elif differs.any() and not _holds_back(term):
            verdict[differs & claims.equal(term.values(with_everything(block)))] = REVISED
            rows = np.flatnonzero(verdict == UNEXPLAINED)
            verdict[rows[joined_by_date(term, block, rows, claims.take(rows))]] = UNPUBLISHED
        return verdict


@dataclass(eq=False)
class _Seeker:
    output: Output
    claims: Claims
    wanted: Array
    past_first: bool
    screened: Array

    @property
    def fields(self) -> dict[str, str]:
        term, part = self.output.term, dating_part(self.output.term)
        return {
            "verdict": "float",
            "known": term.type,
            "period": time_type("instant" if part and part.series.axis.calendar.stamped else "day"),
            "released": time_type("instant" if term.by_instant else "day"),
        }

    def origins(self, block: Block) -> Origins:
        assert block.period is not None
        term, origins, wanted = self.output.term, Origins.unknown(len(block)), self.wanted[block.period]
        if self.output.part == "label":
            pending = wanted & _is_pending(term, block)
            origins.verdict[pending] = UNPUBLISHED
            origins.released[pending] = Output(term, "known").evaluate(with_everything(block))[pending]
        for in_past in (self.past_first, not self.past_first):
            if len(rows := np.flatnonzero(wanted & (origins.verdict == UNEXPLAINED))):
                given = block.period[rows]
                found = Search(
                    term, block, rows, self.claims.take(given), self.screened[given], in_past
                ).run()
                for whole, part in zip(origins, found, strict=True):
                    whole[rows] = part
        return origins


@dataclass(eq=False)
class _Field(Term):
    seeker: _Seeker
    name: str

    @cached_property
    def supplied(self) -> tuple[Supplied, ...]:
        return self.seeker.output.term.supplied

    def _values(self, block: Block) -> Values:
        if self.name == "known":
            return self.seeker.output.evaluate(block)
        return getattr(block.remembered(self.seeker, lambda: self.seeker.origins(block)), self.name)


def _is_pending(label: Term, block: Block) -> Array:
    return label.known(block, label.by_instant) == np.inf


def _holds_back(term: Term) -> bool:
    """Whether it has `settled` or `nth_release`, so that today's value may have been out all along."""
    return any((part := picked(leaf)) and not part.series.causal for leaf in leaves(term))
