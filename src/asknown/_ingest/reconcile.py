"""Works out which rows to add, so that any order of loading gives the same answers.

A snapshot states every cell that it covers, but only its changes are stored. So the stored snapshots
near the batch are first spelt out in full. All statements are then put in order, and each is kept if
a reader could not do without it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from asknown._ingest import conflicts
from asknown._ingest.received import ORIGIN, ROW
from asknown._ingest.statements import NONE, OMITTED, PLAIN, RESTATED, STORED, Rules, Statements
from asknown._model.batch import BASIS, CARRIED, IMPLIED, STATED
from asknown._storage.arrays import starts
from asknown._storage.columns import changes, has_value, integers
from asknown._storage.snapshots import ALWAYS, NEVER, Snapshots
from asknown._storage.sorting import match, sort_by
from asknown._time.duration import SECOND
from asknown._time.times import Array


@dataclass
class Winners:
    """One statement for each cell and release, and how it stands to the store's own."""

    rows: Statements
    twin: Array
    """How the store states the same cell and release: by a row (STORED), by a snapshot (RESTATED), or NONE."""
    overrides: Array
    """Whether the batch's row replaces a different one of the store's, as under `on_conflict="last"`."""
    rewritten: Array
    """Whether the stored statement must be written again, with a firmer basis or as a cancellation."""
    overruled: int = 0
    """How many of the batch's rows lost to a row that differs."""
    duplicate: int = 0
    """How many of them were copies of the row that won."""


@dataclass(frozen=True)
class Comparison:
    """How a batch bears on one range of entities."""

    winners: Winners
    news: Array
    """Which of the winners change what a reader sees."""
    stored_snapshots: Snapshots
    to_write: pa.Table


SnapshotsOf = Callable[[pa.Table], Snapshots]


def reconcile(
    stored: pa.Table, stated: pa.Table, old: SnapshotsOf, new: SnapshotsOf, rules: Rules
) -> Comparison:
    """Compares one range of entities. `old` and `new` give the store's snapshots and the batch's."""
    layout = rules.layout
    table = stated
    if len(stored):
        stored = stored.append_column(ORIGIN, pa.array(np.full(len(stored), STORED, np.int8)))
        before = Statements(stored.append_column(ROW, pa.array(np.full(len(stored), -1))), layout)
        restated = _restate(before, old(before.entities), new(before.entities), stated)
        table = sort_by(pa.concat_tables([before.table, *restated, stated]), layout.order)
    statements, recast = _settle_cancellations(Statements(table.combine_chunks(), layout))
    winners = _settle_ties(statements, recast, rules)
    if len(stored) and rules.ends_known_until > ALWAYS:
        winners = _settle_moved_ends(winners, rules)
    snapshots = old(winners.rows.entities), new(winners.rows.entities)
    if any(snapshots):
        winners = _withdraw_omitted(winners, *snapshots, rules)

    rows, twin = winners.rows, winners.twin
    changed = changes(rows.values, rows.starts_cell)
    # A plain repeat is kept, since a release that is loaded later may fall just before it.
    needed = changed | ((rows.origin == PLAIN) & (twin == NONE) & ~_already_carried(winners))
    keep = np.where(twin == STORED, winners.overrides | winners.rewritten, needed)
    if rules.delayed:
        _refuse_revisions(winners, changed, rules)
        keep &= rows.live

    news = winners.overrides | (changed & (twin == NONE) & (rows.origin >= PLAIN))
    table = rows.table.drop_columns([ORIGIN, ROW])
    return Comparison(winners, news, snapshots[0], table if keep.all() else table.filter(keep))


def _restate(stored: Statements, old: Snapshots, new: Snapshots, stated: pa.Table) -> list[pa.Table]:
    """Spells out as rows the values that stored snapshots repeat.

    Only the snapshots that the batch can affect are needed: those from its first release to the first one after
    its last.
    """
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


def _settle_cancellations(rows: Statements) -> tuple[Statements, Array]:
    """Makes each cancellation of an event null throughout.

    A row cancels its event if it has no time, or if it has no value and an earlier release had one. The
    second result marks the stored rows that this changes, as when that earlier release is loaded last.
    """
    unchanged = rows, np.zeros(len(rows), bool)
    if not rows.are_events or (rows.live.all() and rows.starts_cell.all()):
        return unchanged
    valued, first = has_value(rows.values[1:], len(rows)), np.flatnonzero(rows.starts_cell)
    if (emptied := rows.live & ~valued).any():
        valued_at = np.where(valued & rows.live, rows.release.astype(np.int64), NEVER)
        emptied &= rows.release > np.minimum.reduceat(valued_at, first)[rows.cell]
    if not (cancels := emptied | (valued & ~rows.live)).any():
        return unchanged
    table = rows.copied(np.arange(len(rows)), blank=cancels)
    return Statements(table, rows.layout), emptied & (rows.origin == STORED)


def _settle_ties(rows: Statements, recast: Array, rules: Rules) -> Winners:
    """Picks one row for each cell and release. The last one wins, but rows that differ are refused by default.

    A withdrawal that was only implied gives way to any other row, and is no conflict.
    """
    is_start = rows.starts_cell | starts([rows.release], len(rows))
    if is_start.all():
        twin = np.where(rows.origin <= RESTATED, rows.origin, NONE)
        return Winners(rows, twin, np.zeros(len(rows), bool), recast)
    first, group = np.flatnonzero(is_start), np.cumsum(is_start) - 1
    basis = np.minimum.reduceat(rows.basis, first)
    contenders = np.flatnonzero((rows.basis != IMPLIED) | (basis[group] == IMPLIED))
    leads = starts([group[contenders]], len(contenders))
    if not rules.last_wins or rules.delayed:  # under a delay, the last value would be a back-dated revision
        later, earlier = contenders[~leads], contenders[np.flatnonzero(~leads) - 1]
        if (clash := rows.differ(earlier, later)).any():
            raise conflicts.conflict(rows, rules, clash.sum(), earlier[clash][0], later[clash][0])
    winner = contenders[np.roll(leads, -1)]
    twin = np.where(rows.origin[first] <= RESTATED, rows.origin[first], NONE)
    contested = (twin != NONE) & (winner != first)
    overrides = np.zeros(len(first), bool)
    overrides[contested] = rows.differ(first[contested], winner[contested])
    losers = np.flatnonzero((rows.origin >= PLAIN) & (np.arange(len(rows)) != winner[group]))
    overruled = int(np.count_nonzero(rows.differ(losers, winner[group[losers]])))
    settled = Statements(rows.copied(winner, **{BASIS: basis}), rows.layout)
    rewritten = (basis < rows.basis[first]) | recast[first]
    return Winners(settled, twin, overrides, rewritten, overruled, len(losers) - overruled)


def _settle_moved_ends(winners: Winners, rules: Rules) -> Winners:
    """Finds the stored withdrawals of rows that the batch says held for longer.

    They are refused by default. If the last wins, each takes the values of the row that it had ended.
    """
    rows = winners.rows
    moved = (rows.origin == STORED) & (rows.basis == IMPLIED) & ~rows.live
    moved &= rows.follows(rows.live & (rows.origin == PLAIN)) & (rows.release < rules.ends_known_until)
    if pa.types.is_timestamp(rows.table["released_at"].type):
        # An end just before its successor is no gap, so a table that has both rows does not state it.
        moved &= rows.superseded - rows.release > SECOND
    if not moved.any():
        return winners
    if not rules.last_wins:
        raise conflicts.moved_end(rows, rules, int(moved.sum()), int(moved.argmax()))
    marks = {ORIGIN: np.where(moved, RESTATED, rows.origin), BASIS: rows.basis}
    table = rows.copied(np.arange(len(rows)) - moved, released_at=rows.release, **marks)
    return replace(winners, rows=Statements(table, rows.layout), overrides=winners.overrides | moved)


def _withdraw_omitted(winners: Winners, old: Snapshots, new: Snapshots, rules: Rules) -> Winners:
    """Adds a null wherever a snapshot lacks a cell that had a value."""
    rows = winners.rows
    places = (*rows.places, rows.release)
    is_new = rows.origin >= PLAIN
    dropped = new.cover(rows.live & ~is_new, *places)
    intrudes = old.cover(rows.live & (winners.twin == NONE), *places)
    if (clash := dropped | intrudes).any() and not rules.last_wins:
        raise conflicts.conflict(rows, rules, int(clash.sum()), int(np.argmax(clash)), None)

    by_new = new.after(*places)
    omitted_at = np.where(is_new, np.minimum(by_new, old.after(*places)), by_new) if old else by_new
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
    return replace(
        winners,
        rows=Statements(table, rows.layout),
        twin=np.where(added, NONE, winners.twin[source]),
        overrides=(winners.overrides | dropped)[source] & ~added,
        rewritten=winners.rewritten[source] & ~added,
    )


def _already_carried(winners: Winners) -> Array:
    """Marks the rows that only carry a value into a download's first day, where the store has that vintage."""
    rows = winners.rows
    carried = rows.basis == CARRIED
    if carried.any():
        vintage = pa.table({"entity": rows.places[0], "release": rows.release})
        known = vintage.filter(winners.twin == STORED).group_by(vintage.column_names).aggregate([])
        carried &= match(vintage.columns, known.columns, len(rows)) >= 0
    return carried


def _refuse_revisions(winners: Winners, changed: Array, rules: Rules) -> None:
    """Refuses a changed value under `delay=`, which would date it as though it were the first release."""
    rows = winners.rows
    has_other_value = np.isin(rows.cell, rows.cell[changed & ~rows.starts_cell])
    revises = winners.overrides | (has_other_value & (rows.live | changed) & (winners.twin == NONE))
    if revises.any():
        raise conflicts.back_dated(rows, rules, int(np.argmax(revises)))
