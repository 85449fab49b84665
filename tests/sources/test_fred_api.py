import json
import logging
import traceback
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import asknown as ak
from asknown.sources import _fred_client
from tests.sources.fred_server import GONE, HISTORY, KEY, error, fred_fixture  # noqa: F401
from tests.sources.helpers import changes, series, vintages


def fetch(store, fred, name="x", **options):
    return store.ingest(name, ak.sources.fred("X", **fred.options(), **options))


def test_splitting_a_long_history_invents_no_release(store, fred):
    fred.max_vintages = fred.page_size = 2
    fetch(store, fred)
    assert changes(store, "x") == HISTORY
    assert vintages(store, "x") == ["2021-02-01", "2021-03-01", "2021-04-01", "2021-05-01", "2021-06-01"]
    assert store.as_of().history("x")["superseded_at"].isna().tolist() == [True, False, True, True, True]
    assert series(store, "x", "2021-12-31")["2021-01-01"] == 1


def test_no_request_passes_the_cap_of_2000_vintages(store, fred):
    days = [str(day.date()) for day in pd.bdate_range("2000-01-03", periods=4501)]
    fred.series["X"] = [(period, release, n) for n, (period, release) in enumerate(pairwise(days))]
    fetch(store, fred)
    assert changes(store, "x") == fred.series["X"]
    assert [endpoint for endpoint, _ in fred.requests].count("series/observations") == 3
    assert store.describe("x").spec.frequency == "irregular"


@settings(max_examples=15)
@given(
    cells=st.dictionaries(st.tuples(st.integers(1, 3), st.integers(1, 6)), st.sampled_from([1, None, GONE])),
    cap=st.integers(2, 5),
)
def test_any_history_comes_back_whatever_the_cap(tmp_path_factory, fred, cells, cap):
    rows, held = [], {}
    cells |= {(1, 1): 1, (2, 1): 1, (3, 1): 1}
    for (period, release), kind in sorted(cells.items()):
        if kind == 1 or held[period] == 1:
            rows.append((f"2020-0{period}-01", f"2021-0{release}-09", release if kind == 1 else kind))
            held[period] = kind
    fred.series["X"], fred.max_vintages = rows, cap
    _fred_client._recent.clear()
    store = ak.Store(tmp_path_factory.mktemp("store"))
    fetch(store, fred)
    assert changes(store, "x") == [(*row[:2], None if row[2] is GONE else row[2]) for row in rows]


def test_a_start_between_vintages_is_no_release(store, fred):
    fetch(store, fred, since="2021-04-15", until="2021-05-20")
    assert vintages(store, "x") == ["2021-04-01", "2021-05-01"]
    assert series(store, "x") == {"2021-01-01": 1, "2021-02-01": 2.5, "2021-03-01": 3}


def test_pages_that_change_midway_are_fetched_again(store, fred):
    def publish(endpoint, query):
        if endpoint == "series/observations" and "offset" in query and len(fred.series["X"]) == 5:
            fred.series["X"].append(("2020-12-01", "2021-07-01", 9))

    fred.page_size, fred.before = 2, publish
    fetch(store, fred)
    assert changes(store, "x") == [("2020-12-01", "2021-07-01", 9), *HISTORY]


def test_a_reply_for_another_window_is_refused(store, fred):
    def todays_values(endpoint, query):
        if endpoint == "series/observations":
            return fred.answer(endpoint, {"api_key": KEY, "series_id": "X"})

    fred.before = todays_values
    with pytest.raises(ak.AsknownError, match="not the window asked for"):
        fetch(store, fred)


@pytest.mark.parametrize(
    ("reply", "attempts", "message"),
    [
        (error(400, "Could not serve <url>"), 1, r"answered 400 .*api_key=\*\*\*"),
        ((403, "<html>Access to <url> is denied</html>"), 1, "answered 403"),
        ((500, ""), 5, "answered 500 with no data after 5 attempts"),
        ((200, "<html>Sign in to the proxy for <url></html>"), 5, "answered 200 with no data"),
        ("hang up", 5, "could not be reached"),
    ],
)
def test_a_failure_is_bounded_hides_the_key_and_writes_nothing(store, fred, caplog, reply, attempts, message):
    caplog.set_level(logging.DEBUG)
    fred.before = lambda *_: reply
    with pytest.raises(ak.AsknownError, match=message) as failure:
        fetch(store, fred)
    assert len(fred.requests) == attempts
    assert KEY not in "".join(traceback.format_exception(failure.value)) + caplog.text
    assert failure.value.__context__ is None
    assert "x" not in store


def test_a_rate_limit_is_waited_out_and_the_key_is_in_no_log_or_file(store, fred, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    fred.before = lambda *_: error(429, "Exceeded Rate Limit") if len(fred.requests) == 1 else None
    fetch(store, fred)
    assert changes(store, "x") == HISTORY
    assert "api_key=***" in caplog.text
    assert KEY not in caplog.text
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_requests_are_held_to_the_limit_of_a_minute(store, fred, monkeypatch):
    waits = []
    monkeypatch.setattr(_fred_client, "REQUESTS_A_MINUTE", 3)
    monkeypatch.setattr(_fred_client, "_recent", {})
    monkeypatch.setattr(
        _fred_client.time, "sleep", lambda seconds: waits.append((len(fred.requests), seconds))
    )
    fred.page_size = 3
    fetch(store, fred)
    assert len(fred.requests) == 4
    assert [(sent, 0 < seconds <= 60) for sent, seconds in waits] == [(3, True)]


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("The series does not exist.", "Check the series id"),
        ("The series does not exist in ALFRED but may exist in FRED.", "plain CSV"),
        ("The value for variable api_key is not registered.", "FRED_API_KEY"),
    ],
)
def test_a_refusal_names_its_fix(store, fred, said, fix):
    fred.before = lambda *_: error(400, said)
    with pytest.raises(ak.AsknownError, match=fix):
        fetch(store, fred)


def test_a_missing_key_is_named_before_any_request(store, fred, monkeypatch):
    monkeypatch.delenv("FRED_API_KEY")
    with pytest.raises(ak.AsknownError, match="FRED_API_KEY is not set"):
        fetch(store, fred)
    assert not fred.requests


def test_real_gdp_vintages_survive_small_windows(store, fred, real_data):
    path = real_data / "fred_api/GDP_all_releases.json"
    rows = json.loads(path.read_text())["observations"]
    fred.series["X"] = [
        (r["date"], r["realtime_start"], None if r["value"] == "." else r["value"]) for r in rows
    ]
    fred.max_vintages, fred.page_size = 60, 500
    fetch(store, fred)
    store.ingest("file", path)
    assert changes(store, "x") == changes(store, "file")
    assert vintages(store, "x") == vintages(store, "file")


@pytest.mark.parametrize("order", [1, -1])
def test_a_withdrawal_on_the_day_that_two_fetches_meet_is_kept(store, fred, order):
    fred.series["X"] = [*HISTORY, ("2021-01-01", "2021-05-01", GONE)]
    for window in ({"until": "2021-04-30"}, {"since": "2021-05-01"})[::order]:
        fetch(store, fred, **window)
    fetch(store, fred, "whole")
    assert series(store, "x", "2021-05-01") == {"2021-02-01": 2.5, "2021-03-01": 3}
    assert changes(store, "x") == changes(store, "whole")
    assert vintages(store, "x") == vintages(store, "whole")


def test_since_a_year_is_since_its_first_day(store, fred):
    fetch(store, fred, since="2021")
    assert changes(store, "x") == HISTORY
