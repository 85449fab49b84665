"""Which periods or events a window holds. `reading` is the `Reading` of one entity's vintage."""

from datetime import datetime
from fractions import Fraction

from .anchors import FILLING
from .periods import AFTER, BEFORE, DAY, TICK, add, is_calendar, is_date, midnight, period_of, shift, shown
from .summaries import summary
from .trees import columns, elementwise, nodes, operands

FAR = datetime(2000, 1, 1)


def includes(closed, start, time, end):
    return (start <= time if closed in ("left", "both") else start < time) and (
        time < end if closed in ("left", "none") else time <= end
    )


def belongs_to(fine, coarse, period):
    """The period of a lower frequency that holds this one. A week goes with its last day."""
    return period_of(coarse, shown(fine, period))


def last_part(dataset, coarse, period):
    """The last of a dataset's own periods that one of a lower frequency can hold."""
    end = shift(coarse, period, 1)
    if not is_calendar(dataset.frequency):
        return end - (DAY if dataset.observed_by == "day" else TICK)
    return shift(dataset.frequency, period_of(dataset.frequency, end), -1)


def is_resampled(tree):
    return tree[0] == "window" and tree[2].method == "resample"


# Series


def paired(tree):
    """A tree that has the periods which a window's one or two operands share."""
    return ("+", *operands(tree)) if tree[2].other else tree[1]


def periods_read(reading, tree, period, withdrawn=True):
    """Oldest first. `withdrawn` periods before the first value are in no window, but their going changed it."""
    window, both = tree[2], paired(tree)
    if window.method == "resample":
        return parts(reading, tree, period)
    if isinstance(window.size, int):
        back = (window.offset or 0) + (window.closed == "left")
        return [reading.step(both, period, -back - k) for k in reversed(range(window.size))]
    if isinstance(window.offset, int):
        period = reading.step(both, period, -window.offset)
    if period in (BEFORE, AFTER):
        return [period] if withdrawn else []
    frequency, dataset, end = reading.frequency(both), reading.dataset(both), reading.end(both, period)
    if window.size is None:
        last = reading.step(both, period, -1) if window.closed == "left" else period
        if not is_calendar(frequency):
            return [each for each in reading.observations(both) if each <= last]
        begun = reading.periods_with_a_value(both)
        if withdrawn:
            stated = (each for col in columns(both) for each in reading.vintage(col).changes)
            begun = [last, *(period_of(frequency, each) for each in stated)]
        return between(frequency, min(begun), last) if begun else []
    end = dataset.add(end, window.offset, -1) if isinstance(window.offset, str) else end
    start = dataset.add(end, window.size, -1)
    candidates = (
        reading.observations(both)
        if not is_calendar(frequency)
        else between(frequency, shift(frequency, period_of(frequency, start), -1), period)
    )
    return [each for each in candidates if includes(window.closed, start, reading.end(both, each), end)]


def between(frequency, first, last):
    found = []
    while first <= last:
        found.append(first)
        first = shift(frequency, first, 1)
    return found


def parts(reading, tree, period):
    """The periods that make up one of a lower frequency, or as many as are out of the unfinished one."""
    both, coarse = paired(tree), tree[2].size
    fine = reading.frequency(both)
    if period in (BEFORE, AFTER):
        return [period]
    candidates = (
        reading.observations(both)
        if not is_calendar(fine)
        else between(fine, period_of(fine, period), shift(coarse, period, 1))
    )
    last = newest_part(reading, tree, period) or AFTER
    return [part for part in candidates if belongs_to(fine, coarse, part) == period and part <= last]


def newest_part(reading, tree, period):
    """The operand's newest period, if this is the unfinished period that holds it."""
    both = paired(tree)
    if not tree[2].partial or reading.outcomes_only:
        return None
    periods, fine = reading.periods_with_a_value(both), reading.frequency(both)
    if is_calendar(fine) and any(node[0] in FILLING for node in nodes(both)):  # An overdue period counts too.
        periods = sorted(
            {*periods, *(shift(fine, period_of(fine, reading.now(both)), k) for k in range(-99, 9))}
        )
    newest = next((p for p in reversed(periods) if reading.holds(both, p)), None)
    return newest if newest and belongs_to(reading.frequency(both), tree[2].size, newest) == period else None


def is_closed(reading, tree, period):
    """Irregular data has all of a period once it has an observation that ends with that period or later."""
    if (
        not is_resampled(tree)
        or is_calendar(reading.frequency(both := paired(tree)))
        or newest_part(reading, tree, period)
    ):
        return True
    shared = set.intersection(*(set(reading.vintage(col).periods) for col in columns(both)))
    return any(reading.end(both, each) >= shift(tree[2].size, period, 1) for each in shared)


def is_left_out(reading, tree, period):
    """Whether an observation fails its filter, or a resampled period has no parts or may get more."""
    if tree[0] == "filter":
        return not is_calendar(reading.frequency(tree)) and reading.value(tree[2], period) is not True
    return is_resampled(tree) and not (parts(reading, tree, period) and is_closed(reading, tree, period))


def holds(reading, tree, period):
    own = parts(reading, tree, period) if is_resampled(tree) else [period]
    return not is_left_out(reading, tree, period) and all(reading.holds(paired(tree), part) for part in own)


def value(reading, tree, period):
    _, operand, window = tree
    periods = periods_read(reading, tree, period, withdrawn=False)
    slots = [
        (place, reading.value(operand, each), window.other and reading.value(window.other, each))
        for place, each in enumerate(periods)
    ]
    if window.method == "resample":
        return summary(window, slots, len(slots)) if holds(reading, tree, period) else None
    least = (
        window.min_periods
        if window.min_periods is not None
        else window.size
        if isinstance(window.size, int)
        else 1
    )
    if window.method != "ewm":
        return summary(window, slots, least)
    if isinstance(window.half_life, str):
        ends = [reading.end(operand, each) for each in periods]
        weights = [faded(reading.dataset(tree).between(end, ends[-1]), window.half_life) for end in ends]
    else:
        kept = (
            0.5 ** (1 / window.half_life) if window.half_life else 1 - (window.alpha or 2 / (window.span + 1))
        )
        weights = [kept**age for age in reversed(range(len(slots)))]
    return summary(window, slots, least, weights)


def faded(age, half_life):
    return 0.5 ** (age / (add(FAR, half_life) - FAR))


# Events


def of_event(reading, tree, row):
    """A tree's value for one event, or for one that is not there."""
    if tree[0] == "col":
        log = reading.dataset(tree)
        return row and (row[reading.column(tree)] if log.columns else True)
    return elementwise(tree, [of_event(reading, operand, row) for operand in operands(tree)])


def happened(log, row):
    return midnight(row["observed_at"]) if log.observed_by == "day" else log.wall(row["observed_at"])


def events(reading, tree, at, start, end, closed):
    """(id, row) for those that pass the tree's filters and lie between two times, by time and then by id."""
    log, vintage = reading.dataset(tree), reading.vintage(tree)
    if is_date(at):  # The midnight that ends a day belongs to the next.
        start, end = start and start - TICK, end - TICK
    if log.observed_by == "day":  # An end is then the whole day that holds it.
        start, end = start and midnight(start.date()), midnight(end.date())
    conditions = [node[2] for node in nodes(tree) if node[0] == "filter"]
    found = [
        (event, row)
        for event in vintage.periods
        if (row := vintage.row(event)) and all(of_event(reading, each, row) is True for each in conditions)
        if includes(closed, start or BEFORE, happened(log, row), end)
        if start or happened(log, row) >= midnight(log.since)
    ]
    return sorted(found, key=lambda event: happened(log, event[1]))


def event_ends(log, window, at):
    """Where the window starts, if it is a length of time, and where it ends."""
    now = log.reach(at)
    if window.method == "within":
        return now, log.add(now, window.size)
    end = log.add(now, window.offset, -1) if isinstance(window.offset, str) else now
    return log.add(end, window.size, -1) if isinstance(window.size, str) else None, end


def is_complete(reading, tree, at):
    """Whether the log has a release by which all the events in a label's window were due."""
    log, window = reading.dataset(tree), tree[2]
    end = event_ends(log, window, at)[1]
    if window.closed in ("left", "none"):
        end -= DAY if log.observed_by == "day" else TICK * is_date(at)
    return reading.vintage(tree).first_release_reaching(log.add(end, log.reported_within))


def event_window(reading, tree, at):
    _, operand, window = tree
    log = reading.dataset(tree)
    start, end = event_ends(log, window, at)
    needs_its_day = window.closed in ("left", "both") and log.observed_by == "day"
    if (start - DAY * needs_its_day if start else end) < midnight(log.since):
        return None
    if window.method != "within" and not reading.vintage(tree).dataset_times:
        return None
    rows, least = [row for _, row in events(reading, tree, at, start, end, window.closed)], 0
    if isinstance(window.size, int):
        skipped = window.offset if isinstance(window.offset, int) else 0
        rows, least = rows[: max(len(rows) - skipped, 0)][-window.size :], window.size
    slots = [
        (Fraction(log.between(FAR, happened(log, row)) // TICK, DAY // TICK), x, y)
        for row in rows
        if (x := of_event(reading, operand, row)) is not None
        if (y := of_event(reading, window.other, row) if window.other else 0) is not None
    ]
    weights = None
    if window.method == "ewm":
        weights = [faded(log.between(FAR, end) - float(days) * DAY, window.half_life) for days, _, _ in slots]
    return summary(window, slots, least if window.min_periods is None else window.min_periods, weights)


def picked_event(reading, tree, at):
    """What `latest` or `first` gives on an event log, or the time of that event."""
    method, pick = tree[0], tree if tree[0] in ("latest", "first") else tree[1]
    pick = pick if pick[0] in ("latest", "first") else ("latest", pick, None)
    log, operand = reading.dataset(tree), pick[1]
    found = [
        each
        for each in events(reading, operand, at, None, log.reach(at), None)
        if of_event(reading, operand, each[1]) is not None
    ]
    _, row = found[-1 if pick[0] == "latest" else 0] if found else (None, None)
    ended = row and happened(log, row) + DAY * (log.observed_by == "day")
    if row and pick[0] == "latest" and pick[2] and log.reach(at) > log.add(ended, pick[2]):
        row = None
    if method in ("latest", "first"):
        return of_event(reading, operand, row)
    return row and (log.between(ended, log.reach(at)) if method == "age" else row["observed_at"])
