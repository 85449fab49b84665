"""Random well-typed expressions over a world.

A tree's kind is "bool", "text", "number" or "exact". An exact number has met no rounding, so it is
safe to compare with another, to divide by, or to take the logarithm of.
"""

from . import window_questions
from .anchors import FILLING
from .functions import FUNCTIONS
from .periods import is_calendar
from .trees import columns, method, nodes
from .windows import is_resampled

KINDS = {float: "exact", int: "exact", bool: "bool", str: "text"}
COARSER = {"h": ["D"], "D": ["W-SAT", "W-TUE", "W-SUN", "M"], "M": ["Q", "Q", "Y"], "Q": ["Y"]}
DURATIONS = {
    "Y": ["1y", "18mo", "400d"],
    "Q": ["3mo", "100d", "7mo"],
    "M": ["1mo", "2mo", "45d", "0d"],
    "W": ["1w", "10d", "1mo"],
    "h": ["1h", "90min", "3h"],
}
PICKS_VINTAGES = ("nth_release", "at_age")
DAYS = ["1d", "2d", "4d", "1w"]


class Questions:
    windows = 0.3  # the share that come from window_questions

    def __init__(self, world):
        self.world, self.rng = world, world.rng
        self.series_datasets = [d for d in world.datasets.values() if d.observed_by]

    @property
    def durations(self):
        """The first is one period long."""
        return DURATIONS.get(self.world.frequency.split("-")[0], DAYS)

    def duration(self):
        return self.rng.choice(self.durations)

    def source(self, dataset=None):
        dataset = dataset or self.rng.choice([self.world.main, *self.series_datasets])
        fixed = [key for key in dataset.keys if self.rng.random() < 0.2]
        return dataset, tuple((key, self.rng.choice(dataset.keys[key])) for key in fixed)

    def column(self, source):
        dataset, where = source
        if not dataset.columns:
            return ("col", dataset.name, None, where), "bool"
        name = self.rng.choice(list(dataset.columns))
        written = None if len(dataset.columns) == 1 and self.rng.random() < 0.5 else name
        return ("col", dataset.name, written, where), KINDS[dataset.columns[name]]

    # Elementwise

    def unary(self, tree, kind):
        rng = self.rng
        if rng.random() < 0.08:
            return ("is_null", tree), "bool"
        if rng.random() < 0.25:
            fillers = {"bool": [False, True], "text": ["none"]}.get(kind, [0, -1])
            return ("fill_null", tree, rng.choice(fillers)), kind
        if kind == "text":
            return self.boolean(tree, kind)
        if kind == "bool":
            return ("~", tree), kind
        constant = ("constant", rng.choice([2, 0.5, -3]))
        options = [
            (("abs", tree), kind),
            ((rng.choice("+-*"), tree, constant), kind),
            ((rng.choice("+-*"), constant, tree), kind),
            self.boolean(tree, kind),
        ]
        if kind == "exact":
            options += [
                (("log", tree), "number"),
                (("/", constant, tree), "number"),
                (("sqrt", tree), "number"),
            ]
            options += [((rng.choice(["sign", "round"]), tree), kind), (("clip", tree, 0, 4.5), kind)]
            options += [(("is_in", tree, (0, 1, 2.5)), "bool")]
        return rng.choice(options)

    def boolean(self, tree, kind):
        if kind == "text":
            return (self.rng.choice(["==", "!="]), tree, ("constant", "it's flat")), "bool"
        if kind == "exact":
            symbol = self.rng.choice(["<", "<=", ">", ">=", "==", "!="])
            return (symbol, tree, ("constant", self.rng.choice([0, 1, 3, 6.5]))), "bool"
        if kind == "number":
            return (self.rng.choice("<>"), tree, ("constant", 1.2345678)), "bool"
        return tree, kind

    def binary(self, left, right):
        kinds = {left[1], right[1]}
        if len(kinds) == 1 and self.rng.random() < 0.25:
            name = self.rng.choice(["coalesce", "when", "min_horizontal", "max_horizontal"])
            sources = {col[1::2] for tree, _ in (left, right) for col in columns(tree)}
            if name == "when":
                return (name, self.boolean(*left)[0], right[0], left[0]), left[1]
            if name != "coalesce" or len(sources) == 1 or is_calendar(self.world.frequency):
                return (name, left[0], right[0]), left[1]
        if kinds == {"text"}:
            return ("==", left[0], right[0]), "bool"
        if kinds & {"bool", "text"}:
            return (self.rng.choice("&|"), self.boolean(*left)[0], self.boolean(*right)[0]), "bool"
        if kinds == {"exact"} and self.rng.random() < 0.25:
            return (self.rng.choice(["<", ">=", "==", "!="]), left[0], right[0]), "bool"
        symbol = self.rng.choice("+-*/" if right[1] == "exact" else "+-*")
        return (symbol, left[0], right[0]), "exact" if kinds == {"exact"} and symbol != "/" else "number"

    def per_row(self, source, depth):
        if depth == 0:
            return self.column(source)
        operand = self.per_row(source, depth - 1)
        return self.binary(operand, self.column(source)) if self.rng.random() < 0.3 else self.unary(*operand)

    # Series

    def summary(self, tree, kind, names):
        """An operand that statistics can be taken of, the name of one, and the kind that it gives."""
        if kind == "text":
            tree, kind = self.boolean(tree, kind)
        name = self.rng.choice([n for n in names if kind != "bool" or n in ("mean", "sum", "count")])
        return tree, name, "number" if kind == "number" or name in ("mean", "std") else "exact"

    def backward(self, tree, kind, long=False):
        rng = self.rng
        if rng.random() < 0.5 and not long:
            steps = rng.choice([1, 1, 2, 3, 12 if self.world.is_long else 1])
            method = rng.choice(
                {"exact": ["lag", "diff", "pct_change"], "number": ["diff"]}.get(kind, ["lag"])
            )
            return (method, tree, steps), "number" if method == "pct_change" else kind
        tree, name, kind = self.summary(tree, kind, ["mean", "sum", "min", "max", "std", "count"])
        length = rng.randint(9, 40) if long else rng.randint(1, 4)
        min_periods = rng.choice([None, 1, rng.randint(1, length)])
        return ("rolling", tree, length, min_periods, name), kind

    def plain(self, depth, source, settled=True):
        """A series of the world's own frequency. With a source, it reads no other."""
        rng = self.rng
        if depth == 0:
            return self.column(source or self.source())
        operand = self.plain(depth - 1, source, settled)
        draw = rng.random()
        if draw < 0.45:
            return self.backward(*operand)
        if draw < 0.7:
            return self.binary(operand, self.plain(rng.randrange(depth), source, settled))
        if draw < 0.8 and settled:
            return ("settled", operand[0], self.duration()), operand[1]
        return self.unary(*operand)

    def resampled(self, tree, kind):
        tree, name, kind = self.summary(tree, kind, ["mean", "sum", "last"])
        return ("resample", tree, self.rng.choice(COARSER[self.world.frequency]), name), kind

    def transformed(self, tree, kind):
        """Only of simple series in short worlds, as the oracle works out every period in every vintage.

        It does not date a function's results where `settled` moves the input, so that has a test of its own.
        """
        steps = [node[0] for node in nodes(tree)]
        if kind not in ("exact", "number") or self.world.is_long or len(steps) > 3 or "settled" in steps:
            return tree, kind
        return ("transform", tree, self.rng.choice(list(FUNCTIONS))), "number"

    def series(self, source=None):
        """Whether a period was overdue in an earlier vintage is past what the oracle can say, so that is not asked."""
        while True:
            series = self.any_series(source)
            inside = [
                [method(part) for part in nodes(node)]
                for node in nodes(series[0])
                if node[0] in PICKS_VINTAGES
            ]
            if not any(FILLING & {*names} and {"at_age", "resample"} & {*names} for names in inside):
                return series

    def any_series(self, source):
        rng = self.rng
        nth = rng.random() < 0.3
        if nth or self.world.frequency == "records":
            source = source or self.source()
        if rng.random() < self.windows and (not nth or rng.random() < 0.5):
            series = window_questions.series(self, source, settled=not nth)
            return (("nth_release", series[0], rng.choice([1, 2])), series[1]) if nth else series
        series = self.plain(rng.choice([0, 0, 1, 1, 2, 3]), source, settled=not nth)
        resample = self.world.frequency in COARSER and rng.random() < 0.2
        if resample:
            series = self.resampled(*series)
            series = self.backward(*series) if rng.random() < 0.3 else series
        elif rng.random() < (0.4 if self.world.is_long else 0.03):
            series = self.backward(*series, long=True)
            if rng.random() < 0.3:
                series = rng.choice([self.backward, self.unary])(*series)
        if rng.random() < 0.15:
            series = self.transformed(*series)
            series = self.backward(*series) if rng.random() < 0.4 else series
        if nth:
            method, which = rng.choice(
                [("nth_release", rng.choice([1, 1, 2, 3])), ("at_age", self.duration())]
            )
            series = (method, series[0], which), series[1]
            if rng.random() < 0.25:
                series = rng.choice([self.backward, self.backward, self.transformed])(*series)
            if rng.random() < 0.15:
                series = ("settled", series[0], self.duration()), series[1]
            if rng.random() < 0.2 and not resample:
                series = self.binary(series, self.column(source))
            if rng.random() < 0.2:
                series = self.unary(*series)
        return series

    # One value a decision

    def event_window(self, method):
        if method != "any_within" and self.rng.random() < self.windows:
            return window_questions.on_events(self, looks_ahead=method == "within")
        per_event = self.per_row(self.source(), self.rng.choice([0, 0, 1, 2]))
        duration = self.rng.choice([*DAYS, "36h", *(["2w", "1mo"] if method == "rolling" else ["3d"])])
        if method == "any_within":
            return (method, self.boolean(*per_event)[0], duration, None, None), "bool"
        tree, name, kind = self.summary(*per_event, ["sum", "sum", "mean", "min", "max", "std", "count"])
        if method == "rolling":
            return (method, tree, duration, None, name), kind
        return (method, tree, duration, "mean" if name == "std" else name), kind

    def term(self):
        rng = self.rng
        if "profile" in self.world.datasets and rng.random() < 0.2:
            tree, kind = self.per_row(self.source(self.world.datasets["profile"]), rng.choice([0, 1]))
            return ("latest", tree, None), kind
        if self.world.frequency == "events":
            return self.event_window("rolling")
        tree, kind = self.series()
        if rng.random() < 0.4:
            return ("at", tree, rng.choice([-3, -2, -2, -1, -1, 0, 1])), kind
        return ("latest", tree, rng.choice([None, self.duration()])), kind

    def feature(self):
        rng = self.rng
        draw = rng.random()
        if draw < 0.1 and self.world.frequency == "events":
            return window_questions.time_of_event(self)
        if draw < 0.3 and self.world.frequency != "events":
            return self.series()
        if draw < 0.5 and self.world.frequency != "events":
            method = rng.choice(["observed_at", "released_at", "age"])
            one_dating = len({d.dated_by for d in self.series_datasets}) == 1
            return (method, self.series(None if one_dating else self.source())[0]), "clock"
        if draw < 0.65:
            return self.binary(self.term(), self.term())
        return self.unary(*self.term()) if draw < 0.75 else self.term()

    def outcome(self):
        rng = self.rng
        method = rng.choice(["exact", "exact", "within", "any_within", "any_within"])
        if self.world.frequency == "events":
            return self.event_window("within" if method == "exact" else method)
        tree, kind = self.series()
        horizon = rng.choice([-1, 0, 0, 1, 1, 2, 3] if method == "exact" else [1, 2, 2, 3, 4])
        if (
            self.world.frequency == "irregular"
            and not any(map(is_resampled, nodes(tree)))
            and rng.random() < 0.5
        ):
            horizon = rng.choice(DAYS)
        if method == "exact":
            return (method, tree, horizon, *self.waiting(tree, kind, horizon)), kind
        if method == "within":
            tree, name, total = self.summary(tree, kind, ["mean", "sum", "min", "max", "count", "median"])
            return (method, tree, horizon, name, *self.waiting(tree, "exact", horizon, "skip")), total
        tree = self.boolean(tree, kind)[0]
        return (method, tree, horizon, *self.waiting(tree, "bool", horizon)), "bool"

    def waiting(self, tree, kind, horizon, *more):
        """A wait and a meaning for gaps. A random world has entities that stop, so its labels always say."""
        frequency = self.world.frequency
        if frequency == "records" or self.rng.random() < 0.5:
            return None, "drop"
        if frequency == "irregular" and not isinstance(horizon, str):
            return (
                None,
                "drop",
            )  # whether such a horizon can wait depends on the data, so it has a test of its own
        if any(node[0] == "nth_release" for node in nodes(tree)[1:]):
            return self.duration(), "drop"
        fillers = {"text": [], "bool": ["false"]}.get(kind, [0, -1.5])
        return self.duration(), self.rng.choice(["drop", "last", *fillers, *more])

    def said(self):
        """A term for a label to read at the decision, which says the vintage that it means."""
        tree, kind = self.term()
        if tree[0] in ("latest", "at") and self.world.frequency != "events":
            tree = self.rng.choice(["as_known", "restated"]), tree
        return tree, kind

    def label(self):
        draw = self.rng.random()
        if draw < 0.15:
            return self.binary(self.outcome(), self.said())[0]
        if draw < 0.25:
            return self.binary(self.outcome(), self.outcome())[0]
        if draw < 0.4:
            return self.unary(*self.outcome())[0]
        tree = self.outcome()[0]
        return ("time_until", *tree[1:]) if tree[0] == "any_within" and draw < 0.6 else tree
