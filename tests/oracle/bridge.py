"""Puts a world into a real store, and compares what comes back with the oracle."""

import math
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa

import asknown as ak

from .decisions import SOME_TIME, Decision
from .functions import FUNCTIONS
from .model import ALWAYS
from .periods import is_calendar, is_date, midnight, shown
from .questions import Questions
from .trees import code

ARROW = {float: pa.float64(), int: pa.int64(), bool: pa.bool_(), str: pa.string()}
CLOCKS = {"day": pa.date32(), "instant": pa.timestamp("us", "UTC")}


def expressions(trees):
    return {name: eval(code(tree), {"ak": ak, **FUNCTIONS}) for name, tree in trees.items()}


def options(dataset):
    declared = {
        "keys": list(dataset.keys),
        "frequency": dataset.frequency,
        "dated_by": dataset.dated_by,
        "timezone": dataset.timezone,
        "release_time": dataset.release_time and dataset.release_time.strftime("%H:%M"),
        "event_id": "id" if dataset.frequency == "events" else None,
        "since": dataset.since and dataset.since.isoformat(),
        "reported_within": dataset.reported_within,
    }
    # A random world's publishers do all that ingest would otherwise ask about.
    vouched = {"late": "accept", "in_advance": True, "shrinks": True}
    return {name: value for name, value in declared.items() if value} | vouched


def table(dataset, rows):
    """An Arrow table of (released_at, entity, period, row)."""
    types = {key: ARROW[type(values[0])] for key, values in dataset.keys.items()}
    if dataset.frequency == "events":
        types["id"] = pa.string()
    if dataset.observed_by:
        types["observed_at"] = CLOCKS[dataset.observed_by]
    types["released_at"] = CLOCKS[dataset.dated_by]
    types |= {column: ARROW[kind] for column, kind in dataset.columns.items()}

    def record(released, entity, period, row):
        if dataset.frequency == "events":
            place = {"id": period}
        elif dataset.observed_by == "instant":
            place = {"observed_at": dataset.instant(period)}
        else:
            place = {"observed_at": shown(dataset.frequency, period).date()}
        return dict(zip(dataset.keys, entity, strict=True)) | place | {"released_at": released} | row

    return pa.Table.from_pylist([record(*row) for row in rows], pa.schema(types))


def batches(dataset, rng=None, pieces=1):
    """(table, options) for each ingest. With a generator, rows and snapshots are dealt out at random."""
    dealt, made = {}, []
    for release in dataset.releases:
        if not release.rows:
            made.append(
                (
                    table(dataset, []).drop_columns("released_at"),
                    {"released_at": release.at, "snapshot": False},
                )
            )
        piece = rng.randrange(pieces) if rng else 0
        for (entity, period), row in release.rows.items():
            if rng and not release.snapshot:
                piece = rng.randrange(pieces)
            dealt.setdefault((release.snapshot, piece), []).append((release.at, entity, period, row))
    for (snapshot, _), rows in dealt.items():
        if rng:
            rng.shuffle(rows)
        whole = snapshot if dataset.keys else True
        made.append((table(dataset, rows), {"snapshot": whole if snapshot else False}))
    if rng:
        rng.shuffle(made)
    return made


def load(store, datasets, rng=None, pieces=1, **more):
    return [
        store.ingest(dataset.name, rows, **options(dataset), **extra, **more)
        for dataset in datasets.values()
        for rows, extra in batches(dataset, rng, pieces)
    ]


def decision_table(decisions):
    frame = pd.DataFrame([{"decided_at": at} | keys for at, keys in decisions])
    if not is_date(decisions[0][0]):
        frame["decided_at"] = pd.to_datetime(frame["decided_at"], utc=True)
    return frame


def python(value):
    """One cell of a frame as a plain Python value."""
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timestamp):
        return value.to_pydatetime()
    if isinstance(value, pd.Timedelta):
        return value.to_pytimedelta()
    if type(value) is date:
        return midnight(value)
    return value.item() if hasattr(value, "item") else value


def agrees(got, expected, zone=UTC):
    if got is None or expected is None:
        return got is expected
    if expected is SOME_TIME:
        return isinstance(got, datetime)
    if isinstance(expected, date) and is_date(expected):
        return got == midnight(expected)
    if isinstance(expected, datetime) and not expected.tzinfo and got.tzinfo:  # a period, on the wall clock
        return got == expected.replace(tzinfo=zone)
    if isinstance(got, bool) != isinstance(expected, bool):
        return False
    if isinstance(expected, int | float):
        return math.isclose(got, expected, rel_tol=1e-9, abs_tol=1e-9)
    return got == expected


def assert_rows(frame, expected, dataset):
    """`expected` is a list of {column: value}, in order."""
    got = [{name: python(value) for name, value in row.items()} for row in frame.to_dict("records")]
    for got_row, row in zip(got, expected, strict=False):
        assert got_row.keys() == row.keys()
        assert all(agrees(got_row[name], row[name], dataset.zone) for name in row), f"{got_row} is not {row}"
    assert len(got) == len(expected)


def as_row(dataset, entity, period, row):
    """What `read` and `history` show for one of the oracle's rows."""
    place = {"observed_at": shown(dataset.frequency, period)} if is_calendar(dataset.frequency) else {}
    if dataset.frequency == "events":
        place = {"id": period, "observed_at": None}
    elif not place and period != ALWAYS:
        place = {"observed_at": period}
    return dict(zip(dataset.keys, entity, strict=True)) | place | (row or dict.fromkeys(dataset.columns))


class Exam:
    """Decisions, features and labels at one cutoff, with the oracle's answers."""

    def __init__(self, world, cutoff, decisions=20, features=12, labels=8):
        self.datasets, self.cutoff, self.zone = world.datasets, cutoff, world.main.zone
        self.decisions = world.decisions(decisions)
        self._rows = [Decision(self.datasets, keys, at, cutoff) for at, keys in self.decisions]
        self.features, self.labels, self.answers = {}, {}, {}
        questions = Questions(world)
        while len(self.features) < features:
            self._keep_if_telling(world.rng, self.features, f"f{len(self.features)}", questions.feature()[0])
        while len(self.labels) < labels:
            self._keep_if_telling(world.rng, self.labels, f"y{len(self.labels)}", questions.label())

    def _keep_if_telling(self, rng, trees, name, tree):
        """Nulls agree too easily, so most questions that get few answers are thrown back."""
        if trees is self.features:
            answers = {name: [row.feature(tree) for row in self._rows]}
        else:
            values, known = zip(*(row.label(tree) for row in self._rows), strict=True)
            answers = {name: values, f"{name}_known_at": known}
        if answers[name].count(None) < len(self._rows) / 2 or rng.random() < 0.2:
            trees[name] = tree
            self.answers |= answers

    def training_set(self, view, decisions=None):
        plan = view.training_set(
            decision_table(self.decisions) if decisions is None else decisions,
            features=expressions(self.features),
            labels=expressions(self.labels),
        )._plan
        # Random decisions often lie past a log's end or miss its keys. Those refusals have tests of their own.
        return ak.TrainingSet(replace(plan, checks=replace(plan.checks, features=(), labels=())))

    def check(self, frame):
        trees = self.features | self.labels
        assert list(frame.columns)[-len(self.answers) :] == list(self.answers)
        wrong = [
            f"{name} = {code(trees[name.removesuffix('_known_at')])} for {decision} as of {self.cutoff}: "
            f"got {python(got)!r}, expected {expected!r}"
            for name, answers in self.answers.items()
            for decision, got, expected in zip(self.decisions, frame[name], answers, strict=True)
            if not agrees(python(got), expected, self.zone)
        ]
        assert not wrong, "\n".join([f"{len(wrong)} answers differ", *wrong[:5]])

    def sit(self, store):
        self.check(self.training_set(store.as_of(self.cutoff)).to_pandas())


def check_tables(view, dataset, cutoff):
    """`read`, `sql` and `history` show the oracle's vintage and its changes."""
    order = [*dataset.keys, "id" if dataset.frequency == "events" else "observed_at"]
    order = order if dataset.observed_by else order[:-1]

    def in_order(frame, *more):
        return frame.sort_values([*order, *more]) if order or more else frame

    standing = [as_row(dataset, *found) for found in dataset.read(cutoff)]
    read = view.read(dataset.name)
    assert_rows(in_order(read) if dataset.frequency == "events" else read, standing, dataset)
    assert_rows(in_order(view.sql(f"SELECT * FROM {dataset.name}")), standing, dataset)
    changes = [
        as_row(dataset, entity, period, row) | {"released_at": released, "superseded_at": superseded}
        for entity, period, row, released, superseded in dataset.history(cutoff)
    ]
    assert_rows(in_order(view.history(dataset.name), "released_at"), changes, dataset)


@contextmanager
def new_store(**settings):
    """Fixtures are not renewed between a property test's examples, so each example makes its own."""
    with tempfile.TemporaryDirectory() as folder:
        yield ak.Store(Path(folder) / "laws.store", **settings)
