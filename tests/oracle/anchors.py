"""Which columns set an expression's anchor, and when a period that has no value is overdue."""

from .periods import DAY, TICK, is_date
from .trees import columns, operands

FILLING = {"fill_null", "is_null", "coalesce"}


def parts_of(tree):
    return [operand for operand in operands(tree) if columns(operand)]


def is_filled(tree):
    return tree[0] in FILLING or (tree[0] != "col" and all(map(is_filled, anchors(tree))))


def anchors(tree):
    """A filled operand, or a branch of `when`, leaves the anchor to the others."""
    parts = [tree[1]] if tree[0] == "when" else parts_of(tree)
    return [part for part in parts if not is_filled(part)] or parts


def first_release_delays(dataset, column, newest, outcomes_only=False):
    """How long each first release had taken by a release: the true ones, and those of opening stocks."""
    true, stock = [], []
    for entity in dataset.entities():
        vintage = dataset.vintage(entity, newest, outcomes_only)
        opening = vintage.opening_stock(column)
        for period, changes in vintage.changes.items():
            valued = [at for at, row in changes if row and (column is None or row[column] is not None)]
            if valued:
                delay = valued[0] - dataset.first_moment_reaching(dataset.end(period))
                (stock if opening and period <= opening else true).append((entity, delay))
    return true, stock


def is_overdue(dataset, column, period, limits):
    """Whether it ended longer ago than any first release of the column had taken, opening stock aside."""
    newest = max(dataset.times_out(*limits), default=None)
    if (column, newest) not in dataset.slowest:
        true, stock = (
            [delay for _, delay in found] for found in first_release_delays(dataset, column, newest)
        )
        dataset.slowest[column, newest] = max(true) if true else min(stock, default=None)
    if (slowest := dataset.slowest[column, newest]) is None:
        return False
    due = dataset.first_moment_reaching(dataset.end(period)) + slowest
    return all(
        dataset.is_out(due + (DAY if is_date(due) else TICK), at) for at in limits or dataset.times[-1:]
    )
