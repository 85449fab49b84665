"""Random windows, filters and picks. `questions` is the `Questions` that asks for them."""

from .periods import is_calendar
from .summaries import Window

OF_ANYTHING = ["count", "first", "last"]
OF_EXACT = ["n_unique", "mode"]  # Rounding would decide which values are equal.
OF_NUMBERS = ["mean", "sum", "min", "max", "std", "median", "quantile", "cov", "slope"]
OF_EXACT_NUMBERS = ["rank", "arg_min", "arg_max", "corr"]
COARSER = {
    "h": ["D"],
    "D": ["W-SAT", "M"],
    "W": ["M", "Q"],
    "M": ["Q", "Y"],
    "Q": ["Y"],
    "irregular": ["D", "W-FRI", "M"],
}
ENDS = [None, None, "left", "right", "both", "none"]


def summarised(questions, operand, other, method, size, **options):
    """A window with a statistic that suits its operand, and the kind that it gives."""
    (tree, kind), rng = operand, questions.rng
    names = OF_ANYTHING + OF_EXACT * (kind != "number") + OF_NUMBERS * (kind != "text")
    names += OF_EXACT_NUMBERS * (kind in ("exact", "bool"))
    if method == "ewm":
        tree, kind = questions.boolean(tree, kind) if kind == "text" else operand
        names = ["mean", "sum", "std"]
    name = rng.choice(names)
    argument = rng.choice([0, 0.2, 0.75, 1]) if name == "quantile" else None
    if name in ("corr", "cov"):
        partner, partner_kind = other()
        argument = partner if partner_kind == "exact" else questions.boolean(partner, partner_kind)[0]
    if name not in ("first", "last", "mode"):
        is_exact = name in ("count", "n_unique", "rank", "arg_min", "arg_max")
        kind = "exact" if is_exact or (name in ("min", "max", "median") and kind != "number") else "number"
    return ("window", tree, Window(method, size, name, argument, **options)), kind


def filtered(questions, operand, condition):
    return ("filter", operand[0], questions.boolean(*condition)[0]), operand[1]


def ends(questions, size):
    """A window of one period with neither of its ends would be refused."""
    closed = questions.rng.choice(ENDS)
    return "left" if closed == "none" and size == questions.durations[0] else closed


def trailing(questions, operand, other, on_events=False):
    rng = questions.rng
    options = {
        "min_periods": rng.choice([None, None, None, 0, 1, 2]),
        "closed": rng.choice([None, None, "left"]),
    }
    method = rng.choice(["count", "count", "time", "time", "expanding", "ewm"])
    if method == "expanding":
        return summarised(questions, operand, other, method, None, **options)
    if method == "ewm":
        weights = [{"half_life": "30d"}] + [{"span": 4}, {"alpha": 0.3}, {"half_life": 2.5}] * (not on_events)
        return summarised(questions, operand, other, method, None, **options, **rng.choice(weights))
    if method == "count":
        size, offsets = rng.choice([2, 3, 5, 7]), [1, 2, *["1d"] * on_events]
        options["min_periods"] = rng.choice([None, 0, 1, 1, 2])
    else:
        size, offsets = questions.duration(), [questions.duration(), *[1] * (not on_events)]
        options["closed"] = ends(questions, size)
    offset = rng.choice(offsets) if rng.random() < 0.25 else None
    if size == "0d":  # It can only hold a period that ends exactly where it does.
        options["closed"], offset = "both", offset if offset == 1 else None
    return summarised(questions, operand, other, "rolling", size, offset=offset, **options)


def series(questions, source, settled):
    """A series with one of the windows, or a filter, and perhaps more after it."""
    rng, frequency = questions.rng, questions.world.frequency.split("-")[0]
    source = source or (None if is_calendar(frequency) else questions.source())

    def plain():
        return questions.plain(rng.choice([0, 0, 0, 1]), source, settled=settled and rng.random() < 0.3)

    found, draw = plain(), rng.random()
    if draw < 0.3:
        found = filtered(questions, found, plain())
    if draw < 0.1:
        return found if rng.random() < 0.5 else questions.backward(*found)
    if frequency in COARSER and rng.random() < 0.3:
        size, partial = rng.choice(COARSER[frequency]), rng.choice([None, True])
        found = summarised(questions, found, plain, "resample", size, partial=partial)
    else:
        found = trailing(questions, found, plain)
    return questions.backward(*found) if rng.random() < 0.15 else found


def on_events(questions, looks_ahead):
    rng, source = questions.rng, questions.source()

    def per_event():
        return questions.per_row(source, rng.choice([0, 0, 1]))

    operand = filtered(questions, per_event(), per_event()) if rng.random() < 0.3 else per_event()
    if looks_ahead:
        size = questions.duration()
        return summarised(questions, operand, per_event, "within", size, closed=ends(questions, size))
    if rng.random() < 0.75:
        return trailing(questions, operand, per_event, on_events=True)
    return rng.choice(
        [("first", operand[0]), ("latest", operand[0], rng.choice([None, questions.duration()]))]
    ), operand[1]


def time_of_event(questions):
    rng, source = questions.rng, questions.source()
    column = questions.column(source)
    tree = filtered(questions, column, questions.column(source))[0] if rng.random() < 0.4 else column[0]
    return (rng.choice(["age", "observed_at"]), rng.choice([tree, ("first", tree)])), "clock"
