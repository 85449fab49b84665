"""The messages for rows that cannot all be true."""

from asknown._ingest import guesses
from asknown._ingest.received import ROW
from asknown._ingest.statements import PLAIN, RESTATED, Rules, Statements
from asknown._storage.layout import PRESENT
from asknown.errors import ConflictError


def back_dated(rows: Statements, rules: Rules, row: int) -> ConflictError:
    return ConflictError(
        f"{spell(rows, rows.layout.cell, row)} is {_statement(rows, rules, row)}, but the store has another "
        "value. delay= would date this revision as though it were the first release. "
        "Load it with released_at=, the time at which it was published or downloaded."
    )


def moved_end(rows: Statements, rules: Rules, count: int, row: int) -> ConflictError:
    """`row` is a stored withdrawal, and the row before it is the batch's, which outlasts it."""
    more = f" At least {count - 1:,} more ends have moved." if count > 1 else ""
    return ConflictError(
        f"{spell(rows, rows.layout.order, row)} is where a range ended in an earlier load, but it still holds "
        f"then in {rules.locate(rows.table[ROW][row - 1].as_py())}.{more} If this table corrects the earlier "
        "one, pass on_conflict='last'. If it is the older of the two, leave it out."
    )


def conflict(rows: Statements, rules: Rules, count: int, one: int, other: int | None) -> ConflictError:
    """Two rows disagree or, with no `other`, one row disagrees with a snapshot that lacks it."""
    if rules.delayed and other is not None and rows.origin[one] <= RESTATED:
        return back_dated(rows, rules, other)
    second = "missing from a snapshot of that release" if other is None else _statement(rows, rules, other)
    more = f" At least {count - 1:,} more rows conflict." if count > 1 else ""
    fault = f"{spell(rows, rows.layout.order, one)} is {_statement(rows, rules, one)} and {second}.{more}"
    layout, is_in_batch = rows.layout, other is not None and rows.origin[one] >= PLAIN
    stated = rows.table.filter((rows.origin >= PLAIN) & rows.live)
    apart = guesses.identifying(stated, layout.order, layout.values) if is_in_batch else None
    if rows.are_events and is_in_batch:
        ids = list(layout.cell[len(layout.keys) :])
        advice = (
            f"event_id={[*ids, *apart]}"
            if apart
            else f"all the columns that tell them apart, as in event_id={[*ids, 'line']}"
        )
        return ConflictError(
            f"The event id is not unique: {fault} If these are different events, create the log with {advice}. "
            "If one corrects the other, give it a later release time."
        )
    # Any value tells two conflicting rows apart, so only a label beside other values is likely to be a key.
    if apart and len(apart) < len(layout.values) and all(guesses.is_label(stated, name) for name in apart):
        keys = f" If the rows belong to different entities, create the dataset with keys={[*layout.keys, *apart]}."
    else:
        keys = "" if layout.keys else " If the rows belong to different entities, name those in keys=."
    if rules.delayed:
        return ConflictError(
            f"{fault} delay= would date a revision as though it were the first release.{keys} Correct the rows, or "
            "give each the time at which it was published in a released_at column."
        )
    return ConflictError(
        f"{fault} A release states one value for a period.{keys} Correct the rows, give a revision its own "
        "release time, or pass on_conflict='last' to keep only the last."
    )


def _statement(rows: Statements, rules: Rules, row: int) -> str:
    place = "the store" if rows.origin[row] <= RESTATED else rules.locate(rows.table[ROW][row].as_py())
    return f"{spell(rows, tuple(name for name in rows.layout.values if name != PRESENT), row)} in {place}"


def spell(rows: Statements, names: tuple[str, ...], row: int) -> str:
    cells = ((name, rows.table[name][int(row)].as_py()) for name in names[:8])
    return "(" + ", ".join(f"{name}={'null' if value is None else value}" for name, value in cells) + ")"
