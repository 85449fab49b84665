"""Times every operator, output and command once, small and large: `python -m benchmarks.width [WORD]`.

There are no peers here. The data is unlike the main benchmark's: two keys, skewed entities, nulls,
withdrawals, text values and instants.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import asknown as ak
from benchmarks import report
from benchmarks.tools import DAY

SIZES = (10_000, 500_000, 5_000_000)
KEYS = ["region", "unit"]
START = np.datetime64("1940-01-01")


def releases(rows, days_apart, rng):
    """About three releases of each period. The longest history is some twenty times the usual one."""
    lengths = np.minimum(rng.lognormal(3.7, 1, rows // 190).astype(int) + 1, 900)
    entity = np.repeat(np.arange(len(lengths)), lengths).repeat(3)
    period = np.concatenate([np.arange(length) for length in lengths]).repeat(3)
    observed = START + DAY * np.ceil(period * days_apart).astype(int)
    late = np.tile([35, 70, 400], len(entity) // 3) + rng.integers(0, 20, len(entity))
    value = np.where(rng.random(len(entity)) < 0.01, np.nan, rng.lognormal(0, 1, len(entity)))
    return pd.DataFrame(
        {
            "region": pd.array([f"R{number}" for number in range(7)]).take(entity % 7),
            "unit": entity // 7,
            "observed_at": observed,
            "released_at": observed + DAY * late,
            "value": value,
            "grade": pd.array(["low", "middling", "high"]).take(np.digitize(value, [0.5, 2])),
        }
    )


def writes(store, folder, monthly, daily):
    instants = monthly.assign(released_at=monthly["released_at"].dt.tz_localize("UTC") + pd.Timedelta("9h"))
    events = daily.assign(id=daily["observed_at"].astype("int64"))
    log = {"event_id": "id", "since": "1939-01-01", "reported_within": "60d"}
    state = monthly.iloc[::3].drop(columns="released_at")
    monthly.to_csv(folder / "monthly.csv", index=False)
    ingest = partial(store.ingest, keys=KEYS)
    parts = np.array_split(np.argsort(monthly["released_at"].to_numpy()), 7)
    return {
        "ingest: pandas": lambda: ingest("m", monthly, frequency="M"),
        "ingest: the same again": lambda: ingest("m", monthly),
        "ingest: CSV": lambda: ingest("csv", folder / "monthly.csv", frequency="M"),
        "ingest: 7 batches": lambda: [ingest("parts", monthly.iloc[part], frequency="M") for part in parts],
        "ingest: 3 snapshots": lambda: [
            ingest("snapshots", state, frequency="M", released_at=day, snapshot="entity")
            for day in ("1943-01-01", "1941-01-01", "1942-01-01")
        ],
        "ingest: instants": lambda: ingest("instants", instants, frequency="M", timezone="Europe/Paris"),
        "ingest: daily": lambda: ingest("d", daily, frequency="D"),
        "ingest: irregular": lambda: ingest("i", daily.drop(columns="grade"), frequency="irregular"),
        "ingest: records": lambda: ingest("r", monthly, frequency="records"),
        "ingest: events": lambda: ingest("e", events, frequency="events", **log),
    }


def reads(path, folder, decisions, times):
    def view():
        return ak.Store(path).as_of("1946-12-31")

    def training(expression):
        role = "labels" if expression.node.shape == "label" else "features"
        return view().training_set(decisions, **{role: {"x": expression}})

    m, d, i, e = ak.col("m.value"), ak.col("d.value"), ak.col("i"), ak.col("e.value")
    expressions = [
        *(ak.col(f"{name}.value") for name in ("m", "parts", "snapshots", "instants", "r")),
        *(ak.col("m.grade"), ak.col("m.grade") == "low", m.where(region="R3"), m.latest("2mo"), m.at(-2)),
        *(m.pct_change(12).log(), m.released_at(), m.age(), m.settled("1y"), m.nth_release(2)),
        *(m.rolling(12).std(), m.rolling(60, 6).max(), m.resample("Q").mean(), d.resample("M").sum()),
        *(d.rolling(250, 1).mean(), i.lag(1), i.lag(100), i.rolling(100).mean()),
        *(m.exact(3), m.nth_release(1).exact(3), m.within(24).mean(), i.exact(20)),
        (m > 3).any_within(12, wait="3mo", gaps="false"),
        *(e.rolling("90d").mean(), e.rolling("90d").max(), (e > 3).any_within("90d")),
    ]
    whole = view().training_set(decisions, {"a": m, "b": m.diff(1)}, {"y": m.exact(1)})

    def command(*arguments):
        subprocess.run(
            [sys.executable, "-m", "asknown", *map(str, arguments)], capture_output=True, check=True
        )

    return {
        **{
            f"`{each}`".replace("ak.", ""): lambda each=each: training(each).to_pandas()
            for each in expressions
        },
        "read": lambda: view().read("m"),
        "read: one entity": lambda: view().read("m", keys={"region": "R3", "unit": 2}),
        "read: expressions": lambda: view().read({"x": m.diff(1)}),
        "history": lambda: view().history("m"),
        "releases": lambda: view().releases("m"),
        "sql": lambda: view().sql("SELECT grade, avg(value) FROM m GROUP BY grade"),
        "describe": lambda: repr(view().describe("m")),
        "decisions": lambda: view().decisions("m", times, max_age="3mo"),
        "revisions": lambda: view().revisions(m),
        **{name: getattr(whole, name) for name in ("to_pandas", "to_arrow", "xy", "summary")},
        "to_parquet": lambda: whole.to_parquet(folder / "out.parquet"),
        "rebuild": lambda: ak.rebuild(folder / "out.parquet"),
        "batches": lambda: sum(map(len, whole.batches(1024))),
        "cv": lambda: whole.cv(refits="1y"),
        "verify": ak.Store(path).verify,
        "compact": ak.Store(path).compact,
        "import asknown, and open a store": lambda: subprocess.run(
            [sys.executable, "-c", "import asknown as a; a.Store"]
        ),
        "import pandas": lambda: subprocess.run([sys.executable, "-c", "import pandas"]),
        "asknown --help": lambda: command("--help"),
        "asknown describe": lambda: command("describe", path, "m"),
        "asknown read, as CSV": lambda: command("read", path, "m"),
        "asknown read, as JSON": lambda: command("read", path, "m", "--format", "json"),
        "asknown export": lambda: command("export", path, "i", "-o", folder / "export.parquet"),
    }


def timings(rows, word):
    rng = np.random.default_rng(rows)
    monthly, daily = releases(rows, 30.44, rng), releases(rows, 1, rng)
    monthly["observed_at"] += pd.Timedelta("5D")
    decisions = monthly[KEYS].sample(rows // 5, random_state=0, ignore_index=True)
    decisions["decided_at"] = START + DAY * rng.integers(0, 2000, len(decisions))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        store, times = ak.Store(folder / "store"), pd.date_range("1940-01-31", "1945-12-31", freq="ME")
        for name, call in writes(store, folder, monthly, daily).items():
            yield name, timed(call)
        for name, call in reads(store.path, folder, decisions, times).items():
            if word in name:
                yield name, timed(call)


def timed(call):
    start = time.perf_counter()
    call()
    return f"{time.perf_counter() - start:.3f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", ak.AsknownWarning)
    columns = [dict(timings(rows, "".join(sys.argv[1:]))) for rows in SIZES]
    header = ["seconds", *(f"{rows:,} rows, {rows // 5:,} decisions" for rows in SIZES)]
    print(report.table(header, ([name, *(column[name] for column in columns)] for name in columns[0])))
    print(f"\n{report.machine()}")
