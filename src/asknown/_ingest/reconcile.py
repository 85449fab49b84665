"""Works out which rows to add, so that any order of loading gives the same answers.

A snapshot states every cell that it covers, but only its changes are stored. So the stored snapshots
near the batch are first spelt out in full. All statements are then put in order, and each is kept if
a reader could not do without it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from asknown._ingest.received import ORIGIN, ROW
from asknown._lazy import lazy
from asknown._model.batch import BASIS, CARRIED, IMPLIED, STATED
from asknown._storage.arrays import starts
from asknown._storage.columns import changes, differ, has_value, integers
from asknown._storage.layout import PRESENT, Layout
from asknown._storage.snapshots import NEVER, Snapshots
from asknown._storage.sorting import match, sort_by
from asknown._time.times import Array
from asknown.errors import ConflictError

# Where a statement comes from.
NONE = -1
STORED = 0
RESTATED = 1  # by a stored snapshot, which needed no row for it
PLAIN = 2
SNAPSHOT = 3
OMITTED = 4  # null, because a new snapshot lacks the cell


@dataclass(frozen=True)
class Rules:
    layout: Layout
    last_wins: bool
    delayed: bool
    locate: Callable[[int], str]


class Statements:
    """Rows in order of cell and release; at a tie, the stored one and then the batch's as stated."""

    def __init__(self, table: pa.Table, layout: Layout) -> None:
        self.table, self.layout = table, layout
        self.release = integers(table["released_at"])
        self.origin = integers(table[ORIGIN])
        self.values = [table[name] for name in layout.values]

    def __len__(self) -> int:
        return len(self.table)

    @lazy
    def opens_entity(self) -> Array:
        return starts((integers(self.table[key]) for key in self.layout.keys), len(self))

    @lazy
    def opens_cell(self) -> Array:
        rest = self.layout.cell[len(self.layout.keys) :]
        return self.opens_entity | starts((integers(self.table[name]) for name in rest), len(self))

    @lazy
    def cell(self) -> Array:
        return np.cumsum(self.opens_cell) - 1

    @lazy
    def live(self) -> Array:
        return self.layout.present(self.table)

    @lazy
    def basis(self) -> Array:
        return (
            integers(self.table[BASIS]) if BASIS in self.table.column_names else np.zeros(len(self), np.int8)
        )

    @lazy
    def superseded(self) -> Array:
        return np.where(np.roll(self.opens_cell, -1), NEVER, np.roll(self.release, -1).astype(np.int64))

    @lazy
    def entities(self) -> pa.Table:
        return self.table.select(self.layout.keys).filter(self.opens_entity)

    @lazy
    def places(self) -> tuple[Array, Array]:
        """Each row's entity and period, as a snapshot's coverage is asked about."""
        entity = np.cumsum(self.opens_entity) - 1
        dated = "observed_at" in self.layout.cell
        return entity, integers(self.table["observed_at"]) if dated else np.zeros_like(entity)

    def differ(self, rows: Array, others: Array) -> Array:
        return differ((v.take(rows) for v in self.values), (v.take(others) for v in self.values), len(rows))

    def copied(self, rows: Array, *, blank: Array | None = None, **replaced: Array) -> pa.Table:
        """These rows, with some columns replaced and with null values where `blank`."""
        columns = []
        for name, column in zip(self.table.column_names, self.table.columns, strict=True):
            if name in replaced:
                columns.append(pa.array(replaced[name].astype(f"i{column.type.bit_width // 8}"), column.type))
            else:
                columns.append(
                    column.take(pa.array(rows, mask=blank if name in self.layout.values else None))
                )
        return pa.table(columns, self.table.column_names)


@dataclass
class Winners:
    """One statement for each cell and release, and how it stands to the store's own."""

    rows: Statements
    twin: Array
    """STORED, RESTATED or NONE."""
    overrides: Array
    rewritten: Array
    """Whether the stored statement must be written again, with a firmer basis or as a cancellation."""


SnapshotsOf = Callable[[pa.Table], Snapshots]


def reconcile(
    stored: pa.Table, stated: pa.Table, old: SnapshotsOf, new: SnapshotsOf, rules: Rules
) -> tuple[pa.Table, Counter[str]]:
    """The rows to write for one range of entities, and how many are new, revised and withdrawn."""
    layout = rules.layout
    table = stated
    if len(stored):
        stored = stored.append_column(ORIGIN, pa.array(np.full(len(stored), STORED, np.int8)))
        before = Statements(stored.append_column(ROW, pa.array(np.full(len(stored), -1))), layout)
        restated = _restate(before, old(before.entities), new(before.entities), stated)
        table = sort_by(pa.concat_tables([before.table, *restated, stated]), layout.order)
    statements, recast = _cancel_emptied(Statements(table.combine_chunks(), layout))
    winners = _settle_ties(statements, recast, rules)
    snapshots = old(winners.rows.entities), new(winners.rows.entities)
    if any(snapshots):
        winners = _withdraw_omitted(winners, *snapshots, rules)

    rows, twin = winners.rows, winners.twin
    changed = changes(rows.values, rows.opens_cell)
    # A plain repeat is kept, since a release that is loaded later may fall just before it.
    needed = changed | ((rows.origin == PLAIN) & (twin == NONE) & ~_already_carried(winners))
    keep = np.where(twin == STORED, winners.overrides | winners.rewritten, needed)
    if rules.delayed:
        _refuse_revisions(winners, changed, rules)
        keep &= rows.live

    news = winners.overrides | (changed & (twin == NONE) & (rows.origin >= PLAIN))
    had_value = winners.overrides | (np.roll(rows.live, 1) & ~rows.opens_cell)
    counts = Counter(
        new=int(np.count_nonzero(news & rows.live & ~had_value)),
        revised=int(np.count_nonzero(news & rows.live & had_value)),
        withdrawn=int(np.count_nonzero(news & ~rows.live)),
        unchanged=len(stated) - int(np.count_nonzero(news & (rows.origin != OMITTED))),
    )
    table = rows.table.drop_columns([ORIGIN, ROW])
    return table if keep.all() else table.filter(keep), counts


def _restate(stored: Statements, old: Snapshots, new: Snapshots, stated: pa.Table) -> list[pa.Table]:
    """What stored snapshots say without a row, from the batch's first release to one past its last."""
    times = np.concatenate([integers(stated["released_at"]), new.wide.release, new.own.release])
    if not old or not len(times):
        return []
    entity, observed = stored.places
    rows = np.flatnonzero(stored.live & (stored.superseded > times.min()) & (stored.release <= times.max()))
    release = np.maximum(stored.release[rows], times.min() - 1)
    found = []
    while len(rows):
        release = old.after(entity[rows], observed[rows], release)
        in_force = release < stored.superseded[rows]
        rows, release = rows[in_force], release[in_force]
        found.append((rows, release))
        rows, release = rows[release <= times.max()], release[release <= times.max()]
    if not found:
        return []
    rows, release = map(np.concatenate, zip(*found, strict=True))
    marks = {ORIGIN: np.full(len(rows), RESTATED), BASIS: np.full(len(rows), STATED)}
    return [stored.copied(rows, released_at=release, **marks)]


def _cancel_emptied(rows: Statements) -> tuple[Statements, Array]:
    """A row of nulls cancels an event that had a value in an earlier release, and so loses its time.

    Also returns the stored rows that this changes, which happens when the earlier release is loaded last.
    """
    emptied = np.zeros(len(rows), bool)
    if "observed_at" in rows.layout.values and not rows.opens_cell.all():
        valued = has_value(rows.values[1:], len(rows))
        if not valued.all():
            first_valued = np.where(valued, rows.release.astype(np.int64), NEVER)
            first_valued = np.minimum.reduceat(first_valued, np.flatnonzero(rows.opens_cell))
            emptied = rows.live & ~valued & (rows.release > first_valued[rows.cell])
    if not emptied.any():
        return rows, emptied
    return Statements(rows.copied(np.arange(len(rows)), blank=emptied), rows.layout), emptied & (
        rows.origin == STORED
    )


def _settle_ties(rows: Statements, recast: Array, rules: Rules) -> Winners:
    opens = rows.opens_cell | starts([rows.release], len(rows))
    if opens.all():
        twin = np.where(rows.origin <= RESTATED, rows.origin, NONE)
        return Winners(rows, twin, np.zeros(len(rows), bool), recast)
    first, group = np.flatnonzero(opens), np.cumsum(opens) - 1
    basis = np.minimum.reduceat(rows.basis, first)
    contenders = np.flatnonzero((rows.basis != IMPLIED) | (basis[group] == IMPLIED))
    leads = starts([group[contenders]], len(contenders))
    if not rules.last_wins:
        later, earlier = contenders[~leads], contenders[np.flatnonzero(~leads) - 1]
        if (clash := rows.differ(earlier, later)).any():
            raise _conflict(rows, rules, clash.sum(), earlier[clash][0], later[clash][0])
    winner = contenders[np.roll(leads, -1)]
    twin = np.where(rows.origin[first] <= RESTATED, rows.origin[first], NONE)
    contested = (twin != NONE) & (winner != first)
    overrides = np.zeros(len(first), bool)
    overrides[contested] = rows.differ(first[contested], winner[contested])
    table = rows.copied(winner, **{BASIS: basis})
    return Winners(
        Statements(table, rows.layout), twin, overrides, (basis < rows.basis[first]) | recast[first]
    )


def _withdraw_omitted(winners: Winners, old: Snapshots, new: Snapshots, rules: Rules) -> Winners:
    """Adds a null wherever a snapshot lacks a cell that had a value."""
    rows = winners.rows
    places = (*rows.places, rows.release)
    is_new = rows.origin >= PLAIN
    dropped = rows.live & ~is_new & new.at(*places)
    intrudes = rows.live & (winners.twin == NONE) & old.at(*places)
    if (clash := dropped | intrudes).any() and not rules.last_wins:
        raise _conflict(rows, rules, clash.sum(), int(np.argmax(clash)), None)

    by_new = new.after(*places)
    omitted_at = np.where(is_new, np.minimum(by_new, old.after(*places)), by_new)
    followed = rows.live & ~dropped & (omitted_at < rows.superseded)
    if not (followed.any() or dropped.any()):
        return winners
    source = np.repeat(np.arange(len(rows)), 1 + followed)
    added = ~starts([source], len(source))
    blank = added | dropped[source]
    origin = np.where(added & (omitted_at != by_new)[source], RESTATED, OMITTED)
    table = rows.copied(
        source,
        blank=blank,
        released_at=np.where(added, omitted_at[source], rows.release[source]),
        **{
            ORIGIN: np.where(blank, origin, rows.origin[source]),
            BASIS: np.where(blank, STATED, rows.basis[source]),
        },
    )
    return Winners(
        Statements(table, rows.layout),
        np.where(added, NONE, winners.twin[source]),
        (winners.overrides | dropped)[source] & ~added,
        winners.rewritten[source] & ~added,
    )


def _already_carried(winners: Winners) -> Array:
    """Rows that only carry a value into a window whose first day is a vintage that the store has."""
    rows = winners.rows
    carried = rows.basis == CARRIED
    if carried.any():
        vintage = pa.table({"entity": rows.places[0], "release": rows.release})
        known = vintage.filter(winners.twin == STORED).group_by(vintage.column_names).aggregate([])
        carried &= match(vintage.columns, known.columns, len(rows)) >= 0
    return carried


def _refuse_revisions(winners: Winners, changed: Array, rules: Rules) -> None:
    rows = winners.rows
    has_other_value = np.isin(rows.cell, rows.cell[changed & ~rows.opens_cell])
    revises = winners.overrides | (has_other_value & rows.live & (winners.twin == NONE))
    if revises.any():
        raise _back_dated(rows, rules, int(np.argmax(revises)))


def _back_dated(rows: Statements, rules: Rules, row: int) -> ConflictError:
    return ConflictError(
        f"{_spell(rows, rows.layout.cell, row)} is {_statement(rows, rules, row)}, but the store has another "
        "value. delay= would date this revision as though it were the first release. "
        "Load it with released_at=, the time at which it was published or downloaded."
    )


def _conflict(rows: Statements, rules: Rules, count: int, one: int, other: int | None) -> ConflictError:
    if rules.delayed and other is not None and rows.origin[one] <= RESTATED:
        return _back_dated(rows, rules, other)
    second = "missing from a snapshot of that release" if other is None else _statement(rows, rules, other)
    more = f" At least {count - 1:,} more rows conflict." if count > 1 else ""
    keys = "" if rows.layout.keys else " If the rows belong to different entities, name those in keys=."
    return ConflictError(
        f"{_spell(rows, rows.layout.order, one)} is {_statement(rows, rules, one)} and {second}.{more} "
        "A release states one value for a period. Correct the rows, give a revision its own release time, "
        f"or pass on_conflict='last'.{keys}"
    )


def _statement(rows: Statements, rules: Rules, row: int) -> str:
    place = "the store" if rows.origin[row] <= RESTATED else rules.locate(rows.table[ROW][row].as_py())
    return f"{_spell(rows, tuple(name for name in rows.layout.values if name != PRESENT), row)} in {place}"


def _spell(rows: Statements, names: tuple[str, ...], row: int) -> str:
    cells = ((name, rows.table[name][int(row)].as_py()) for name in names[:8])
    return "(" + ", ".join(f"{name}={'null' if value is None else value}" for name, value in cells) + ")"
