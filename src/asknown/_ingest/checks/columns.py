"""Columns that come and go. A row is null in a column that its file lacks, in any order of loading."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asknown._ingest.conflicts import spell
from asknown._ingest.received import ROW
from asknown._ingest.reconcile import Comparison
from asknown._ingest.statements import NONE, OMITTED, PLAIN, STORED
from asknown._model.manifest import Manifest
from asknown._storage.columns import has_value, integers
from asknown._time.times import Array
from asknown._wording import listing
from asknown.errors import InputError


class Header(NamedTuple):
    """The value columns of one batch."""

    first_row: int
    origin: str
    columns: frozenset[str]
    is_snapshot: bool


class ColumnChanges:
    """How the batches' columns differ from the dataset's. With `shrinks`, nothing is refused."""

    def __init__(
        self, headers: Sequence[Header], base: Manifest | None, new: Manifest, shrinks: bool
    ) -> None:
        self._headers, self._name, self._shrinks = headers, new.name, shrinks
        self._first_rows = np.array([header.first_row for header in headers], np.int64)
        self._is_snapshot = np.array([header.is_snapshot for header in headers], bool)
        self._lacking = {
            name: np.array(lacks)
            for name in new.columns
            if any(lacks := [name not in header.columns for header in headers])
        }
        stored = base.columns if base and base.files else None
        self.added = () if stored is None else tuple(name for name in new.columns if name not in stored)
        self.gone = {name for name, lacks in self._lacking.items() if (lacks & ~self._is_snapshot).any()}
        if self.gone and not shrinks:
            self._refuse_renaming(new, [set(stored or ()), *(set(header.columns) for header in headers)])

    def lost(self, comparison: Comparison) -> set[str]:
        """The columns in which a value of this range gives way to a row that lacks the column."""
        winners, rows, found = comparison.winners, comparison.winners.rows, set()
        for name in dict.fromkeys([*self._lacking, *self.added]):
            valued = has_value([rows.table[name]], len(rows))
            ends = np.flatnonzero(~valued & (rows.follows(valued) | winners.overrides))
            if name in self.added and not self._shrinks:
                self._refuse_stored_successors(comparison, name, ends)
            if name in self._lacking:
                is_stated = (rows.origin[ends] >= PLAIN) & (rows.origin[ends] != OMITTED)
                ends = ends[is_stated & ((winners.twin[ends] == NONE) | winners.overrides[ends])]
                batch = np.searchsorted(self._first_rows, integers(rows.table[ROW].take(ends)), "right") - 1
                if (lacks := self._lacking[name][batch]).any():
                    found.add(name)
                if (plain := np.flatnonzero(lacks & ~self._is_snapshot[batch])).size and not self._shrinks:
                    raise self._loss(
                        comparison, name, int(ends[plain[0]]), self._headers[batch[plain[0]]].origin
                    )
        return found

    def _refuse_stored_successors(self, comparison: Comparison, name: str, ends: Array) -> None:
        """The same loss is refused when the row that lacks the column was loaded first."""
        rows = comparison.winners.rows
        ends = ends[(rows.origin[ends] == STORED) & rows.live[ends]]
        entity, period = rows.places
        ends = ends[~comparison.stored_snapshots.at(entity[ends], period[ends], rows.release[ends])]
        if len(ends):
            raise self._loss(comparison, name, ends[0], "The stored data")

    def _loss(self, comparison: Comparison, name: str, row: int, origin: str) -> InputError:
        rows = comparison.winners.rows
        return InputError(
            f"{origin} lacks the column {name!r}, so its row {spell(rows, rows.layout.order, row)} would "
            f"withdraw the value that {self._name!r} had there. A row states every value column. Add the "
            "column, or keep it in a dataset of its own. If it really ended, pass shrinks=True."
        )

    def _refuse_renaming(self, new: Manifest, column_sets: list[set[str]]) -> None:
        """Where one column goes just as another comes, they are most likely one column under two names."""
        has_them_all = any(len(columns) == len(new.columns) for columns in column_sets)
        needs_value = new.spec.frequency not in ("events", "records")
        for header in reversed(self._headers):
            lacking = [name for name in new.columns if name not in header.columns]
            is_suspect = not has_them_all or (needs_value and not header.columns)
            if lacking and is_suspect and not header.is_snapshot:
                own = [name for name in new.columns if name in header.columns]
                other = next((columns for columns in column_sets if lacking[0] in columns), set())
                came = [name for name in own if name not in other]
                mapping = f", as in rename={{{came[0]!r}: {lacking[0]!r}}}" if came else ""
                raise InputError(
                    f"{header.origin} lacks the value columns {listing(lacking)} of {self._name!r}, and has "
                    f"{listing(own)}. If a column was renamed, map it back{mapping}. If the columns really "
                    "changed, pass shrinks=True."
                )
