"""The messages for rows that cannot all be true."""

from __future__ import annotations

import pyarrow as pa

from asknown._ingest.received import ROW
from asknown._ingest.statements import PLAIN, RESTATED, Rules, Statements
from asknown._storage.layout import PRESENT
from asknown._storage.sorting import distinct
from asknown.errors import ConflictError


def back_dated(rows: Statements, rules: Rules, row: int) -> ConflictError:
    return ConflictError(
        f"{spell(rows, rows.layout.cell, row)} is {_statement(rows, rules, row)}, but the store has another "
        "value. delay= would date this revision as though it were the first release. "
        "Load it with released_at=, the time at which it was published or downloaded."
    )


def conflict(rows: Statements, rules: Rules, count: int, one: int, other: int | None) -> ConflictError:
    """Two rows disagree or, with no `other`, one row disagrees with a snapshot that lacks it."""
    if rules.delayed and other is not None and rows.origin[one] <= RESTATED:
        return back_dated(rows, rules, other)
    second = "missing from a snapshot of that release" if other is None else _statement(rows, rules, other)
    more = f" At least {count - 1:,} more rows conflict." if count > 1 else ""
    fault = f"{spell(rows, rows.layout.order, one)} is {_statement(rows, rules, one)} and {second}.{more}"
    if rows.are_events and other is not None and rows.origin[one] >= PLAIN:
        return ConflictError(f"The event id is not unique: {fault} {_better_id(rows)}")
    keys = "" if rows.layout.keys else " If the rows belong to different entities, name those in keys=."
    return ConflictError(
        f"{fault} A release states one value for a period. Correct the rows, give a revision its own release "
        f"time, or pass on_conflict='last'.{keys}"
    )


def _better_id(rows: Statements) -> str:
    """Names a column that would tell the batch's events apart, if there is one."""
    layout, stated = rows.layout, rows.table.filter((rows.origin >= PLAIN) & rows.live)
    ids = list(layout.cell[len(layout.keys) :])
    usable = [name for name in layout.values if stated[name].type in (pa.string(), pa.int64())]
    # An amount may differ by chance, so columns that look like ids are tried first.
    usable.sort(key=lambda name: (not name.lower().endswith("id"), stated[name].type != pa.string()))
    for name in usable:
        if not stated[name].null_count and len(distinct(stated.select([*layout.order, name]))) == len(stated):
            return (
                f"If these are different events, create the log with event_id={[*ids, name]}. "
                "If one corrects the other, give it a later release time."
            )
    return (
        f"If these are different events, create the log with all the columns that tell them apart, as in "
        f"event_id={[*ids, 'line']}. If one corrects the other, give it a later release time."
    )


def _statement(rows: Statements, rules: Rules, row: int) -> str:
    place = "the store" if rows.origin[row] <= RESTATED else rules.locate(rows.table[ROW][row].as_py())
    return f"{spell(rows, tuple(name for name in rows.layout.values if name != PRESENT), row)} in {place}"


def spell(rows: Statements, names: tuple[str, ...], row: int) -> str:
    cells = ((name, rows.table[name][int(row)].as_py()) for name in names[:8])
    return "(" + ", ".join(f"{name}={'null' if value is None else value}" for name, value in cells) + ")"
