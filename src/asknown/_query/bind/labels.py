"""Checks a label's horizon, `wait=` and `gaps=` against its series."""

from asknown._model.nodes import Call, walk
from asknown._query.bind.binder import Binder
from asknown._query.bind.types import constant, result_type
from asknown._query.evaluate.gaps import FilledForward, FilledWith, FilledWithNewest, Observed
from asknown._query.evaluate.series import Series
from asknown._query.fetch.axis import Periods
from asknown._query.fetch.readings import Selection
from asknown._query.fetch.survey import Survey
from asknown._time.duration import Duration
from asknown.errors import InputError


def label_parts(binder: Binder, node: Call) -> tuple[Series, dict[Selection, Survey]]:
    """The series that a label over periods reads, with its gaps filled, and the surveys of its datasets."""
    series, (horizon,), wait, gaps = (
        binder.periodic(node),
        node.arguments,
        node.options["wait"],
        node.options["gaps"],
    )
    frequency = series.axis.frequency
    if node.options.get("closed"):
        raise InputError(f"{node}: closed= is for event logs, and this is {frequency} data. Leave it out.")
    if len(node.operands) > 1 and gaps not in (None, "drop", "skip"):
        raise InputError(f"{node} reads two series, so one value cannot fill their gaps. Use gaps='skip'.")
    if isinstance(horizon, Duration) and frequency != "irregular":
        raise InputError(
            f"{node}: a horizon of {horizon.text!r} is for events and irregular data, and this is {frequency} "
            "data. Give the number of periods."
        )
    if horizon and any(source.dataset.spec.observed_by is None for source in series.sources):
        raise InputError(
            f"{node}: these records have no observed_at, so none follows the decision's own. "
            "Load them with the period that each describes."
        )
    if wait is not None and not (isinstance(series.axis, Periods) or frequency == "irregular"):
        raise InputError(
            f"{node}: wait= counts from a missing period's end, and records have none. Leave it out."
        )
    if wait is None and gaps not in (None, "drop"):
        raise InputError(
            f"{node}: gaps={gaps!r} needs wait=, which says how long after its end a period is given up. "
            "Add the longest that a value may be late, such as wait='3mo'."
        )
    surveys = {source: binder.surveys.of(source.dataset) for source in series.sources}
    for survey in surveys.values() if wait is not None else ():
        binder.surveys.preparations += [survey.releases, survey.reached]
    if wait is not None and frequency == "irregular":
        series = Observed.of(series)
    return _filled(node, series, gaps), surveys


def refuse_waiting(node: Call) -> None:
    """An event log has no use for `wait=` and `gaps=`."""
    if node.options["wait"] is not None or node.options["gaps"] is not None:
        raise InputError(
            f"{node}: an event log has no gaps, and waits by its reported_within. Leave these out."
        )


def _filled(node: Call, series: Series, gaps: str | float | None) -> Series:
    if gaps in (None, "drop"):
        return series
    if any(isinstance(part, Call) and part.operator == "nth_release" for part in walk(node.operand)):
        series = FilledWithNewest.of(series, causal=False)
    if gaps == "skip":
        return series
    if gaps == "last":
        return FilledForward.of(series, causal=False)
    filler = constant(node, False if gaps == "false" else gaps, series.type)
    return FilledWith.of(series, filler, type=result_type(node, "fill_null", [series, filler]))


def is_on_events(binder: Binder, node: Call) -> bool:
    """Whether the label reads an event log, over a duration."""
    return isinstance(node.arguments[0], Duration) and binder.series(node.operand).axis.frequency == "events"
