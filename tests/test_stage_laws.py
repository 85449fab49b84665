"""The laws for keys from terms, re-keyed logs, lookups and `across`, on random stores, against the oracle."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from random import Random

import pandas as pd
import pytest

import asknown as ak
from asknown._query.stages import change_points
from tests.oracle.bridge import agrees, decision_table, load, new_store, python
from tests.oracle.decisions import Decision
from tests.oracle.entities import Across, AcrossSeries, KeyedBy, Lookup, MappedKey, rewritten
from tests.oracle.functions import FUNCTIONS
from tests.oracle.periods import is_calendar
from tests.oracle.questions import Questions
from tests.oracle.trees import columns
from tests.oracle.worlds import World, seeded

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")

WORDS = ["up", "down", "it's flat"]
STATISTICS = ["sum", "mean", "median", "min", "max", "std", "count", "rank", "zscore"]
KINDS = {
    "mapped": ["M", "irregular", "events"],
    "keyed_by": ["events"],
    "lookup": ["events"],
    "across": ["M", "h", "irregular", "records", "events"],
    "series": ["M", "W", "h", "irregular"],
}
CASES = [(kind, frequency) for kind, frequencies in KINDS.items() for frequency in frequencies]


def with_rows(dataset, change):
    return [
        replace(each, rows={cell: change(row) for cell, row in each.rows.items()})
        for each in dataset.releases
    ]


class Panel(Questions):
    """Questions about "main", in a world where its entities stop, change groups and have their keys corrected."""

    def __init__(self, rng, frequency, mixed_dating=False):
        world = World(rng, frequency, mixed_dating=False)
        while not world.main.keys or "word" not in world.main.columns:
            world = World(rng, frequency, mixed_dating=False)
        main, dated_by = world.main, rng.choice(["day", "instant"]) if mixed_dating else world.main.dated_by
        is_dated = frequency == "events" and rng.random() < 0.5
        kinds = world._dataset(
            "kinds",
            [("word", WORDS)],
            "irregular" if is_dated else "records",
            dated_by,
            "day" if is_dated else None,
        )
        kinds = replace(kinds, columns={"x": float}, releases=with_rows(kinds, lambda row: {"x": row["x"]}))
        seats = world._dataset("seats", [("region", main.keys["region"])], "records", dated_by, None)
        homes = [*main.keys["region"], main.keys["region"][0], None]
        moves = with_rows(
            seats, lambda row: {"home": homes[int((row["x"] or 0) * 4) % 5], "open": (row["x"] or 0) > 1}
        )
        seats = replace(seats, columns={"home": type(homes[0]), "open": bool}, releases=moves)
        if not mixed_dating:
            kinds, seats = (replace(each, release_time=main.release_time) for each in (kinds, seats))
        world.datasets = {"main": main, "kinds": kinds, "seats": seats}
        super().__init__(world)

    def source(self, dataset=None):
        return self.world.main, ()

    def plain_term(self, is_label):
        """An exact number, so that ranks and ties do not turn on rounding."""
        while True:
            tree, kind = self.outcome() if is_label else self.term()
            if kind in ("exact", "bool"):
                return tree

    def peers(self):
        rng, keys = self.rng, list(self.world.main.keys)
        own = ("col", "main", "n", ())
        is_events = self.world.frequency == "events"
        by = [("col", "seats", "home", ()), *([] if is_events else [("col", "main", "word", ())])]
        where = [("col", "seats", "open", ()), *([] if is_events else [(">=", own, ("constant", 0))])]
        return {
            "keys": rng.choice([("region",), tuple(keys)]),
            "statistic": rng.choice(STATISTICS),
            "by": rng.choice(by) if rng.random() < 0.3 else None,
            "where": rng.choice(where) if rng.random() < 0.3 else None,
            "max_age": rng.choice(["forever", self.duration()]),
        }

    def question(self, kind, is_label):
        rng = self.rng
        if kind == "mapped":
            return MappedKey(
                self.plain_term(is_label), "region", ("latest", ("col", "seats", "home", ()), None)
            )
        if kind == "across":
            return Across(self.plain_term(is_label), **self.peers())
        if kind == "series":
            return self.across_series(is_label)
        if kind == "keyed_by":
            return KeyedBy(self.without_words(is_label), "word")
        target = ("col", "kinds", "x", ())
        tree = rewritten(
            self.without_words(is_label), lambda col: (*col[:2], "looked_up", ()) if col[2] == "x" else col
        )
        if not any(col[2] == "looked_up" for col in columns(tree)) and rng.random() < 0.9:
            return self.question(kind, is_label)
        return Lookup(tree, target, "word")

    def without_words(self, is_label):
        tree = self.plain_term(is_label)
        return self.without_words(is_label) if any(col[2] == "word" for col in columns(tree)) else tree

    def across_series(self, is_label):
        rng, result = self.rng, ("col", "result", None, ())
        column = ("col", "main", rng.choice(["x", "n"]), ())
        inner = [
            column,
            column,
            ("diff", column, 1),
            ("fill_null", column, 0),
            ("rolling", column, 3, 1, "sum"),
            ("nth_release", column, 1),
        ]
        tree = rng.choice(inner)
        outer = [("latest", result, None), ("at", result, -2), ("observed_at", result)]
        if tree[0] != "nth_release":
            outer += [("lag", result, 1), ("rolling", result, 3, 2, "max")]
        options = self.peers() | {"allow_missing": rng.random() < 0.5}
        if not is_label:
            return AcrossSeries(tree, **options, outer=rng.choice(outer))
        gaps = rng.choice(["drop", 0, -1]) if options["statistic"] not in ("rank", "zscore") else "drop"
        horizon = rng.choice([0, 1, 2]) if is_calendar(self.world.frequency) else "3d"
        label = ("exact", result, horizon, self.duration(), gaps)
        return AcrossSeries(tree, **options, outer=label, gaps=None if gaps == "drop" else gaps)


class Exam:
    def __init__(self, rng, kind, frequency, mixed_dating=False, decisions=10):
        rng = Random(f"{rng.random()} {kind} {frequency}")  # else every case would start with one world
        panel = Panel(rng, frequency, mixed_dating)
        self.world, self.cutoff = panel.world, panel.world.cutoff()
        self.features = {f"f{n}": panel.question(kind, False) for n in range(5)}
        self.labels = {f"y{n}": panel.question(kind, True) for n in range(3)}
        self.decisions = [
            (at, keys | {"word": rng.choice(WORDS)}) for at, keys in self.world.decisions(decisions)
        ]
        self.table = decision_table(self.decisions)

    def training_set(self, view, rows=slice(None), labels=True):
        roles = self.features, self.labels if labels else {}
        named = (
            {name: eval(question.code(), {"ak": ak, **FUNCTIONS}) for name, question in role.items()}
            for role in roles
        )
        plan = view.training_set(self.table.iloc[rows], *named)._plan
        # Random decisions often lie past a log's end or miss its keys. Those refusals have tests of their own.
        return ak.TrainingSet(replace(plan, checks=replace(plan.checks, features=(), labels=())))

    def check(self, frame):
        rows = [Decision(self.world.datasets, keys, at, self.cutoff) for at, keys in self.decisions]
        wrong = [
            f"{question.code()} for {row.at} {row.keys} as of {self.cutoff}: {python(got)!r} is not {expected!r}"
            for name, question in (self.features | self.labels).items()
            for row, got in zip(rows, frame[name], strict=True)
            if not agrees(
                python(got), expected := question.answer(row, name in self.labels), self.world.main.zone
            )
        ]
        assert not wrong, "\n".join([f"{len(wrong)} answers differ", *wrong[:5]])


def assert_same(frame, other):
    pd.testing.assert_frame_equal(frame, other, check_exact=True)


@pytest.mark.parametrize(("kind", "frequency"), CASES)
@seeded(1)
def test_every_answer_is_the_oracles_in_any_order_of_loading(kind, frequency, rng):
    exam = Exam(rng, kind, frequency)
    with new_store() as store:
        load(store, exam.world.datasets, rng, pieces=rng.choice([1, 2]))
        exam.check(exam.training_set(store.as_of(exam.cutoff)).to_pandas())


@pytest.mark.parametrize("kind", KINDS)
@seeded(1)
def test_a_row_needs_neither_its_neighbours_nor_later_releases(kind, rng):
    """The datasets may be dated differently, so that a release is out at another time on each one's clock."""
    exam = Exam(rng, kind, rng.choice(KINDS[kind]), mixed_dating=True)
    row = max(rng.sample(range(len(exam.decisions)), 2), key=lambda row: exam.decisions[row][0])
    at = exam.decisions[row][0]
    earlier = {
        name: dataset.with_releases(
            r for r in dataset.releases if dataset.is_out(r.at, at) or r.at == dataset.times[0]
        )
        for name, dataset in exam.world.datasets.items()
    }
    with new_store() as whole, new_store() as cut:
        load(whole, exam.world.datasets)
        load(cut, earlier)
        together = exam.training_set(whole.as_of()).to_pandas()
        assert_same(exam.training_set(whole.as_of(), [row]).to_pandas(), together.iloc[[row]])
        alone = exam.training_set(cut.as_of(), [row], labels=False).to_pandas()
        assert_same(alone, together[alone.columns].iloc[[row]])


@pytest.mark.parametrize("kind", KINDS)
@seeded(1)
def test_the_memory_limit_and_an_executor_change_nothing(kind, rng):
    exam = Exam(rng, kind, rng.choice(KINDS[kind]))
    with new_store() as store, ThreadPoolExecutor(2) as executor:
        load(store, exam.world.datasets)
        expected = exam.training_set(store.as_of(exam.cutoff)).to_pandas()
        tight = exam.training_set(ak.Store(store.path, memory_limit=50_000).as_of(exam.cutoff))
        assert_same(tight.to_pandas(executor=executor), expected)


@pytest.mark.parametrize("kind", ["mapped", "keyed_by", "lookup", "across"])
@seeded(1)
def test_a_label_is_the_same_at_every_cutoff_from_its_known_at(kind, rng):
    exam = Exam(rng, kind, rng.choice(KINDS[kind]))
    exam.features = {}
    with new_store() as store:
        load(store, exam.world.datasets)
        final = exam.training_set(store.as_of()).to_pandas()
        known = sorted({cell for name in exam.labels for cell in final[f"{name}_known_at"].dropna()})
        for cutoff in rng.sample(known, min(len(known), 4)):
            then = exam.training_set(store.as_of(cutoff)).to_pandas()
            for name in exam.labels:
                stood = final[f"{name}_known_at"] <= cutoff
                pd.testing.assert_series_equal(
                    then[name][stood], final[name][stood], obj=exam.labels[name].code()
                )


@pytest.mark.parametrize("frequency", KINDS["across"])
@seeded(1)
def test_reading_peers_only_where_they_change_moves_no_last_bit(frequency, rng):
    exam = Exam(rng, "across", frequency, mixed_dating=True, decisions=150)
    with new_store() as store, pytest.MonkeyPatch.context() as patch:
        load(store, exam.world.datasets)
        training, frames = exam.training_set(store.as_of(exam.cutoff)), []
        for changes in (0, 1, 10**9):  # as if following the changes paid always, at times, and never
            patch.setattr(change_points, "_CHANGES_A_ROW", changes)
            frames.append(training.to_pandas())
        for frame in frames[1:]:
            assert_same(frame, frames[0])
