"""The laws, on random stores, against the oracle. ASKNOWN_EXAMPLES=50 makes a long hunt of it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from random import Random

import pandas as pd
import pytest
from hypothesis import note

from tests.oracle.bridge import (
    Exam,
    agrees,
    as_row,
    assert_rows,
    check_tables,
    decision_table,
    expressions,
    load,
    new_store,
    python,
)
from tests.oracle.decisions import reads_at_the_decision
from tests.oracle.model import Release
from tests.oracle.periods import is_date, shown
from tests.oracle.questions import Questions
from tests.oracle.series import Reading
from tests.oracle.trees import code
from tests.oracle.worlds import FREQUENCIES, World, seeded

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")

SERIES = [frequency for frequency in FREQUENCIES if frequency != "events"]


def only(world, keep):
    """The world's datasets, with just the releases that `keep(dataset, release)` accepts."""
    return {
        name: dataset.with_releases(release for release in dataset.releases if keep(dataset, release))
        for name, dataset in world.datasets.items()
    }


def answers(view, exam):
    frames = [exam.training_set(view).to_pandas()]
    return frames + [read(name) for name in exam.datasets for read in (view.read, view.history)]


def assert_same(frames, others):
    for frame, other in zip(frames, others, strict=True):
        pd.testing.assert_frame_equal(frame, other, check_exact=True)


def test_most_generated_questions_have_an_answer():
    worlds = [World(Random(frequency), frequency) for frequency in FREQUENCIES]
    exams = [Exam(world, world.cutoff(), decisions=10) for world in worlds]
    for prefix in ("f", "y"):
        cells = [cell for e in exams for name in e.answers if name[0] == prefix for cell in e.answers[name]]
        assert cells.count(None) < 0.45 * len(cells)


# No future, and nothing made up


@pytest.mark.parametrize("frequency", FREQUENCIES)
@seeded(2)
def test_every_answer_is_the_oracles(frequency, rng):
    world = World(rng, frequency)
    with new_store() as store:
        load(store, world.datasets, rng)
        for cutoff in (world.cutoff(), world.cutoff()):
            Exam(world, cutoff).sit(store)
        for dataset in world.datasets.values():
            check_tables(store.as_of(cutoff), dataset, cutoff)


@seeded(5)
def test_a_view_answers_as_if_later_releases_were_removed(rng):
    world = World(rng)
    cutoff = world.moment(rng.choice(["date", "zoned"]), earliest=0.5)
    exam = Exam(world, cutoff)
    # Each dataset keeps its first release, whenever that was, so that it exists.
    earlier = only(world, lambda d, release: d.is_out(release.at, cutoff) or release.at == d.times[0])
    with new_store() as whole, new_store() as cut:
        load(whole, world.datasets)
        load(cut, earlier)
        assert_same(answers(whole.as_of(cutoff), exam), answers(cut.as_of(cutoff), exam))


@seeded(6)
def test_a_feature_answers_as_a_view_at_its_own_decision_would(rng):
    world = World(rng)
    exam = Exam(world, None, decisions=5, labels=0)
    decisions = decision_table(exam.decisions)
    with new_store() as store:
        load(store, world.datasets)
        rows = [
            exam.training_set(store.as_of(at), decisions.iloc[[row]]).to_pandas()
            for row, (at, _) in enumerate(exam.decisions)
        ]
        together = exam.training_set(store.as_of()).to_pandas()
    for row, alone in enumerate(rows):
        pd.testing.assert_frame_equal(alone, together.iloc[[row]])


@pytest.mark.parametrize("frequency", ["M", "D", "h", "irregular", "records", "events"])
@seeded(2)
def test_a_label_is_the_same_at_every_cutoff_from_its_known_at(frequency, rng):
    world = World(rng, frequency, mixed_dating=False)
    by_day = world.main.dated_by == "day"
    kind = "date" if by_day else "zoned"
    cutoff = rng.choice([None, world.moment(kind, earliest=0.8)])
    exam = Exam(world, cutoff, features=0)

    def known_at(cell):
        return python(cell).date() if by_day else python(cell)

    with new_store() as store:
        load(store, world.datasets)
        final = exam.training_set(store.as_of(cutoff)).to_pandas()
        exam.check(final)
        known = sorted(
            {known_at(cell) for name in exam.labels for cell in final[f"{name}_known_at"].dropna()}
        )
        assert cutoff is None or all(at <= cutoff for at in known)
        for earlier in [*rng.sample(known, min(len(known), 6)), world.moment(kind, earliest=0.4)]:
            earlier = min(earlier, cutoff or earlier)
            then = exam.training_set(store.as_of(earlier)).to_pandas()
            for name, tree in exam.labels.items():
                for row, (decided, keys) in enumerate(exam.decisions):
                    label, since = python(final[name][row]), final[f"{name}_known_at"][row]
                    if label is None or known_at(since) > earlier:
                        continue
                    if reads_at_the_decision(tree) and not is_after(world.main, earlier, decided):
                        continue
                    assert agrees(python(then[name][row]), label), (
                        f"{code(tree)} for {decided} {keys} is {label!r}, known at {since}, "
                        f"but was {then[name][row]!r} as of {earlier}"
                    )


def is_after(dataset, cutoff, decided):
    """Before its decision, a label's decision-time terms are read at the cutoff and so move with it."""
    return dataset.wall(cutoff) >= dataset.wall(decided)


@seeded(8)
def test_expressions_are_read_over_one_vintage(rng):
    world = World(rng, rng.choice(SERIES))
    dataset, cutoff = world.main, world.cutoff()
    with new_store() as store:
        load(store, {"main": dataset})
        for _ in range(6):
            tree, _ = Questions(world).series((dataset, ()))
            expected = []
            for entity in dataset.entities():
                keys = dict(zip(dataset.keys, entity, strict=True))
                reading = Reading(world.datasets, keys, (cutoff,) if cutoff else ())
                expected += [
                    keys | {"observed_at": shown(reading.frequency(tree), period), "value": value}
                    for period in reading.periods_with_a_value(tree)
                    if (value := reading.value(tree, period)) is not None
                ]
            note(f"{code(tree)} as of {cutoff}")
            assert_rows(store.as_of(cutoff).read(expressions({"value": tree})), expected, dataset)


@seeded(6)
def test_filters_only_leave_rows_and_columns_out(rng):
    world = World(rng, rng.choice(["Y", "Q", "M", "W", "D"]))
    dataset, cutoff = world.main, world.cutoff()
    keys = {key: rng.choice(values) for key, values in dataset.keys.items() if rng.random() < 0.7}
    column = rng.choice(list(dataset.columns))
    first, last = sorted(rng.sample(world.grid, 2))
    expected = [
        {name: cell for name, cell in row.items() if name == column or name not in dataset.columns}
        for entity, period, values in dataset.read(cutoff)
        if first <= period <= last and values[column] is not None
        if keys.items() <= (row := as_row(dataset, entity, period, values)).items()
    ]
    with new_store() as store:
        load(store, {"main": dataset}, rng, pieces=2)
        view = store.as_of(cutoff)
        got = view.read("main", keys=keys, columns=[column], start=first.date(), end=last.date())
    assert_rows(got, expected, dataset)


@seeded(6)
def test_decisions_pair_each_time_with_the_entities_known_by_then(rng):
    world = World(rng, rng.choice(SERIES))
    while not world.main.keys:
        world = World(rng, world.frequency)
    dataset, cutoff = world.main, world.cutoff()
    times = sorted({at for at, _ in world.decisions(8)})
    max_age = rng.choice([None, Questions(world).duration()])

    def is_known(at, entity):
        vintage = dataset.vintage(entity, max(dataset.times_out(at, cutoff), default=None))
        ends = [dataset.end(period) for period in vintage.periods if period <= dataset.wall(at)]
        return bool(ends) and (not max_age or dataset.reach(at) <= dataset.add(ends[-1], max_age))

    expected = [
        {"decided_at": at} | dict(zip(dataset.keys, entity, strict=True))
        for at in times
        for entity in dataset.entities()
        if is_known(at, entity)
    ]
    with new_store() as store:
        load(store, {"main": dataset})
        pairs = store.as_of(cutoff).decisions("main", times, max_age=max_age or "forever")
    assert_rows(pairs.sort_values(["decided_at", *dataset.keys]), expected, dataset)


# Any order


@pytest.mark.parametrize("frequency", ["M", "h", "irregular", "records", "events"])
@seeded(3)
def test_any_order_and_any_batches_give_the_same_values(frequency, rng):
    world = World(rng, frequency)
    with new_store() as store:
        load(store, world.datasets, rng, pieces=rng.randint(2, 5))
        Exam(world, world.cutoff()).sit(store)
        for dataset in world.datasets.values():
            check_tables(store.as_of(), dataset, None)


@seeded(8)
def test_ingesting_again_in_other_batches_makes_no_commit(rng):
    world = World(rng)
    datasets = {"main": world.main}
    with new_store() as store:
        load(store, datasets, rng, pieces=2)
        commits = len(store.log("main"))
        reports = load(store, datasets, rng, pieces=2)
        assert {(report.new, report.revised, report.withdrawn) for report in reports} == {(0, 0, 0)}
        assert len(store.log("main")) == commits
        check_tables(store.as_of(), world.main, None)


@seeded(5)
def test_a_column_that_a_snapshot_lacks_is_null_in_it(rng):
    source = World(rng, rng.choice(["M", "irregular", "records"])).main
    wide = replace(source, columns=source.columns | {"extra": float})
    snapshots = []
    with new_store() as store:
        for at in rng.sample(source.times[1:], 5):
            extra = rng.choice([None, 1.5, 2.5]) if len(snapshots) != 2 else 1.5
            rows = {(entity, period): row | {"extra": extra} for entity, period, row in source.read(at)}
            if rows:
                snapshots.append(Release(at, rows, "dataset"))
                load(store, {"main": (wide if extra else source).with_releases(snapshots[-1:])})
        check_tables(store.as_of(), wide.with_releases(snapshots), None)


# One row in, one row out


@seeded(6)
def test_the_way_in_which_a_decision_time_is_written_changes_nothing(rng):
    world = World(rng, mixed_dating=False)
    exam = Exam(world, world.cutoff(), features=6, labels=4)
    decisions = decision_table(exam.decisions)
    times = decisions["decided_at"]
    spellings = [[at.isoformat() for at, _ in exam.decisions]]
    if is_date(exam.decisions[0][0]):
        spellings += [pd.to_datetime(times)] * (world.main.dated_by == "day")
    else:
        spellings += [times.dt.tz_convert("Asia/Kathmandu").dt.as_unit("ns")]
        if world.main.dated_by == "instant" and world.timezone in ("UTC", "Asia/Kolkata"):  # no hour twice
            spellings += [times.dt.tz_convert(world.timezone).dt.tz_localize(None)]
    with new_store() as store:
        load(store, world.datasets)
        view = store.as_of(exam.cutoff and exam.cutoff.isoformat())
        for spelling in spellings:
            exam.check(exam.training_set(view, decisions.assign(decided_at=spelling)).to_pandas())


@seeded(6)
def test_each_decision_keeps_its_place_its_columns_and_its_index(rng):
    world = World(rng)
    exam = Exam(world, world.cutoff(), features=4, labels=2)
    decisions = decision_table(exam.decisions)
    count = len(decisions)
    decisions.insert(0, "note", [rng.choice(["a", "b", None]) for _ in range(count)])
    decisions["grade"] = pd.Categorical([rng.choice("xy") for _ in range(count)], ["y", "x", "z"])
    decisions["weight"] = pd.array([rng.choice([1, 2, None]) for _ in range(count)], "Int8")
    repeating = [rng.randrange(5) for _ in range(count)]
    decisions.index = rng.choice(
        [
            pd.Index(repeating, name="request"),
            pd.RangeIndex(2 * count, 0, -2),
            pd.MultiIndex.from_arrays([repeating, decisions["grade"]], names=["request", "kind"]),
        ]
    )
    untouched = decisions.copy()
    with new_store() as store:
        load(store, world.datasets)
        frame = exam.training_set(store.as_of(exam.cutoff), decisions).to_pandas()
    pd.testing.assert_frame_equal(decisions, untouched)
    pd.testing.assert_frame_equal(frame.drop(columns=list(exam.answers)), untouched)
    exam.check(frame)


# History is fixed


@seeded(7)
def test_views_and_tags_outlast_backfills_corrections_and_compaction(rng):
    world = World(rng)
    exam = Exam(world, world.cutoff(), features=6, labels=4)
    first = only(world, lambda dataset, release: release.at == dataset.times[0] or rng.random() < 0.6)
    rest = only(world, lambda dataset, release: release not in first[dataset.name].releases)
    with new_store() as store:
        load(store, first)
        store.tag("before")
        used, unused = store.as_of(exam.cutoff), store.as_of(exam.cutoff)
        before = answers(used, exam)

        load(store, rest, rng)
        for name in world.datasets:
            store.compact(name)
        exam.sit(store)
        load(store, {"main": with_other_values(world.main, rng)}, on_conflict="last")
        store.compact("main")

        for view in (used, unused, store.at("before").as_of(exam.cutoff)):
            assert_same(answers(view, exam), before)
        check_tables(store.at("before").as_of(), first["main"], None)


@seeded(6)
def test_a_correction_replaces_what_it_restates_and_nothing_else(rng):
    world = World(rng)
    corrections = with_other_values(world.main, rng)
    with new_store() as store:
        load(store, {"main": world.main}, rng)
        load(store, {"main": corrections}, on_conflict="last")
        # The oracle replays releases of one moment in the order given.
        corrected = world.main.with_releases(world.main.releases + corrections.releases)
        check_tables(store.as_of(), corrected, None)


def with_other_values(dataset, rng):
    """Plain releases that contradict some of a dataset's rows."""
    stated = [release for release in dataset.releases if release.rows]
    rows = [row for release in stated for row in release.rows.values()]
    corrections = {
        release.at: Release(release.at, {rng.choice(list(release.rows)): rng.choice(rows)})
        for release in rng.choices(stated, k=6)
    }
    return dataset.with_releases(corrections.values())


# One answer


@contextmanager
def machine_zone(zone):
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            yield
    finally:
        time.tzset()


@seeded(6)
def test_memory_limit_and_file_layout_change_nothing(rng):
    world = World(rng)
    exam = Exam(world, world.cutoff())
    with new_store(memory_limit="64MB") as roomy, new_store(memory_limit=2000) as tiny:
        load(roomy, world.datasets)
        load(tiny, world.datasets, rng, pieces=2)
        expected = answers(roomy.as_of(exam.cutoff), exam)
        exam.check(expected[0])
        assert_same(answers(tiny.as_of(exam.cutoff), exam), expected)
        for name in world.datasets:
            tiny.compact(name)
        assert_same(answers(tiny.as_of(exam.cutoff), exam), expected)


@seeded(5)
def test_batch_size_and_executor_change_nothing(rng):
    world = World(rng)
    exam = Exam(world, world.cutoff())
    with new_store(memory_limit=rng.choice([2000, "64MB"])) as store, ThreadPoolExecutor(3) as executor:
        load(store, world.datasets)
        training = exam.training_set(store.as_of(exam.cutoff))
        frame, size = training.to_pandas(), rng.choice([1, 3, 7, 1000])
        exam.check(frame)
        assert_same([training.to_pandas(executor=executor)], [frame])
        batches = list(training.batches(size))
        assert max(len(batch) for batch in batches) <= size
        assert_same([pd.concat(batches)], [frame])
        exam.check(pd.DataFrame(training.to_arrow().to_pylist(), dtype=object))


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="this system cannot change a process's time zone")
@seeded(5)
def test_the_machines_time_zone_changes_nothing(rng):
    world = World(rng)
    exam = Exam(world, world.cutoff())
    writer, reader = rng.sample(["Pacific/Kiritimati", "America/St_Johns", "Pacific/Pago_Pago"], 2)
    with new_store() as store:
        with machine_zone(writer):
            load(store, world.datasets)
        with machine_zone(reader):
            exam.sit(store)
            check_tables(store.as_of(exam.cutoff), world.main, exam.cutoff)
