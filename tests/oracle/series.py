"""What a series expression is worth at one period, for one entity, inside one vintage."""

from dataclasses import dataclass, replace
from functools import cache, partial

from . import windows
from .anchors import FILLING, anchors, is_overdue, parts_of
from .functions import ON_LISTS
from .periods import AFTER, BEFORE, is_calendar, parts, period_of, shift
from .trees import ELEMENTWISE, columns, elementwise, method, nodes, operands, or_null, statistic

FILLED = "filled"  # in place of a wait: a column that is filled is not waited for


class Pending(Exception):
    """A label needs a cell that may yet be published."""


@dataclass
class Reading:
    datasets: dict
    keys: dict
    limits: tuple  # the moments that a release must be out by; with none, everything is
    outcomes_only: bool = False

    def __post_init__(self):
        self._vintages, self._transformed = {}, {}
        self.observations, self.window = cache(self.observations), cache(partial(windows.value, self))

    def dataset(self, tree):
        return self.datasets[columns(tree)[0][1]]

    def vintage(self, tree):
        """The vintage of the first column that a tree names."""
        _, name, _, where = columns(tree)[0]
        if (name, where) not in self._vintages:
            dataset = self.datasets[name]
            entity = tuple((self.keys | dict(where))[key] for key in dataset.keys)
            newest = max(dataset.times_out(*self.limits), default=None)
            self._vintages[name, where] = dataset.vintage(entity, newest, self.outcomes_only)
        return self._vintages[name, where]

    def column(self, col):
        return col[2] or next(iter(self.dataset(col).columns))

    def now(self, tree):
        datasets = [self.dataset(col) for col in columns(tree)]
        return min(d.reach(moment) for d in datasets for moment in self.limits or d.times[-1:])

    # Periods

    def frequency(self, tree):
        if tree[0] == "col":
            return self.dataset(tree).frequency
        if tree[0] == "resample":
            return tree[2]
        if windows.is_resampled(tree):
            return tree[2].size
        return self.frequency(next(operand for operand in operands(tree) if columns(operand)))

    def end(self, tree, period):
        frequency = self.frequency(tree)
        return shift(frequency, period, 1) if is_calendar(frequency) else self.dataset(tree).end(period)

    def observations(self, tree):
        if tree[0] == "col":
            return self.vintage(tree).periods
        shared = set.intersection(*(set(self.observations(part)) for part in anchors(tree)))
        return sorted(
            period for period in shared if tree[0] != "filter" or self.value(tree[2], period) is True
        )

    def periods_with_a_value(self, tree):
        """Where any column that a tree names has one."""
        frequency = self.frequency(tree)
        held = {p for col in columns(tree) for p in self.vintage(col).periods if self.holds(col, p)}
        return sorted(
            {windows.belongs_to(self.frequency(columns(tree)[0]), frequency, p) for p in held}
            if is_calendar(frequency)
            else held
        )

    def own_period(self, tree, decision):
        wall = self.dataset(tree).wall(decision)
        if is_calendar(self.frequency(tree)):
            return period_of(self.frequency(tree), wall)
        return max((period for period in self.observations(tree) if period <= wall), default=None)

    def step(self, tree, period, steps):
        if is_calendar(self.frequency(tree)):
            return shift(self.frequency(tree), period, steps)
        observations = self.observations(tree)
        if period not in observations:
            return AFTER if period == AFTER else BEFORE
        place = observations.index(period) + steps
        return BEFORE if place < 0 else AFTER if place >= len(observations) else observations[place]

    def periods_read(self, tree, period):
        """The periods at which a node reads its operands."""
        match tree:
            case ("lag", operand, k):
                return [self.step(operand, period, -k)]
            case ("diff" | "pct_change", operand, k):
                return [self.step(operand, period, -k), period]
            case ("rolling", operand, length, *_):
                return [self.step(operand, period, -k) for k in range(length)]
            case ("resample", operand, coarse, _):
                return parts(self.frequency(operand), coarse, period)
            case ("window", *_):
                return windows.periods_read(self, tree, period)
        return [period]

    # Values

    def value(self, tree, period):
        if tree[0] == "col":
            return self.vintage(tree).value(period, self.column(tree))
        if tree[0] == "window":
            return self.window(tree, period)
        if tree[0] == "nth_release":
            at = self.nth_vintage(tree, period)
            return at and self.back_at(tree, at).value(tree[1], period)
        if tree[0] == "at_age":
            return self.at_age(tree, period).value(tree[1], period) if self.has_any(tree, period) else None
        if tree[0] == "transform":
            return self.transformed(tree).get(period)
        values = [self.value(o, p) for o in operands(tree) for p in self.periods_read(tree, period)]
        present = [value for value in values if value is not None]
        match tree:
            case (name, *_) if name in ELEMENTWISE:
                return elementwise(tree, values)
            case ("lag", *_):
                return values[0]
            case ("diff", *_):
                return or_null(lambda old, new: new - old, *values)
            case ("pct_change", *_):
                return or_null(lambda old, new: new / old - 1, *values)
            case ("rolling", _, length, min_periods, name):
                return statistic(name, present) if len(present) >= (min_periods or length) else None
            case ("resample", _, _, name):
                return statistic(name, values) if present == values and self.holds(tree, period) else None
            case ("settled", *_):
                return values[0] if self.is_settled(tree, period) else None
        raise ValueError(tree)

    def holds(self, tree, period):
        """Whether a period could be the anchor."""
        match tree:
            case ("col", *_) if self.frequency(tree) == "records":
                return period in self.vintage(tree).periods
            case ("col", *_):
                return self.value(tree, period) is not None
            case (name, *_) if name in FILLING and self.frequency(tree) != "records":
                parts = parts_of(tree)
                return period not in (BEFORE, AFTER) and (
                    self.outcomes_only
                    or any(self.holds(part, period) for part in parts)
                    or all(self.is_overdue(part, period) and not self.has(part, period) for part in parts)
                )
            case ("nth_release", *_):
                return self.holds(tree[1], period) and self.nth_vintage(tree, period) is not None
            case ("at_age", operand, _):
                then = self.at_age(tree, period)
                return bool(then) and then.holds(operand, period) and self.holds(operand, period)
            case ("resample", operand, *_):
                return all(self.holds(operand, part) for part in self.periods_read(tree, period))
            case ("window", *_):
                return windows.holds(self, tree, period)
            case ("filter", *_) if windows.is_left_out(self, tree, period):
                return False
            case ("settled", *_) if not self.is_settled(tree, period):
                return False
        return all(self.holds(operand, period) for operand in self._anchors(tree))

    def has(self, tree, period):
        """Whether the columns that set the anchor have a value, whatever `settled` and the like keep."""
        if tree[0] == "col":
            return self.holds(tree, period)
        if tree[0] in FILLING:
            return any(self.has(part, period) for part in parts_of(tree))
        if windows.is_left_out(self, tree, period):
            return False
        return all(self.has(part, p) for part in self._anchors(tree) for p in self._own_parts(tree, period))

    def is_overdue(self, tree, period):
        if tree[0] == "col":
            return is_overdue(self.dataset(tree), self.column(tree), period, self.limits)
        if tree[0] == "settled" and not self.is_settled(tree, period):
            return False
        return all(self.is_overdue(part, p) for part in parts_of(tree) for p in self._own_parts(tree, period))

    def _anchors(self, tree):
        return anchors(tree) if self.frequency(tree) != "records" or tree[0] == "when" else parts_of(tree)

    def _own_parts(self, tree, period):
        return self.periods_read(tree, period) if method(tree) == "resample" else [period]

    def candidates(self, tree, decision):
        """The periods that might be the anchor, newest first."""
        frequency, own = self.frequency(tree), self.own_period(tree, decision)
        if not is_calendar(frequency):
            return [period for period in reversed(self.observations(tree)) if own and period <= own]
        if not any(node[0] in FILLING for node in nodes(tree)):
            return [period for period in reversed(self.periods_with_a_value(tree)) if period <= own]
        return (shift(frequency, own, -back) for back in range(150))

    def has_any(self, tree, period):
        """Whether any column that a tree names has a value, in the vintage from which the tree takes it."""
        match tree:
            case ("col", *_):
                return self.holds(tree, period)
            case ("nth_release", *_):
                return self.nth_vintage(tree, period) is not None
            case ("at_age", operand, _):
                then = self.at_age(tree, period)
                return bool(then) and then.has_any(operand, period)
            case ("resample", operand, *_):
                return any(self.has_any(operand, part) for part in self.periods_read(tree, period))
        return any(self.has_any(operand, period) for operand in operands(tree))

    def all_periods(self, tree):
        """From the first period of which anything was ever stated to the last."""
        frequency = self.frequency(tree)
        if not is_calendar(frequency):
            return self.observations(tree)
        stated = [period_of(frequency, p) for col in columns(tree) for p in self.vintage(col).changes]
        periods = sorted(stated)[:1]
        while periods and periods[-1] < max(stated):
            periods.append(shift(frequency, periods[-1], 1))
        return periods

    def transformed(self, tree):
        """The function gets every period from the first with a value to the last."""
        if tree not in self._transformed:
            _, operand, function = tree
            periods = self.all_periods(operand)
            valued = [p for p in periods if self.has_any(operand, p) and self.value(operand, p) is not None]
            periods = [p for p in periods if valued and valued[0] <= p <= valued[-1]]
            values = [self.value(operand, period) for period in periods]
            self._transformed[tree] = dict(zip(periods, values and ON_LISTS[function](values), strict=True))
        return self._transformed[tree]

    def reaches_age(self, tree, period):
        """The moment at which a period is as old as `at_age` asks."""
        return self.dataset(tree).first_moment_reaching(self.settling(tree, period))

    def at_age(self, tree, period):
        """This reading, gone back to when the period reached the age. None until then."""
        if period in (BEFORE, AFTER):
            return None
        dataset, moment = self.dataset(tree), self.reaches_age(tree, period)
        if not all(dataset.is_out(moment, limit) for limit in self.limits or dataset.times[-1:]):
            return None
        return self.back_at(tree, max(dataset.times_out(moment), default=None))

    def settling(self, tree, period):
        if period in (BEFORE, AFTER):  # nothing is stored there, so nothing can be provisional
            return BEFORE
        return self.dataset(tree).add(self.end(tree, period), tree[2])

    def is_settled(self, tree, period):
        return period != AFTER and self.settling(tree, period) <= self.now(tree)  # it has yet to end

    def back_at(self, tree, released):
        earlier = replace(self)
        earlier._vintages[columns(tree)[0][1::2]] = self.vintage(tree).earlier(released)
        return earlier

    def is_opening_stock(self, tree, period):
        vintage = self.vintage(tree)
        named = [] if self.frequency(tree) == "records" else map(self.column, columns(tree))
        newest = max(filter(None, map(vintage.opening_stock, {None, *named})), default=None)
        if newest is None or period in (BEFORE, AFTER):
            return False
        dataset, frequency = self.dataset(tree), self.frequency(tree)
        if frequency != dataset.frequency and is_calendar(dataset.frequency):
            return windows.last_part(dataset, frequency, period) <= newest
        return self.end(tree, period) <= dataset.end(newest)

    def nth_vintage(self, tree, period):
        _, operand, n = tree
        if self.is_opening_stock(tree, period):
            return None
        holding = [at for at in self.vintage(tree).times if self.back_at(tree, at).has(operand, period)]
        return holding[n - 1] if len(holding) >= n else None

    # Times

    def changes(self, tree, period, lags):
        """The last changes of the cells at a period, with or without those that its lags read."""
        if tree[0] == "col":
            return [self.vintage(tree).last_change(period, self.column(tree))]
        if tree[0] == "nth_release":
            return [self.nth_vintage(tree, period)]
        if tree[0] == "at_age":
            return [self.at_age(tree, period) and self.reaches_age(tree, period)]
        if tree[0] == "transform" and lags:
            return self.changes(tree[1], period, lags) + self._changes_anywhere(tree[1], period)
        periods = self.periods_read(tree, period) if lags or method(tree) == "resample" else [period]
        return [at for operand in operands(tree) for p in periods for at in self.changes(operand, p, lags)]

    def _changes_anywhere(self, tree, period):
        """A function's value may move with any period of its input."""
        periods = [] if period in (BEFORE, AFTER) else self.all_periods(tree)
        return [at for each in periods for at in self.changes(tree, each, lags=False)]

    def resolved(self, tree, period, wait):
        """The moments at which a label stopped waiting for each thing that it reads. Raises Pending."""
        if tree[0] == "col":
            return self._cell_resolved(tree, period, wait)
        if tree[0] == "nth_release":
            return self._nth_resolved(tree, period, wait)
        if tree[0] == "at_age":
            if period == BEFORE:
                return self.resolved(tree[1], period, wait)
            if not self.at_age(tree, period) and wait in (None, FILLED):
                raise Pending
            return self.changes(tree, period, lags=False)
        if tree[0] == "transform":
            return self.resolved(tree[1], period, wait) + self._changes_anywhere(tree[1], period)
        if not windows.is_closed(self, tree, period):
            raise Pending
        periods = self.periods_read(tree, period)
        waits = {part: wait if part in self._anchors(tree) else wait or FILLED for part in parts_of(tree)}
        moments = [at for part in waits for p in periods for at in self.resolved(part, p, waits[part])]
        if (
            tree[0] == "settled"
            and period != BEFORE
            and (wait in (None, FILLED) or self.is_settled(tree, period))
        ):
            moments += self._settled_at(tree, period)
        return moments

    def waits(self, tree, period):
        """The moments at which a period, lags aside, had settled. Raises Pending."""
        moments = [
            at for part in parts_of(tree) for p in self._own_parts(tree, period) for at in self.waits(part, p)
        ]
        if tree[0] == "at_age":
            return moments + self.resolved(tree, period, None)
        return moments + self._settled_at(tree, period) if tree[0] == "settled" else moments

    def _settled_at(self, tree, period):
        if not self.is_settled(tree, period):
            raise Pending
        return [self.dataset(tree).first_moment_reaching(self.settling(tree, period))]

    def _cell_resolved(self, col, period, wait):
        vintage, column = self.vintage(col), self.column(col)
        moments = [vintage.last_change(period, column)]
        if wait or self.holds(col, period):
            return moments
        if not (given_up := vintage.first_value_after(period, column)):
            raise Pending
        return [*moments, given_up]

    def _nth_resolved(self, tree, period, wait):
        if at := self.nth_vintage(tree, period):
            return [at]
        if wait in (None, FILLED) and self.has(tree[1], period) and not self.is_opening_stock(tree, period):
            raise Pending
        return self.resolved(tree[1], period, wait)
