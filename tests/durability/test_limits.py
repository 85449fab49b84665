"""Input past a limit is refused quickly, input below it is cheap, and no text crashes a parser."""

import os
import re
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import asknown as ak
from asknown._time.duration import duration
from asknown._time.parse import read_time, read_times
from stress.processes import context
from tests.tables import monthly

X = "ak.col('x')"
TOO_MUCH = {
    "deep": X + ".abs()" * 200,
    "very deep": X + " + 1" * 100_000,
    "brackets": "(" * 100_000 + X + ")" * 100_000,
    "long": "1" * 2_000_000,
    "window": X + ".rolling(1000000000).mean()",
    "windows": X + ".rolling(90000).mean().rolling(90000).mean()",
    "lag": X + ".lag(9223372036854775807)",
    "horizon": X + ".within(1000000000).sum()",
    "age": X + ".latest(max_age='99999999999y')",
    "power": X + " + 9 ** 9 ** 9 ** 9",
}


def cap():
    """Half a gigabyte and ten seconds of processor time, beyond what the process has used."""
    used = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (used + 2**29, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (int(sum(os.times()[:2])) + 10, resource.RLIM_INFINITY))


def in_cap(work, path, *arguments):
    resource.setrlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
    (store := ak.Store(path)).ingest("x", monthly([1.0, 2.0]))  # also starts the allocators and their threads
    cap()
    return work(store, *arguments)


@pytest.fixture(scope="module")
def pool():
    if sys.platform != "linux":
        pytest.skip("the caps are Linux's")
    with ProcessPoolExecutor(1, context()) as pool:
        yield pool


@pytest.fixture
def capped(pool, tmp_path):
    return lambda work, *arguments: pool.submit(in_cap, work, tmp_path / "store", *arguments).result()


def evaluate(store, text):
    return store.as_of().training_set(["2022-01-01"], labels={"y": ak.parse(text).exact(0)}).to_pandas()


def double(store):
    expression = ak.col("x")
    for _ in range(100):
        expression = expression + expression


def allocate(store):
    return len(bytearray(2**30))


def extremes(store, frequency):
    periods = ["0001-01-06", "2020-01-04", "9999-12-25"]
    zone = "T00:00Z" if frequency == "h" else ""
    rows = pd.DataFrame({"observed_at": [day + zone for day in periods], "value": [1.0, 2.0, 3.0]})
    store.ingest("far", rows, frequency=frequency, released_at="2021-01-01")
    view, far = store.as_of(), ak.col("far")
    features = {"latest": far, "mean": far.rolling(3, min_periods=1).mean(), "lag": far.lag(1).fill_null(0)}
    training = view.training_set(
        ["2022-01-01", "9999-12-30"], features, {"sum": far.within(3).sum().fill_null(0)}
    )
    view.describe("far"), view.history("far"), view.vintages("far")
    series = view.read({"filled": far.fill_null(0), "mean": features["mean"], "yearly": far.diff(1)})
    return view.read("far")["value"].tolist(), training.to_pandas()["latest"].tolist(), len(series)


def test_the_cap_is_in_force(capped):
    with pytest.raises(MemoryError):
        capped(allocate)


@pytest.mark.parametrize("case", TOO_MUCH)
def test_an_expression_past_a_limit_is_refused(capped, case):
    with pytest.raises(
        ak.InputError, match=r"limit|100,000|too deeply|too many|at most|out of range"
    ) as refusal:
        capped(evaluate, TOO_MUCH[case])
    assert len(str(refusal.value)) < 1000


def test_an_expression_that_doubles_itself_is_refused(capped):
    with pytest.raises(ak.InputError, match="10,000 terms"):
        capped(double)


@pytest.mark.parametrize("frequency", ["M", "W-SAT", "D", "h", "irregular"])
def test_periods_in_the_years_1_and_9999_cost_no_more_than_others(capped, frequency):
    values, latest, rows = capped(extremes, frequency)
    assert (values, latest) == ([1.0, 2.0, 3.0], [2.0, 3.0])
    assert rows < 10


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM '{file}'",
        "SELECT * FROM read_parquet('{file}')",
        "SELECT * FROM read_blob('{file}')",
        "SELECT * FROM glob('{folder}/*')",
        "COPY x TO '{folder}/out.csv'",
        "ATTACH '{folder}/out.db'",
        "SET enable_external_access = true; SELECT * FROM '{file}'",
        "SELECT * FROM later",
        "SELECT * FROM tables",
    ],
)
def test_sql_reaches_no_file_and_no_later_release(store, query):
    store.ingest("x", later := monthly([1.0, 2.0]))
    file, view = next(Path(store.path).rglob("*.parquet")), store.as_of("2021-02-28")
    with pytest.raises(ak.InputError):
        view.sql(query.format(file=file, folder=store.path))
    assert len(view.sql("SELECT * FROM x")) == len(later) - 1
    assert list(Path(store.path).glob("out.*")) == []


def spelt(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=8).map("".join)


NUMBERS = ("0", "1", "-1", "12", "31", "60", "0000", "0001", "9999", "2020", "1e400", "9" * 30, ".5", "٣")
TIMES = spelt(
    *NUMBERS, *"-:TQMZ+. ", "2020-02-30", "0001-01-01", "9999-12-31", "T23:59:59", "T00:00", "+23:59"
)
ARGUMENTS = st.lists(
    st.sampled_from(
        [*NUMBERS, X, "None", "True", "''", "'Q'", "'1d'", "1j", "b''", "...", "k='\\ud800'", "wait=1"]
    ),
    max_size=2,
).map(", ".join)
METHODS = st.sampled_from(
    [name for name in dir(ak.Expr) if name[0] != "_"] + ["mean", "sum", "last", "count"]
)
EXPRESSIONS = st.recursive(
    st.sampled_from([X, *NUMBERS]) | st.builds("ak.col({})".format, ARGUMENTS),
    lambda inner: (
        st.builds("({}).{}({})".format, inner, METHODS, ARGUMENTS)
        | st.builds(
            "({}) {} ({})".format, inner, st.sampled_from(["+", "/", "**", "<", "==", "&", "@"]), inner
        )
    ),
    max_leaves=4,
)
fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 200)))


@fuzz
@given(TIMES)
def test_any_text_is_a_time_or_an_error(text):
    for read in (lambda: read_time(text, "it", round_up=True), lambda: read_times([text], round_up=True)):
        with suppress(ak.AsknownError):
            assert read().text()


@fuzz
@given(spelt(*NUMBERS, "s", "m", "min", "mo", "h", "d", "w", "y", " ") | st.timedeltas())
def test_any_text_is_a_duration_or_an_error(text):
    with suppress(ak.AsknownError):
        length = duration(text)
        assert min(length.months, length.micros) == 0


@fuzz
@given(EXPRESSIONS | spelt(X, *"().,'*\0", "lag"))
def test_any_text_is_an_expression_or_an_error(text):
    try:
        expression = ak.parse(text)
    except ak.AsknownError:
        return
    assert repr(ak.parse(repr(expression))) == repr(expression)
