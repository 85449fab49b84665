"""Generated warehouses, histories, SDMX and triangles: `ingest` beside the pandas script that a user would write.

python -m benchmarks.sources

It needs git, the `delta` and `postgres` extras, and PostgreSQL's programs on the PATH.
"""

from __future__ import annotations

import argparse
import io
import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import asknown as ak
from benchmarks.readers import Case, fastest, require_equal
from tests import servers

VERSIONS = 20


@dataclass(frozen=True)
class Race:
    name: str
    source: Any
    script: Callable[[], pd.DataFrame]
    keys: tuple[str, ...]
    snapshots: bool = False
    arguments: dict[str, Any] = field(default_factory=dict)


def cells(rows: int, periods: pd.Index, releases: pd.Index) -> pd.DataFrame:
    """About that many rows, with every entity, period and release."""
    entities = [f"e{n}" for n in range(max(rows // (len(periods) * len(releases)), 1))]
    index = pd.MultiIndex.from_product([entities, releases, periods], names=["geo", "release", "period"])
    return pd.DataFrame(
        {"value": np.random.default_rng(0).normal(100, 9, len(index)).round(2)}, index
    ).reset_index()


def versions(rows: int) -> Iterator[pd.DataFrame]:
    """A table in which one value in a hundred changes with each version."""
    months = pd.date_range("2015-01-01", periods=50, freq="MS").date
    table = cells(rows // VERSIONS, pd.Index(months), pd.Index([0])).drop(columns="release")
    table = table.rename(columns={"period": "observed_at"})
    for version in range(VERSIONS):
        table.loc[version::100, "value"] += 1
        yield table


def ranges(folder: Path, rows: int) -> Race:
    path, random = folder / "snapshot.csv", np.random.default_rng(0)
    table = cells(rows, pd.Index(["2019-12-01", "2020-01-01"]), pd.RangeIndex(5))
    day = 100 * table.pop("release") + random.integers(0, 50, len(table))
    table["dbt_valid_from"] = pd.Timestamp("2020-02-01") + pd.to_timedelta(day, unit="D")
    table["dbt_valid_to"] = table.groupby(["geo", "period"])["dbt_valid_from"].shift(-1)
    table.loc[::20, "dbt_valid_to"] = table["dbt_valid_from"] + pd.Timedelta(days=10)
    table.sort_values("dbt_valid_from").to_csv(path, index=False)

    def script() -> pd.DataFrame:
        frame = pd.read_csv(path, parse_dates=["period", "dbt_valid_from", "dbt_valid_to"])
        frame = frame.rename(columns={"period": "observed_at", "dbt_valid_from": "released_at"})
        ends = frame.pop("dbt_valid_to")
        successors = frame.groupby(["geo", "observed_at"])["released_at"].shift(-1)
        withdrawn = frame.assign(released_at=ends, value=np.nan)[ends.notna() & (ends != successors)]
        return pd.concat([frame, withdrawn], ignore_index=True)

    return Race("`scd2`, a CSV file", path, script, ("geo",), arguments={"frequency": "M"})


def delta(folder: Path, rows: int) -> Race:
    import deltalake

    for table in versions(rows):
        deltalake.write_deltalake(folder / "lake", table, mode="overwrite")

    def script() -> pd.DataFrame:
        table, frames = deltalake.DeltaTable(folder / "lake"), []
        for commit in list(table.history()):
            table.load_as_version(commit["version"])
            released = pd.Timestamp(commit["timestamp"], unit="ms", tz="UTC")
            frames.append(table.to_pandas(engine="datafusion").assign(released_at=released))
        frame = pd.concat(frames, ignore_index=True)
        return frame.assign(observed_at=pd.to_datetime(frame["observed_at"]))

    return Race(f"`delta`, {VERSIONS} versions", ak.sources.delta(folder / "lake"), script, ("geo",), True)


def git(folder: Path, rows: int) -> Race:
    def run(*arguments: str, **variables: str) -> bytes:
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid", *arguments]
        return subprocess.check_output(command, cwd=folder, env=os.environ | variables)

    run("init", "--quiet")
    for day, table in enumerate(versions(rows), 1):
        table.to_csv(folder / "a.csv", index=False)
        run("add", "a.csv")
        run("commit", "--message=m", GIT_COMMITTER_DATE=f"2024-01-{day:02}T08:00:00Z")

    def script() -> pd.DataFrame:
        log = run("log", "--first-parent", "--format=%H %cI", "--", "a.csv").decode().splitlines()
        return pd.concat(
            pd.read_csv(io.BytesIO(run("show", f"{commit}:a.csv")), parse_dates=["observed_at"]).assign(
                released_at=pd.Timestamp(released)
            )
            for commit, released in map(str.split, log)
        ).reset_index(drop=True)

    return Race(f"`git`, {VERSIONS} commits", ak.sources.git(folder, "a.csv"), script, ("geo",), True)


def vintages(rows: int) -> pd.DataFrame:
    months = pd.period_range("2010-01", periods=100, freq="M").astype(str)
    return cells(rows, months, pd.date_range("2019-01-01", periods=10, freq="MS").astype(str))


def sdmx(folder: Path, rows: int) -> Race:
    path = folder / "sdmx.csv"
    names = {"release": "revdate", "period": "TIME_PERIOD", "value": "OBS_VALUE"}
    table = vintages(rows).rename(columns=names).assign(OBS_FLAG="p")
    table.insert(0, "freq", "M")
    table.insert(0, "DATAFLOW", "ESTAT:EI_IS_M_VTG(1.0)")
    table.to_csv(path, index=False)

    def script() -> pd.DataFrame:
        frame = pd.read_csv(
            path, usecols=["freq", "geo", *names.values()], parse_dates=["revdate", "TIME_PERIOD"]
        )
        return frame.rename(
            columns={"revdate": "released_at", "TIME_PERIOD": "observed_at", "OBS_VALUE": "value"}
        )

    return Race("`sdmx`, SDMX-CSV", path, script, ("freq", "geo"), True)


def eurostat(folder: Path, rows: int) -> Race:
    path, table = folder / "estat.tsv", vintages(rows)
    table["value"] = table["value"].astype(str) + np.where(table.index % 10, " ", " p")
    table[corner := "freq,revdate,geo\\TIME_PERIOD"] = "M," + table["release"] + "," + table["geo"]
    table.pivot(index=corner, columns="period", values="value").to_csv(path, sep="\t")

    def script() -> pd.DataFrame:
        wide = pd.read_csv(path, sep="\t", dtype=str)
        wide[keys := ["freq", "released_at", "geo"]] = wide.pop(corner).str.split(",", expand=True)
        frame = wide.melt(keys, var_name="observed_at")
        frame["value"] = pd.to_numeric(frame["value"].str.rstrip(" bdep"), errors="coerce")
        return frame.assign(
            **{clock: pd.to_datetime(frame[clock]) for clock in ("observed_at", "released_at")}
        )

    return Race("`sdmx`, Eurostat's TSV", path, script, ("freq", "geo"), True)


def triangle(folder: Path, rows: int) -> Race:
    path, table = (
        folder / "triangle.csv",
        cells(rows, pd.date_range("2021-01-01", periods=200), pd.RangeIndex(25)),
    )
    table = table.assign(value=table["value"].round()).rename(
        columns={"period": "reference_date", "release": "delay"}
    )
    table.to_csv(path, index=False)

    def script() -> pd.DataFrame:
        frame = pd.read_csv(path, parse_dates=["reference_date"]).sort_values("delay", kind="stable")
        frame = frame.rename(columns={"reference_date": "observed_at"})
        frame["released_at"] = frame["observed_at"] + pd.to_timedelta(frame.pop("delay"), unit="D")
        return frame.assign(value=frame.groupby(["geo", "observed_at"])["value"].cumsum()).reset_index(
            drop=True
        )

    return Race("`triangle`, increments", ak.sources.triangle(path, cumulative=False), script, ("geo",))


def fill(url: str, rows: int) -> str:
    """Makes a table in which each of 20 months has 5 releases, and gives the query for it."""
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(f"""
            DROP TABLE IF EXISTS sales;
            CREATE TABLE sales AS SELECT 'e' || n / 100 AS geo, random() AS value,
                (date '2018-01-01' + n % 20 * interval '1 month')::date AS observed_at,
                date '2020-01-01' + n / 20 % 5 * 30 AS valid_from,
                date '2020-01-01' + nullif(n / 20 % 5 + 1, 5) * 30 AS valid_to
            FROM generate_series(0, {rows - 1}) AS n
        """)
    return "SELECT geo, observed_at, valid_from AS released_at, value FROM sales"


def postgresql(url: str, rows: int) -> Race:
    from adbc_driver_postgresql.dbapi import connect

    query = fill(url, rows)

    def script() -> pd.DataFrame:
        with connect(url) as connection:
            return pd.read_sql(query, connection, parse_dates=["observed_at", "released_at"])

    return Race("`sql`, PostgreSQL", ak.sources.sql(url, query), script, ("geo",))


def only_changes(frame: pd.DataFrame, race: Race) -> pd.DataFrame:
    """What `ingest` does besides reading: it sorts the rows, and leaves out those that repeat a value."""
    cell = [*race.keys, "observed_at"]
    frame = frame.sort_values([*cell, "released_at"])
    return frame[frame["value"] != frame.groupby(cell)["value"].shift()]


def race_row(race: Race, scratch: Path, repeats: int) -> str:
    def ingest(out: Path) -> None:
        ak.Store(out).ingest("x", race.source, keys=race.keys, **race.arguments)

    works = (
        ingest,
        lambda out: race.script().to_parquet(out),
        lambda out: only_changes(race.script(), race).to_parquet(out),
    )
    # They take turns, so that a busy spell on the machine falls on all three alike.
    turns = [[fastest(work, scratch, 1) for work in works] for _ in range(repeats)]
    (ours, store), (plain, file), (tidy, changes) = map(min, zip(*turns, strict=True))
    saved = pd.read_parquet(file)
    require_equal(ak.Store(store), saved, Case("", race.script, race.snapshots, race.keys))
    require_equal(ak.Store(store), pd.read_parquet(changes), Case("", race.script, False, race.keys))
    scripts = " | ".join(f"{seconds:.2f} s ({seconds / ours:.1f}x)" for seconds in (plain, tidy))
    return f"| {race.name} | {len(saved):,} | {ours:.2f} s | {scripts} |"


def measured_backfill(store: Path, entry: dict[str, Any], limit: str) -> tuple[int, str]:
    """The rows that it stored, and its time and peak memory. It needs a process of its own."""
    start = time.perf_counter()
    (outcome,) = ak.Store(store, memory_limit=limit).backfill({"datasets": {"x": entry}}).outcomes
    seconds = time.perf_counter() - start
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return outcome.new + outcome.revised, f"{seconds:.1f} s, {int(peak[1]) * 1024 / 1e9:.2f} GB"


def memory_rows(url: str, scratch: Path, rows: int, limit: str) -> Iterator[str]:
    queries = {"a long table": fill(url, rows), "validity ranges": "SELECT * FROM sales"}
    for name, query in queries.items():
        entry = {"sql": url, "query": query, "keys": ["geo"]} | ({"reader": "scd2"} if "*" in query else {})
        runs = []
        for expected in (rows, 0):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                stored, cost = process.submit(measured_backfill, scratch / name, entry, limit).result()
            assert stored == expected
            runs.append(cost)
        yield f"| {name} | {' | '.join(runs)} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory-rows", type=int, default=10_000_000, help="0 leaves that run out")
    parser.add_argument("--memory-limit", default="1GB")
    options = parser.parse_args(arguments)

    with tempfile.TemporaryDirectory() as folder, servers.postgresql() as (url, password):
        scratch, os.environ["PGPASSWORD"] = Path(folder), password
        print(
            f"Wall time, best of {options.repeats} turns, with equal answers. Above 1x, ingest is the faster.\n"
        )
        print(
            "| source | rows | ingest | pandas script | the script, keeping only changes |\n|---|--:|--:|--:|--:|"
        )
        for make in (ranges, delta, git, sdmx, eurostat, triangle):
            print(race_row(make(scratch, options.rows), scratch, options.repeats), flush=True)
        print(race_row(postgresql(url, options.rows), scratch, options.repeats), flush=True)
        if options.memory_rows:
            print(f"\n| {options.memory_rows:,} rows under {options.memory_limit} | first run | second run |")
            print("|---|--:|--:|")
            for row in memory_rows(url, scratch, options.memory_rows, options.memory_limit):
                print(row, flush=True)


if __name__ == "__main__":
    main()
