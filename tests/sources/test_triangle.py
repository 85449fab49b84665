from functools import partial

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import changes, series, write
from tests.sources.histories import assert_any_spelling_loads_alike, ingest_command, refused, status

SHAPES = {
    "long by delay": """
        reference_date,delay,value
        2024-03-15,0,5
        2024-03-15,1,2
        2024-03-15,2,1
        2024-03-16,0,4
        2024-03-16,1,3
        2024-03-17,0,6
    """,
    "long by report": """
        reference_date,report_date,value
        2024-03-17,2024-03-17,6
        2024-03-15,2024-03-17,1
        2024-03-15,2024-03-15,5
        2024-03-15,2024-03-16,2
        2024-03-16,2024-03-16,4
        2024-03-16,2024-03-17,3
    """,
    "wide by delay": """
        reference_date,value_0d,value_1d,value_2d
        2024-03-15,5,2,1
        2024-03-16,4,3,
        2024-03-17,6,,
    """,
    "wide by report": """
        reference_date,2024-03-15,2024-03-16,2024-03-17
        2024-03-15,5,2,1
        2024-03-16,,4,3
        2024-03-17,,,6
    """,
}
CELLS = [(f"2024-03-{a}", f"2024-03-{b}") for a in (15, 16, 17) for b in range(a, 18)]
AS_GIVEN, ADDED_UP = [5, 2, 1, 4, 3, 6], [5, 7, 8, 4, 7, 6]
increments = partial(ak.sources.triangle, cumulative=False)


def history(values):
    return [(*cell, value) for cell, value in zip(CELLS, values, strict=True)]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_refused_until_the_user_says_what_it_holds(store, other, tmp_path, shape):
    path = write(tmp_path / "a.csv", SHAPES[shape])
    with refused(store, "cumulative=False"):
        store.ingest("x", ak.sources.triangle(path) if shape == "wide by report" else path)
    assert ingest_command(store, path, "--no-cumulative") == 0
    other.ingest("x", ak.sources.triangle(path, cumulative=True))
    assert (changes(store, "x"), changes(other, "x")) == (history(ADDED_UP), history(AS_GIVEN))


@pytest.mark.parametrize("shape", SHAPES)
def test_files_as_people_save_them(tmp_path, shape):
    assert_any_spelling_loads_alike(tmp_path, SHAPES[shape], increments)


@pytest.mark.parametrize(
    ("title", "values"), [("Incremental cases", ADDED_UP), ("Cumulative cases", AS_GIVEN)]
)
def test_a_title_may_say_which(store, tmp_path, title, values):
    store.ingest("x", write(tmp_path / "a.csv", title + SHAPES["long by delay"]))
    assert changes(store, "x") == history(values)


@pytest.mark.parametrize("is_cumulative", [False, True])
def test_enough_figures_may_show_which(store, is_cumulative):
    counts = np.random.default_rng(0).poisson([40, 10, 5, 1, 0.5, 0.5, 0.5, 0.5], (80, 8))
    days = pd.date_range("2024-01-01", periods=80, name="reference_date")
    wide = pd.DataFrame(counts.cumsum(axis=1) if is_cumulative else counts, days).add_prefix("delay_")
    store.ingest("x", wide)
    assert list(series(store, "x").values()) == counts.sum(axis=1).tolist()


@pytest.mark.parametrize(
    ("header", "options"),
    [("12,24,36", {}), ("1,2,3", {"counted_from": "start"}), ("0,1,2", {}), ("2019,2020,2021", {})],
)
def test_a_loss_triangle_is_out_at_each_years_end(store, tmp_path, header, options):
    rows = (
        "2019,10,15,17\n2020,,11,16\n2021,,,12"
        if "2019" in header
        else "2019,10,15,17\n2020,11,16,\n2021,12,,"
    )
    path = write(tmp_path / "a.csv", f"Accident Year,{header}\n{rows}")
    if options:
        with refused(store, 'counted_from="start"'):
            store.ingest("x", ak.sources.triangle(path, cumulative=True))
    store.ingest("x", ak.sources.triangle(path, cumulative=True, **options))
    assert series(store, "x", "2020-12-30") == {"2019-01-01": 10}
    assert series(store, "x", "2020-12-31") == {"2019-01-01": 15, "2020-01-01": 11}


def test_a_weeks_delays_count_from_its_last_day(store, tmp_path):
    path = write(
        tmp_path / "a.csv", "reference_date,0,1,2\n2024-03-04,5,2,1\n2024-03-11,4,3,\n2024-03-18,6,,"
    )
    with refused(store, "frequency="):
        store.ingest("x", increments(path))
    store.ingest("x", increments(path), frequency="W-SUN")
    assert changes(store, "x")[:2] == [("2024-03-10", "2024-03-10", 5), ("2024-03-10", "2024-03-17", 7)]


def test_cells_that_are_still_to_come_and_empty_columns_are_left_out(store, tmp_path):
    header, *rows = [*SHAPES["long by delay"].split(), "2024-03-16,2,NA", "2024-03-17,1,", "2024-03-17,2,"]
    store.ingest(
        "x", increments(write(tmp_path / "a.csv", ",\n".join([f"{header},note\n{rows[0]}", *rows[1:]]) + ","))
    )
    assert changes(store, "x") == history(ADDED_UP)


def test_columns_of_words_are_keys(store, tmp_path):
    header, *rows = SHAPES["long by delay"].split()
    path = write(tmp_path / "a.csv", "\n".join([f"age,{header}", *(f"{a},{r}" for r in rows for a in "ab")]))
    store.ingest("x", increments(path))
    assert [list(series(store, "x", age=age).values()) for age in "ab"] == [[8, 7, 6]] * 2


@pytest.mark.parametrize(
    ("shape", "old", "new", "message"),
    [
        ("wide by delay", "5,2,1", "5,,1", "row 2, column value_1d is empty"),
        ("long by delay", "15,1,2", "15,1,NA", "row 3 is empty"),
        ("wide by delay", "value_1d", "premium", r"drop=\['premium'\]"),
        ("long by delay", "15,1,2", "15,0,2", "same period and report"),
        ("long by delay", "15,1,2", "15,-1,2", "is not a delay"),
        ("long by report", "17,2024-03-17,6", "17,2204-03-17,6", "future"),
    ],
)
def test_a_bad_cell_is_named(store, tmp_path, shape, old, new, message):
    with refused(store, message):
        store.ingest("x", increments(write(tmp_path / "a.csv", SHAPES[shape].replace(old, new))))


def test_a_plan_adds_up_the_increments_of_every_file(store, tmp_path):
    header, *rows = SHAPES["long by report"].split()
    entry = {"path": str(tmp_path / "in"), "reader": "triangle", "options": {"cumulative": False}}
    entry["frequency"] = "D"
    for day in ("15", "16", "17"):
        path = write(tmp_path / f"in/{day}.csv", "\n".join([header, *(r for r in rows if r[-4:-2] == day)]))
        assert [status(store, entry), status(store, entry)] == ["updated", "current"]
    assert changes(store, "x") == history(ADDED_UP)
    with refused(store, "earlier increments are missing"):
        store.ingest("x", increments(path))


def test_the_german_hospital_admissions(store, jobs):
    store.ingest("x", jobs / "epidemics/germany_covid19_hosp.csv.gz")
    cutoffs = ("2021-04-06", "2021-04-07", None)
    totals = [series(store, "x", cutoff, "count", age_group="00+")["2021-04-06"] for cutoff in cutoffs]
    assert totals == [149, 289, 615]


@pytest.mark.parametrize("shape", SHAPES)
def test_reports_may_be_published_some_days_later(store, tmp_path, shape):
    path = write(tmp_path / "reports.csv", SHAPES[shape])
    assert ingest_command(store, path, "--no-cumulative", "--lag-days", 10) == 0
    later = [
        (period, released.replace("-03-1", "-03-2"), value) for period, released, value in history(ADDED_UP)
    ]
    assert changes(store, "x") == later
