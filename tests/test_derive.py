"""Datasets derived from others, inside each vintage."""

import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import asknown as ak
from asknown._per_vintage import derive
from asknown.cli import main
from tests.tables import days, monthly

TOTAL = "SELECT observed_at, sum(value) AS value FROM x GROUP BY ALL"
TIMES = pd.date_range("2021-02-28", "2022-03-31", freq="ME")


def releases(seed=0, months=8):
    """Two entities' months, each revised once and sometimes withdrawn."""
    random = np.random.default_rng(seed)
    rows = pd.concat(
        monthly([5, *random.choice([0, 1.5, -2, 3, np.nan], months - 1)], delay=delay, id=key)
        for key in "ab"
        for delay in (10, 50)
    )
    return rows.sort_values("released_at", ignore_index=True)


def demeaned(view):
    rows = view.read("x")
    return rows.assign(value=rows["value"] - rows["value"].mean())


def reversed_(view):
    rows = view.read("x")
    return rows.assign(value=rows["value"].to_numpy()[::-1])


def scribbling(view):
    rows = view.read("x")
    found = rows.copy()
    rows.loc[:, "value"] = 99.0
    return found


def from_later(view):
    return view.slide(demeaned, ["2030-01-01"]).drop(columns="decided_at")


class Counted:
    """A function that notes the cutoffs at which it was called, and can be made to fail at one."""

    def __init__(self, function=demeaned):
        self.function, self.cutoffs = function, []

    def __call__(self, view):
        self.cutoffs.append(view.cutoff)
        if view.cutoff == os.environ.get("FAILING_AT"):
            raise ValueError("singular")
        return self.function(view)


@pytest.fixture
def store(store):
    store.ingest("x", releases(), keys="id", frequency="M")
    return store


def vintages_of(store, name="x"):
    return sorted(set(days(store.as_of().releases(name)["released_at"])))


def derive_it(store, function, **options):
    return store.derive("d", function, inputs=["x"], frequency="M", **options)


def assert_right(store, function=demeaned):
    for time in TIMES:
        assert_frame_equal(store.as_of(time).read("d"), function(store.as_of(time)))
    assert not store.verify().problems


@pytest.mark.parametrize("function", [demeaned, reversed_, scribbling, from_later])
def test_each_vintage_is_the_function_of_what_was_known_then(store, function):
    report = derive_it(store, function)
    assert (report.computed, report.kept) == (len(vintages_of(store)), 0)
    assert_right(store, function)
    assert store.describe("d").spec.keys == ("id",)
    assert f"by {function.__name__} from x (version 1)" in repr(store.describe("d"))


def test_the_function_sees_only_its_inputs(store):
    store.ingest("secret", monthly([1, 2, 3]))
    for function in (lambda view: view.read("secret"), "FROM secret"):
        with pytest.raises(ak.InputError, match=r"(?s)at 2021-02-10.*secret"):
            derive_it(store, function)
    assert "d" not in store


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_loading_and_deriving_ends_in_the_same_values(tmp_path, seed, monkeypatch):
    def both(view):
        rows = demeaned(view)
        return rows.assign(others=view.read("y").iloc[:, 1:].sum().sum(), width=view.read("y").shape[1])

    random, rows = np.random.default_rng(seed), releases(seed, 5)
    y = monthly([1, 2, 3, 4], delay=25).assign(late=[None, None, 5.5, 6])
    parts = [("x", rows.iloc[part]) for part in np.array_split(random.permutation(len(rows)), 4)]
    parts += [("y", y[:2].drop(columns="late")), ("y", y[2:])]
    monkeypatch.setattr(derive, "_COMMIT_SECONDS", seed % 2 * 100)

    def filled(name, order, chance):
        store = ak.Store(tmp_path / name)
        for count, (dataset, part) in enumerate(order, 1):
            store.ingest(dataset, part, frequency="M", keys="id" if dataset == "x" else None)
            if "x" in store and "y" in store and (count == len(order) or random.random() < chance):
                store.derive("d", both, inputs=["x", "y"], frequency="M")
                store.compact() if random.random() < chance / 2 else None
        return store.as_of()

    expected = filled("once", parts, 0)
    found = filled("shuffled", [parts[at] for at in random.permutation(len(parts))], 0.8)
    assert_frame_equal(found.history("d"), expected.history("d"))
    assert_frame_equal(found.releases("d"), expected.releases("d"))


def test_deriving_again_computes_only_what_changed(store):
    function, count = Counted(), len(vintages_of(store))
    version = derive_it(store, function).version

    def again(**options):
        function.cutoffs.clear()
        store.derive("d", function, inputs="x", **options)
        return function.cutoffs

    assert again() == []
    assert store.describe("d").version == version
    for day in pd.date_range("2021-12-01", periods=10):  # So many that the input's files are merged.
        store.ingest("x", monthly([day.day], id="a").assign(released_at=day))
        assert again() == [str(day.date())]
    store.compact()
    store.vacuum(older_than="0d")
    assert_right(store)
    assert again() == []
    store.ingest("x", monthly([7], id="b").assign(released_at="2021-12-09"))
    assert again() == ["2021-12-09", "2021-12-10"]
    assert_right(store)
    assert derive_it(store, function, version=2, dry_run=True).computed == count + 10
    assert len(again(version=2)) == count + 10


def test_a_changed_function_starts_afresh(store):
    def scaled(view, by):
        return view.read("x").assign(value=lambda rows: rows["value"] * by)

    derive_it(store, partial(scaled, by=2))
    store.tag("doubled")
    assert derive_it(store, partial(scaled, by=3)).kept == 0
    assert_right(store, partial(scaled, by=3))
    assert_right(store.at("doubled"), partial(scaled, by=2))
    derive_it(store, TOTAL)
    assert list(store.as_of().read("d")) == ["observed_at", "value"]


def test_a_changed_helper_or_list_starts_afresh(store, monkeypatch):
    def some(view, ids):
        return demeaned(view).query("id in @ids")

    derive_it(store, partial(some, ids=["a"]))
    assert derive_it(store, partial(some, ids=["a"])).computed == 0
    assert derive_it(store, partial(some, ids=["b"])).kept == 0
    monkeypatch.setitem(globals(), "demeaned", reversed_)
    assert derive_it(store, partial(some, ids=["b"])).kept == 0
    assert_right(store, lambda view: some(view, ["b"]).reset_index(drop=True))


def test_a_query_of_an_outdated_derivation_is_refused(store, tmp_path):
    derive_it(store, demeaned)
    store.derive("e", "FROM d", inputs="d", frequency="M")
    before, feature = store.as_of(), {"v": ak.col("d").where(id="a")}
    before.training_set(TIMES, feature).to_parquet(tmp_path / "out.parquet")
    store.ingest("x", monthly([9], id="a").assign(released_at="2021-06-01"))

    view = store.as_of("2021-06-01")
    for query in (
        lambda: view.read("d"),
        lambda: view.read("e"),
        lambda: view.history("d"),
        lambda: view.sql("FROM d"),
        lambda: view.training_set(TIMES, feature),
        lambda: view.slide(lambda view: view.read("d"), TIMES),
        lambda: store.derive("e", "FROM d", inputs="d"),
    ):
        with pytest.raises(ak.InputError, match="is outdated from 2021-06-01"):
            query()
    assert len(store.as_of("2021-05-31").read("e")) and len(before.read("d"))
    assert len(view.describe()) == 3 and len(view.decisions("x", TIMES[:1]))
    assert len(view.slide(lambda view: view.read("d"), TIMES[:2]))
    ak.rebuild(tmp_path / "out.parquet")

    with pytest.raises(ak.InputError) as refusal:
        store.as_of().read("d")
    eval(str(refusal.value).partition("Run ")[2].partition(" again")[0])
    assert_right(store)
    with pytest.raises(ak.InputError, match="'e' is outdated"):
        store.as_of().read("e")


def test_a_restored_input_takes_vintages_away(store):
    store.ingest("x", monthly([9], id="a").assign(released_at="2021-12-01"))
    derive_it(store, demeaned)
    store.restore("x", 1)
    with pytest.raises(ak.InputError, match="outdated from 2021-12-01"):
        store.as_of().read("d")
    assert derive_it(store, demeaned).computed == 0
    assert_right(store)
    assert vintages_of(store, "d") == vintages_of(store)


def test_a_failure_keeps_what_was_finished(store, monkeypatch):
    function, times = Counted(), vintages_of(store)
    monkeypatch.setenv("FAILING_AT", times[5])
    with pytest.raises(ak.InputError, match=f"failed at {times[5]}: ValueError: singular"):
        derive_it(store, function)
    assert_frame_equal(store.as_of(times[4]).read("d"), demeaned(store.as_of(times[4])))
    with pytest.raises(ak.InputError, match=f"outdated from {times[5]}"):
        store.as_of().read("d")
    monkeypatch.delenv("FAILING_AT")
    assert derive_it(store, function).kept == 5
    assert_right(store)


def test_a_result_of_the_wrong_shape_is_named_with_its_time_and_entity(store):
    times = vintages_of(store)

    def clashing(view):
        rows = demeaned(view)
        return pd.concat([rows, rows.tail(view.cutoff == times[6]).assign(value=77.0)])

    with pytest.raises(ak.ConflictError, match=f"The result at {times[6]} .*id=b"):
        derive_it(store, clashing)
    assert derive_it(store, clashing, on_conflict="last").kept == 6


KILLED = """
import os, sys
import asknown as ak
from asknown._per_vintage import derive
derive._COMMIT_SECONDS = 0
def copy(view):
    return os._exit(9) if view.cutoff == sys.argv[2] else view.read("x")
print(ak.Store(sys.argv[1]).derive("d", copy, inputs="x", frequency="M").kept)
"""


def test_a_killed_run_is_resumed(store):
    def run(fatal):
        return subprocess.run(
            [sys.executable, "-c", KILLED, store.path, fatal], capture_output=True, text=True
        )

    assert run(vintages_of(store)[4]).returncode == 9
    assert run("never").stdout.strip() == "4"
    assert_right(store, lambda view: view.read("x"))


def test_another_writer_is_noticed(store):
    def racing(view):
        derive_it(store, TOTAL)
        return demeaned(view)

    with pytest.raises(ak.StoreError, match="Another writer"):
        derive_it(store, racing)
    assert store.describe("d").derivation.sql == TOTAL


def test_a_vintage_with_no_rows_withdraws_everything(store):
    times = vintages_of(store)
    derive_it(store, lambda view: None if view.cutoff in (*times[:2], times[5]) else demeaned(view))
    assert store.describe("d").first_release == pd.Timestamp(times[2])
    assert [len(store.as_of(time).read("d")) > 0 for time in times[4:7]] == [True, False, True]


def test_times_pick_the_vintages(store):
    function = Counted()
    assert derive_it(store, function, times=["2020-01-01", *map(str, TIMES[:5].date)]).computed == 5
    assert derive_it(store, function, times=TIMES).computed == len(TIMES) - 5
    assert_right(store)
    assert derive_it(store, function, times=[*TIMES, pd.Timestamp("2200-01-01")]).computed == 0
    store.ingest("x", monthly([9], id="a").assign(released_at="2022-06-01"))
    assert_right(store)
    with pytest.raises(ak.InputError, match="outdated from 2200-01-01"):
        store.as_of("2200-01-01").read("d")


CLOCKS = {
    "day": {},
    "tokyo": {"timezone": "Asia/Tokyo", "release_time": "00:30"},
    "chicago": {"timezone": "America/Chicago"},
    "instant": {"timezone": "Pacific/Auckland", "dated_by": "instant"},
}


@pytest.mark.parametrize("own", [{}, *list(CLOCKS.values())[1:]], ids=str)
@pytest.mark.parametrize("pair", [("tokyo", "instant"), ("tokyo", "chicago"), ("day", "instant")], ids=str)
def test_a_vintage_is_out_no_earlier_than_its_inputs_by_any_clock(store, pair, own):
    for name in pair:
        times = pd.date_range("2021-03-01", periods=6, freq="19h" if name == "instant" else "D")
        rows = pd.DataFrame({"observed_at": "2021-01", "released_at": times, "value": range(6)})
        store.ingest(name, rows, **CLOCKS[name])

    def newest(view):
        return {"observed_at": "2021-01", **{name: view.read(name)["value"].item() for name in pair}}

    store.derive("d", newest, inputs=pair, **own)
    instants = pd.date_range("2021-03-03 12:00", periods=16, freq="5h", tz="UTC")
    for cutoff in [*instants, *(f"2021-03-0{day}" for day in range(3, 9))]:
        derived, known = store.as_of(cutoff).read("d").iloc[0], newest(store.as_of(cutoff))
        assert all(known[name] - 3 <= derived[name] <= known[name] for name in pair)
    assert store.as_of().read("d").iloc[0, 1:].tolist() == [5, 5]


def test_a_release_that_is_assumed_to_come_is_not_derived_yet(store):
    months = pd.period_range(end=pd.Timestamp.now(), periods=4, freq="M").astype(str)
    store.ingest("soon", pd.DataFrame({"observed_at": months, "value": range(4)}), delay="3d")
    store.derive("d", "FROM soon", inputs="soon", frequency="M")
    assert_frame_equal(store.as_of().read("d"), store.as_of().read("soon"))
    assert store.describe("d").assumptions == store.describe("soon").assumptions


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda store: store.derive("x", "FROM d", inputs="d"), "holds ingested data"),
        (lambda store: store.derive("d", "FROM e", inputs="e"), "derived from itself"),
        (lambda store: store.derive("f", TOTAL, inputs=[]), "nothing to be derived from"),
        (lambda store: store.derive("f", TOTAL, inputs="y"), "no dataset 'y'"),
        (lambda store: store.derive("f", TOTAL, inputs="x", delay="1d"), "takes no delay="),
        (lambda store: store.derive("f", TOTAL, inputs="x", times=["2001-01-01"]), "no vintage"),
        (lambda store: store.derive("d", lambda view: None, inputs="x"), "no rows at any vintage"),
        (lambda store: store.derive("d", "FROM x_history", inputs="x"), "has 'released_at'"),
        (lambda store: store.derive("d", 3, inputs="x"), "takes a function"),
        (lambda store: store.ingest("d", releases()), "only derive writes to it"),
    ],
)
def test_a_refusal_changes_nothing(store, call, words):
    derive_it(store, demeaned, times=TIMES[:2])
    store.derive("e", "FROM d", inputs="d", frequency="M")
    log = store.log()
    with pytest.raises(ak.InputError, match=words):
        call(store)
    assert_frame_equal(store.log(), log)


def test_a_plan_derives_after_it_loads(tmp_path):
    store = ak.Store(tmp_path / "planned")
    releases().to_csv(tmp_path / "x.csv", index=False)
    entries = {
        "d": {"inputs": ["x"], "query": TOTAL, "frequency": "M"},
        "x": {"path": str(tmp_path / "x.csv"), "keys": ["id"]},
    }

    def run(**options):
        return [
            (each.dataset, each.status) for each in store.backfill({"datasets": entries}, **options).outcomes
        ]

    assert run(dry_run=True) == run() == [("x", "updated"), ("d", "updated")]
    assert run() == [("x", "current"), ("d", "current")]
    assert_right(store, lambda view: view.sql(f"{TOTAL} ORDER BY 1").astype({"observed_at": "M8[us]"}))
    entries["x"] = {"inputs": ["d"], "query": "FROM d"}
    with pytest.raises(ak.InputError, match="from one another"):
        run()


def test_the_command_line_derives_and_lists_changes(store, capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([words[0], store.path, *words[1:]])
        assert stop.value.code == 0
        return json.loads(capsys.readouterr().out)

    assert run("derive", "d", TOTAL, "--input", "x", "--json")["computed"] == len(vintages_of(store))
    (row,) = run("changes", "d", "--since", "2021-01-01", "--as-of", "2021-02-10", "--format", "json")
    assert row == {"observed_at": "2021-01-01", "column": "value", "old": None, "new": 10, "change": "new"}


def test_a_result_with_no_periods_is_refused_with_advice_that_works(store):
    def unnamed(view):
        return view.read("x").groupby("observed_at")["value"].sum().rename_axis(None)

    with pytest.raises(ak.InputError, match=r"at 2021-02-10: .*Give that name to the column or the index"):
        derive_it(store, unnamed)
    assert derive_it(store, lambda view: unnamed(view).rename_axis("observed_at")).new
    store.derive("total", lambda view: unnamed(view).sum(), inputs="x", frequency="records")
    assert store.as_of().read("total")["value"].item() == unnamed(store.as_of()).sum()
