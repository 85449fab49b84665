import json
import os
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import pytest

import asknown as ak
from asknown._backfill import BackfillError, Plan
from asknown.sources import _files
from tests.sources.fred_server import GONE, HISTORY, KEY, error, fred_fixture  # noqa: F401
from tests.sources.helpers import changes, series, vintages, write

SALES = "observed_at,released_at,value\n2021-01,{},{}"


def plan(fred, **datasets):
    return {"fred": fred.options(), "datasets": datasets or {"x": {"fred": "X"}}}


def plan_file(tmp_path, fred, datasets):
    header = f'store = "test.store"\nfred = {{ base_url = "{fred.url}", backoff = 0 }}\n[datasets]\n'
    return write(tmp_path / "sources.toml", header + datasets)


def statuses(report):
    return {outcome.dataset: outcome.status for outcome in report.outcomes}


def command(*arguments):
    return [sys.executable, "-c", "from asknown.cli import main; main()", "backfill", *map(str, arguments)]


def test_a_backfill_that_is_stopped_and_resumed_gives_the_same_history_and_then_adds_nothing(store, fred):
    fred.max_vintages = fred.page_size = 2
    store.backfill(plan(fred, x={"fred": "X", "frequency": "M"}), until="2021-03-15")
    assert changes(store, "x") == HISTORY[:2]
    (outcome,) = store.backfill(plan(fred)).outcomes
    assert (outcome.status, outcome.new, outcome.revised) == ("updated", 2, 1)
    assert changes(store, "x") == HISTORY
    assert vintages(store, "x") == sorted(release for _, release, _ in HISTORY)

    version = store.describe("x").version
    for options in ({}, {"full": True}, {"until": "2021-03-15"}):
        assert statuses(store.backfill(plan(fred), **options)) == {"x": "current"}
    assert store.describe("x").version == version


def test_a_later_run_asks_only_from_the_last_vintage_and_sees_old_periods_change(store, fred):
    store.backfill(plan(fred))
    fred.series["X"] += [("2021-01-01", "2021-07-01", 1.1), ("2021-03-01", "2021-07-01", GONE)]
    fred.requests.clear()
    store.backfill(plan(fred))
    assert [query["realtime_start"] for end, query in fred.requests if end == "series/observations"] == [
        "2021-06-01"
    ]
    assert series(store, "x") == {"2021-01-01": 1.1, "2021-02-01": 2.5, "2021-04-01": 4}
    assert statuses(store.backfill(plan(fred))) == {"x": "current"}


def test_a_client_a_day_ahead_of_fred_still_backfills(store, fred):
    fred.today = "2021-06-01"
    store.backfill(plan(fred), until="2021-06-02")
    store.backfill(plan(fred))
    assert changes(store, "x") == HISTORY
    assert max(series(store, "x", "2021-03-31")) == "2021-02-01"


@pytest.mark.parametrize("row", [0, 4])
@pytest.mark.parametrize("value", [9, None, GONE])
def test_a_value_changed_after_the_fact_is_a_conflict(store, fred, row, value):
    store.backfill(plan(fred))
    store.tag("before")
    period, release, _ = HISTORY[row]
    fred.series["X"][row] = (period, release, value)
    with pytest.raises(BackfillError, match=f"changed after the fact.*{period}") as failure:
        store.backfill(plan(fred))
    assert statuses(failure.value.report) == {"x": "conflict"}
    assert changes(store, "x") == HISTORY

    store.backfill(plan(fred), on_conflict="last")
    assert series(store, "x").get(period) == (9 if value == 9 else None)
    assert changes(store.at("before"), "x") == HISTORY
    assert statuses(store.backfill(plan(fred))) == {"x": "current"}


def test_a_full_run_finds_a_change_to_a_superseded_vintage(store, fred):
    store.backfill(plan(fred))
    fred.series["X"][1] = ("2021-02-01", "2021-03-01", 9)
    with pytest.raises(BackfillError, match="x: conflict"):
        store.backfill(plan(fred), full=True)
    assert changes(store, "x") == HISTORY


def test_a_period_loaded_later_on_the_day_of_the_last_vintage_is_picked_up(store, fred):
    store.backfill(plan(fred))
    fred.series["X"].append(("2021-05-01", "2021-06-01", 5))
    store.backfill(plan(fred))
    assert changes(store, "x") == [*HISTORY, ("2021-05-01", "2021-06-01", 5)]


def test_a_dataset_that_began_as_a_download_gets_the_whole_archive(store, fred, tmp_path):
    path = write(tmp_path / "X.csv", "observation_date,X\n2021-01-01,1\n2021-02-01,2.5\n2021-03-01,3")
    store.ingest("x", path, released_at="2021-08-01")
    store.backfill(plan(fred))
    assert changes(store, "x") == HISTORY
    assert statuses(store.backfill(plan(fred))) == {"x": "current"}


def test_one_failed_source_does_not_stop_the_others(store, fred, tmp_path):
    datasets = {"bad": {"fred": "NONE"}, "lost": {"path": str(tmp_path / "none.csv")}, "x": {"fred": "X"}}
    seen = []
    with pytest.raises(ak.AsknownError, match="2 of 3 sources failed") as failure:
        store.backfill(plan(fred, **datasets), progress=lambda *step: seen.append(step))
    assert statuses(failure.value.report) == {"bad": "failed", "lost": "failed", "x": "updated"}
    assert seen == [("bad", 0, 3), ("lost", 1, 3), ("x", 2, 3)]
    assert changes(store, "x") == HISTORY


def test_a_dry_run_counts_and_writes_nothing(store, fred, tmp_path):
    write(tmp_path / "a.csv", SALES.format("2021-02-05", 1))
    report = store.backfill(plan_file(tmp_path, fred, 'x.fred = "X"\nsales.path = "a.csv"'), dry_run=True)
    assert [(outcome.status, outcome.new) for outcome in report.outcomes] == [("updated", 4), ("updated", 1)]
    assert not Path(store.path).exists()


def test_only_new_and_changed_files_are_read(store, tmp_path, monkeypatch):
    opened, read = [], _files._open
    monkeypatch.setattr(
        _files, "_open", lambda sheet, path, split: opened.append(path.name) or read(sheet, path, split)
    )
    path = write(tmp_path / "sources.toml", '[datasets.sales]\npath = "in/*.csv"')
    write(tmp_path / "in/a.csv", SALES.format("2021-02-05", 1))
    store.backfill(path)
    write(tmp_path / "in/b.csv", SALES.format("2021-03-05", 2))
    store.backfill(path)
    assert statuses(store.backfill(path)) == {"sales": "current"}
    assert opened == ["a.csv", "b.csv"]

    write(tmp_path / "in/a.csv", SALES.format("2021-02-05", 3))
    for _ in range(2):
        with pytest.raises(BackfillError, match=r"sales: conflict.*a\.csv"):
            store.backfill(path)
    assert [value for *_, value in changes(store, "sales")] == [1, 2]


def test_files_are_read_again_after_another_writer(store, tmp_path):
    path = write(tmp_path / "sources.toml", '[datasets.sales]\npath = "a.csv"')
    write(tmp_path / "a.csv", SALES.format("2021-02-05", 1))
    store.backfill(path)
    store.ingest("sales", write(tmp_path / "b.csv", SALES.format("2021-02-05", 2)), on_conflict="last")
    with pytest.raises(BackfillError, match="conflict"):
        store.backfill(path)


def test_a_plan_gives_readers_and_ingest_their_options(store, tmp_path):
    write(tmp_path / "in/a.csv", "Shop;Month;Sales\n01;01/2021;1.234")
    write(tmp_path / "in/b.csv", "Shop;Month;Sales\n01;01/2021;1.300")
    text = """[datasets.sales]
        path = ["in/a.csv", "in/b*.csv"]
        options = { decimal = "," }
        keys = ["shop"]
        rename = { Month = "observed_at", Sales = "value" }
        released_at = { "a.csv" = 2021-02-05, "in/b.csv" = "2021-03-05" }
        [datasets.recession]
        reader = "nber"
        options = { through = "2008-12" }"""
    store.backfill(write(tmp_path / "sources.toml", text))
    assert changes(store, "sales") == [("2021-01-01", "2021-02-05", 1234), ("2021-01-01", "2021-03-05", 1300)]
    assert max(series(store, "recession")) == "2008-12-01"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('fred = "X"\npath = "a.csv"', "datasets.x: give exactly one"),
        ('path = "a.csv"\ndealy = "1d"', "datasets.x: dealy"),
        ('fred = "X"\ndelay = "1d"', "delay does not go with fred"),
        ('path = "a.csv"\nreader = "pickle"', "reader = 'pickle'"),
        ('path = "a.csv"\noptions = { blanks = "absent" }', "blanks= is not an option"),
        (f'fred = "X"\napi_key = "{KEY}"', "FRED_API_KEY"),
        ("fred = X", "as TOML"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_is_loaded(store, fred, tmp_path, entry, message):
    path = plan_file(tmp_path, fred, f'first.reader = "nber"\n[datasets.x]\n{entry}')
    with pytest.raises(ak.AsknownError, match=message) as failure:
        store.backfill(path)
    assert KEY not in str(failure.value)
    assert "first" not in store


def test_the_example_plan_runs(store, fred):
    example = tomllib.loads((Path(__file__).parents[1] / "examples/sources.toml").read_text())
    fred.series = {entry.fred: HISTORY for entry in Plan(**example).datasets.values()}
    report = store.backfill({**example, "fred": fred.options()})
    assert list(statuses(report).values()) == ["updated"] * 13


def test_the_command_reports_every_source_and_then_exits_non_zero(store, fred, tmp_path):
    fred.before = lambda _, query: error(400, "No <url>") if query["series_id"] == "BAD" else None
    path = plan_file(tmp_path, fred, 'bad.fred = "BAD"\nx.fred = "X"')
    run = subprocess.run(command(path, "--json"), capture_output=True, text=True, cwd=os.sep)
    assert run.returncode == 1
    assert [(row["dataset"], row["status"]) for row in json.loads(run.stdout)] == [
        ("bad", "failed"),
        ("x", "updated"),
    ]
    assert KEY not in run.stdout + run.stderr
    assert changes(store, "x") == HISTORY


def test_a_killed_command_resumes_where_it_stopped(store, fred, tmp_path):
    fred.series["Y"], fred.page_size = HISTORY, 2
    midway, killed = threading.Event(), threading.Event()

    def stall(endpoint, query):
        if (endpoint, query["series_id"], query.get("offset")) == ("series/observations", "Y", "2"):
            midway.set()
            killed.wait(60)
            return "hang up"

    fred.before = stall
    path = plan_file(tmp_path, fred, 'x.fred = "X"\ny.fred = "Y"')
    with subprocess.Popen(command(path), stdout=subprocess.DEVNULL) as process:
        reached = midway.wait(60)
        process.kill()
    killed.set()
    assert reached
    assert ("x" in store, "y" in store) == (True, False)

    fred.before = lambda *_: None
    assert statuses(store.backfill(path)) == {"x": "current", "y": "updated"}
    assert changes(store, "y") == HISTORY


@pytest.mark.parametrize("stop", ["2021-04-01", "2021-04-30", "2021-05-01"])
def test_a_withdrawal_where_two_runs_meet_is_kept(store, fred, stop):
    fred.series["X"] = [*HISTORY, ("2021-01-01", "2021-05-01", GONE)]
    store.backfill(plan(fred), until=stop)
    store.backfill(plan(fred))
    assert changes(store, "x") == [HISTORY[0], ("2021-01-01", "2021-05-01", None), *HISTORY[1:]]


@pytest.mark.parametrize(
    "entry", [{"reader": "dumps"}, {"snapshot": "dataset", "released_at": "2021-02-05"}], ids=str
)
def test_correcting_one_part_of_a_snapshot_withdraws_nothing_of_the_others(store, tmp_path, entry):
    parts = {"datasets": {"x": {"path": str(tmp_path / "in"), "keys": ["shop"], **entry}}}
    write(tmp_path / "in/2021-02-05/a.csv", "shop,period,value\na,2021-01,1")
    write(tmp_path / "in/2021-02-05/b.csv", "shop,period,value\nb,2021-01,2")
    store.backfill(parts)
    write(tmp_path / "in/2021-02-05/b.csv", "shop,period,value\nb,2021-01,3")
    store.backfill(parts, on_conflict="last")
    assert store.as_of().read("x")["value"].tolist() == [1, 3]
