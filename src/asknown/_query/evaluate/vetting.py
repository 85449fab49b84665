"""Refuses a label whose rows show that it would be biased or would mix vintages. Every output passes here."""

from dataclasses import replace

import numpy as np

from asknown._query.evaluate.labels import Outcome, Restated
from asknown._query.evaluate.terms import Block, Picked, Term, leaves, with_inputs
from asknown._query.fetch.axis import Observations
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import sources_of
from asknown._query.fetch.silences import usual_silence
from asknown._query.values import RunLength, is_null, to_arrow
from asknown._storage.columns import differ
from asknown._storage.dataset import Dataset
from asknown._time.duration import DAY, duration
from asknown._time.times import Array
from asknown.errors import InputError


def looked_ahead_in(label: Term) -> frozenset[Dataset]:
    """The stored datasets whose outcomes the label reads, for its own entity or for its peers."""
    outcomes = (leaf for term in with_inputs([label]) for leaf in leaves(term) if isinstance(leaf, Outcome))
    return frozenset(stored for source in sources_of(outcomes) for stored in source.dataset.origins)


def vet(term: Term, block: Block, label: RunLength, ahead: frozenset[Dataset]) -> None:
    """Raises an `InputError` that gives the words to add. A fold's rows were vetted at the view's cutoff.

    The term is a label, or a part of one that is read for each peer. The whole label looks `ahead` in these.
    """
    if block.outcome.limits:
        return
    for outcome in (leaf for leaf in leaves(term) if isinstance(leaf, Outcome)):
        if outcome.gaps is None and (lost := outcome.lost(block)) is not None:
            if (lost := lost & is_null(label.decoded())).any():
                raise InputError(_survivors_only(outcome, block, int(lost.argmax())))
        if outcome.fills_deleted(block):
            raise InputError(
                f"{outcome.node} would fill periods whose values were published and later withdrawn, as a snapshot "
                "of only the newest periods does. Read them as they were published, with .nth_release(1) before "
                "the label. If each file held only new rows, load them again with snapshot=False."
            )
    for leaf in () if block.cutoff.hindsight else leaves(term):
        if isinstance(leaf, Restated) and not any(isinstance(part, Outcome) for part in leaves(term)):
            _refuse_withdrawn(leaf, block, is_null(label.decoded()))
        if isinstance(leaf, Picked) and not leaf.says_vintage:
            if any(ahead.intersection(source.dataset.origins) for source in leaf.sources):
                _refuse_revised(leaf, block, ~is_null(label.decoded()))


def _survivors_only(label: Outcome, block: Block, row: int) -> str:
    node, source = label.node, next(source for source in label.sources if source.row_keys)
    survey, time = label.surveys[source], block.outcome.cutoff.last_visible(source.dataset)
    cursor = block.outcome.cursor(source)
    example = cursor.cells.entities.slice(cursor.entity[row], 1).to_pylist()
    horizon = label.horizon
    if label.series.axis.frequency == "records":
        return (
            f"{node} is null for entities whose records were withdrawn or have stopped. The rows that are left would "
            'be survivors. Put .nth_release(1) before it to keep what was withdrawn, or add gaps="drop".'
        )
    if isinstance(horizon, int) and isinstance(label.series.axis, Observations):
        if survey.shared_dates(time).share <= 0.5:
            each = survey.extent(None, time).spacing * label.series.axis.calendar.grid[0]
            horizon = duration(f"{-(-max(horizon, 1) * each // DAY)}d")
    is_boolean = label.series.type == "boolean" or label.keeps_trues
    options = {
        "wait": label.wait or duration(usual_silence(survey, None, time)),
        "gaps": "false" if is_boolean else "skip" if node.statistic else "last",
    }
    advice = replace(node, arguments=(horizon,), options={**node.options, **options}).suffix()
    return (
        f"{node} is null for entities that stopped reporting{''.join(f', such as {keys}' for keys in example)}. "
        f"The rows that are left would be survivors. Say how long to wait and what a missing period means, as in "
        f'{advice}\nChoose the meaning that is true of your data. gaps= takes "false", a number (0 for a loss, -1 '
        'for a delisting return), "last" (the last '
        'value goes on) or, in within(), "skip". gaps="drop" leaves those rows out, which biases the rate.'
    )


def _refuse_withdrawn(leaf: Restated, block: Block, is_lost: Array) -> None:
    if (is_lost & is_null(leaf.values(block)) & ~is_null(leaf.picked.values(block))).any():
        raise InputError(
            f"{leaf.text} is null where the value was withdrawn after the decision, so the rows that are left would "
            f"be survivors. Say what a withdrawal means, as in {leaf.text}.fill_null(0). To follow a value until its "
            "entity leaves, load each snapshot as a period, and use exact() with gaps='last'."
        )


def _refuse_revised(leaf: Picked, block: Block, is_published: Array) -> None:
    points = leaf.points(block)
    then, now = leaf.series.values(points), leaf.series.values(Points(block.cutoff, points.period))
    changed = differ([to_arrow(then, leaf.type)], [to_arrow(now, leaf.type)], len(block))
    if len(rows := np.flatnonzero(changed & is_published & ~is_null(then))):
        was, became = (to_arrow(values, leaf.type)[int(rows[0])].as_py() for values in (then, now))
        text = leaf.text
        raise InputError(
            f"A label reads {text} at the decision and looks ahead in the same dataset, where that value was "
            f"revised later (from {was!r} to {became!r} in one row). So it would mix two vintages. Write "
            f"{text}.restated() to take both from the label's vintage, as for a return, or {text}.as_known() for "
            "the value known then, as for a forecast error."
        )
