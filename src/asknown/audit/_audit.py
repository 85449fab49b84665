"""A caller's table, compared cell by cell with what was known."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from asknown import _html
from asknown._model.expr import Expr, roles
from asknown._readable import Readable
from asknown._storage.log import unknown
from asknown._time.times import Array
from asknown._training.decisions import DECIDED_AT, Decisions
from asknown._training.entities import entity_numbers
from asknown._training.plan import Plan, known_at
from asknown.audit._claims import Claims
from asknown.audit._keys import beside
from asknown.audit._search import CORRECT, VERDICTS
from asknown.audit._verdicts import Verdicts
from asknown.errors import InputError

Tolerance = float | Mapping[str, float]

_FINDING = ("column", "verdict", "value", "known", "observed_at", "knowable_at")


def audit(
    view: Readable,
    table: Any,
    features: Mapping[str, Expr] | None = None,
    labels: Mapping[str, Expr] | None = None,
    tolerance: Tolerance = 0.0,
) -> Audit:
    """`features` and `labels` map the table's columns to the expressions that they are meant to hold."""
    named = roles(features, labels)
    if not (names := [*named[0], *named[1]]):
        raise InputError(
            "There is nothing to audit. Say what each column holds: features={'name': expression}."
        )
    decisions = Decisions.of(table)
    for name in names:
        if name not in decisions.names:
            raise unknown("column", name, list(map(str, decisions.names)), "the table")
    given = decisions.to_pandas()
    own = [name for name in decisions.names if name not in {*names, *map(known_at, named[1])}]
    bare = given[own] if isinstance(decisions.table, pd.DataFrame) else decisions.table.select(own)
    plan = Plan.of(view._state, view._cutoff, view._budget, replace(decisions, table=bare), *named)
    entities = cache(lambda: entity_numbers(plan.rows.keys, plan.rows.length))
    claims = {
        name: Claims.of(given[name], plan.job.outputs[name].type, allowed, entities)
        for name, allowed in _tolerances(tolerance, names).items()
    }
    return Audit(plan, given, Verdicts(plan, claims))


class Audit:
    """The verdicts on a table's cells, from `view.audit`.

    Each cell is correct, revised, unpublished, stale or unexplained. The second and third are leaks.

    Examples:
        >>> table = pd.DataFrame({"decided_at": ["2024-02-10", "2024-03-10"], "units": [11, 20]})
        >>> audit = view.audit(table, {"units": north})
        >>> audit.leaks, audit.verdicts["units"].tolist()
        (1, ['revised', 'correct'])
    """

    def __init__(self, plan: Plan, given: pd.DataFrame, verdicts: Verdicts) -> None:
        self._plan, self._given, self._verdicts = plan, given, verdicts
        codes = verdicts.codes
        self.counts = pd.DataFrame(
            [np.bincount(column, minlength=len(VERDICTS)) for column in codes.values()],
            pd.Index(list(codes), name="column"),
            list(VERDICTS),
        )
        """A row for each audited column, with the number of its cells that got each verdict."""
        self.counts["leaks"] = self.counts["revised"] + self.counts["unpublished"]

    @property
    def leaks(self) -> int:
        """The cells that differ from what was known, and match something published later."""
        return int(self.counts["leaks"].sum())

    @property
    def differences(self) -> int:
        """The cells that differ from what was known, for whatever reason."""
        return int(len(self._given) * len(self.counts) - self.counts["correct"].sum())

    @property
    def verdicts(self) -> pd.DataFrame:
        """The table's audited columns and index, with a verdict in each cell."""
        codes = self._verdicts.codes
        return pd.DataFrame(
            {name: pd.Categorical.from_codes(codes[name], VERDICTS) for name in codes}, self._given.index
        )

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Every cell that is not correct, under its row's index.

        It gives the cell's `value`, what was `known`, and the period (`observed_at`) and release
        (`knowable_at`) that the value came from. Dating every cell is much slower than counting them.
        """
        return self._findings(
            {name: np.flatnonzero(c != CORRECT) for name, c in self._verdicts.codes.items()}
        )

    def examples(self, n: int = 3) -> pd.DataFrame:
        """Gives a few rows of `cells`, which is quick for any table.

        Args:
            n: How many cells to give for each column and verdict.

        Examples:
            >>> table = pd.DataFrame({"decided_at": ["2024-02-10"], "units": [11]})
            >>> view.audit(table, {"units": north}).examples(1)
               decided_at column  verdict  value  known observed_at knowable_at
            0  2024-02-10  units  revised     11     10  2024-01-01  2024-03-05
        """
        return self._findings(
            {
                name: np.concatenate([np.flatnonzero(codes == kind)[:n] for kind in range(1, len(VERDICTS))])
                for name, codes in self._verdicts.codes.items()
            }
        )

    def summary(self) -> str:
        """Says in words how many cells leak.

        Examples:
            >>> table = pd.DataFrame({"decided_at": ["2024-02-10", "2024-03-10"], "units": [11, 20]})
            >>> view.audit(table, {"units": north}).summary()
            '1 of 2 cells (50.0%) hold what was published later.'
        """
        cells = len(self._given) * len(self.counts)
        if not self.differences:
            return f"No leaks: all {cells:,} cells hold what was known."
        total = self.counts.sum()
        text = (
            f"{self.leaks:,} of {cells:,} cells ({self.leaks / cells:.1%}) hold what was published later."
            if self.leaks
            else f"No leaks found in {cells:,} cells."
        )
        if total["stale"]:
            text += f" Stale: {total['stale']:,}."
        if total["unexplained"]:
            text += (
                f" Unexplained: {total['unexplained']:,}, which may hide leaks. Check their expressions,"
                " or give a tolerance if the table was rounded."
            )
        return text

    def __repr__(self) -> str:
        parts = [self.summary(), self.counts.to_string()]
        return "\n\n".join([*parts, self.examples().to_string()] if self.differences else parts)

    def _repr_html_(self) -> str:
        examples = _html.paragraph("Examples:") + _html.table(self.examples()) if self.differences else ""
        return _html.paragraph(self.summary()) + _html.table(self.counts.reset_index()) + examples

    def _findings(self, cells: Mapping[str, Array]) -> pd.DataFrame:
        given, parts = self._given, []
        places = [DECIDED_AT, *self._plan.rows.keys]
        for name, found in self._verdicts.origins(cells).items():
            rows = given.take(cells[name])
            where = {p: (rows[p] if p in rows else rows.index.get_level_values(p)).array for p in places}
            verdict = pd.Categorical.from_codes(self._verdicts.codes[name][cells[name]], VERDICTS)
            facts = [c.array for c in (rows[name], found["known"], found["period"], found["released"])]
            findings = pd.DataFrame(dict(zip(_FINDING, [name, verdict, *facts], strict=True)))
            parts.append(beside(pd.DataFrame(where), findings).set_axis(rows.index))
        if not parts:
            return beside(pd.DataFrame(columns=places), pd.DataFrame(columns=list(_FINDING)))
        # Left to itself, pandas would turn one column's booleans into another's numbers.
        mixed = [name for name in _FINDING if len({part[name].dtype for part in parts}) > 1]
        return pd.concat([part.astype(dict.fromkeys(mixed, object)) for part in parts])


def _tolerances(tolerance: Any, names: list[str]) -> dict[str, float]:
    each = tolerance if isinstance(tolerance, Mapping) else dict.fromkeys(names, tolerance or 0.0)
    for name, allowed in each.items():
        if name not in names:
            raise unknown("audited column", str(name), names, "this audit")
        if not isinstance(allowed, numbers.Real) or not 0 <= float(allowed) < math.inf:
            raise InputError(
                f"tolerance={allowed!r:.80} is not a distance. Give a number from 0 up, or one for each column."
            )
    return {name: float(each.get(name, 0.0)) for name in names}
