"""Publishers' files: `ingest` beside the pandas script with which a user would read, unpivot and save them.

python -m benchmarks.readers DATA_FOLDER
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

import asknown as ak

CLOCKS = ["observed_at", "released_at"]
DOWNLOADED = "2026-07-01"


def unpivot(wide: pd.DataFrame, periods: Any, releases: Any) -> pd.DataFrame:
    wide = wide.set_axis(pd.Index(periods, name="observed_at")).set_axis(
        pd.Index(releases, name="released_at"), axis=1
    )
    return wide.melt(ignore_index=False).dropna().reset_index()


def philadelphia(path: Path, engine: str = "openpyxl") -> pd.DataFrame:
    wide = (
        pd.read_csv(path, index_col=0, thousands=",")
        if path.suffix == ".csv"
        else pd.read_excel(path, index_col=0, engine=engine)
    )
    quarterly = "Q" in wide.index[0]
    periods = pd.PeriodIndex(
        wide.index.str.replace(":", "" if quarterly else "-"), freq="Q" if quarterly else "M"
    )
    year, unit, number = wide.columns.str.extract(r"(\d\d)([QM])(\d+)$").to_numpy().T
    years, numbers = year.astype(int), number.astype(int)
    months = pd.PeriodIndex.from_fields(
        year=years + np.where(years < 60, 2000, 1900),
        month=np.where(unit == "Q", 3 * numbers - 1, numbers),
        freq="M",
    )
    return unpivot(wide, periods.start_time, months.end_time.normalize())


def alfred_matrix(path: Path, engine: str = "openpyxl") -> pd.DataFrame:
    if path.suffix == ".txt":
        wide = pd.read_csv(path, sep="\t", index_col=0, na_values=".")
    else:
        wide = pd.read_excel(path, sheet_name=1, index_col=0, engine=engine)
    return unpivot(wide, pd.to_datetime(wide.index), pd.to_datetime(wide.columns.str[-8:]))


def dated(frame: pd.DataFrame, period: str, release: str) -> pd.DataFrame:
    frame = frame.rename(columns={period: "observed_at", release: "released_at"})
    return frame.assign(**{clock: pd.to_datetime(frame[clock]) for clock in CLOCKS})


def alfred_long(path: Path) -> pd.DataFrame:
    frame = (
        pd.DataFrame(json.loads(path.read_text())["observations"])
        if path.suffix == ".json"
        else pd.read_parquet(path)
    )
    return dated(frame, "date", "realtime_start").assign(value=pd.to_numeric(frame["value"], errors="coerce"))


def fred_plain(path: Path) -> pd.DataFrame:
    frame = (
        pd.read_csv(path) if path.suffix == ".csv" else pd.read_excel(path, skiprows=10, engine="calamine")
    )
    return dated(frame.set_axis(["date", "value"], axis=1).assign(day=DOWNLOADED), "date", "day")


def fred_md(path: Path) -> pd.DataFrame:
    quarterly = "QD" in path.name
    frame = pd.read_csv(path, skiprows=[1, 2] if quarterly else [1]).dropna(how="all").copy()
    periods = pd.to_datetime(frame.pop("sasdate"), format="%m/%d/%Y").dt.to_period("Q" if quarterly else "M")
    return frame.assign(
        observed_at=periods.dt.start_time, released_at=pd.Period(path.name[:7]).end_time.normalize()
    )


def hubverse(path: Path) -> pd.DataFrame:
    frame = pd.read_csv(path, dtype={"location": str}).rename(columns={"observation": "value"})
    return dated(frame, "target_end_date", "as_of")


def cdc(path: Path) -> pd.DataFrame:
    return dated(pd.read_csv(path, dtype={"location": str}).assign(day=DOWNLOADED), "date", "day")


def sec(path: Path) -> pd.DataFrame:
    frame = pd.DataFrame(
        {"taxonomy": taxonomy, "tag": tag, "unit": unit, **fact}
        for taxonomy, tags in json.loads(path.read_text())["facts"].items()
        for tag, concept in tags.items()
        for unit, facts in concept["units"].items()
        for fact in facts
    )
    return dated(frame.rename(columns={"val": "value"}), "end", "filed")


@dataclass(frozen=True)
class Case:
    pattern: str
    script: Callable[..., pd.DataFrame]
    snapshots: bool = False
    keys: tuple[str, ...] = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    reader: Callable[[Path], Any] = ak.sources.file


CASES = [
    Case("philadelphia_fed/*v?d.xlsx", philadelphia, snapshots=True),
    Case("alfred/OPHNFB_2.xlsx", alfred_matrix, snapshots=True),
    Case("alfred/GDPC1*.txt", alfred_matrix, snapshots=True),
    Case("resaved/*.csv", philadelphia, snapshots=True),
    Case("alfred/UNRATE.parquet", alfred_long),
    Case("fred_api/GDP_[air]*.json", alfred_long),
    Case("fred/*.csv", fred_plain, arguments={"released_at": DOWNLOADED}),
    Case("resaved/*.xls", fred_plain, arguments={"released_at": DOWNLOADED}),
    Case("fred_?d/*.csv", fred_md, snapshots=True),
    Case("hubverse/*.csv", hubverse, keys=("location", "target"), arguments={"on_conflict": "last"}),
    Case("cdc/*.csv", cdc, keys=("location",), arguments={"released_at": DOWNLOADED}),
    Case("sec/*.json", sec, keys=("taxonomy", "tag", "unit", "start"), reader=ak.sources.sec_facts),
]


def fastest(work: Callable[[Path], Any], scratch: Path, repeats: int) -> tuple[float, Path]:
    """The best time, and where the last run wrote."""
    seconds = []
    for _ in range(repeats):
        target = Path(tempfile.mkdtemp(dir=scratch)) / "out"
        start = time.perf_counter()
        work(target)
        seconds.append(time.perf_counter() - start)
    return min(seconds), target


def require_equal(store: ak.Store, saved: pd.DataFrame, case: Case) -> None:
    """The same values for the same periods, at the first, the middle and the last release."""
    columns = [name for name, kind in store.describe("x").columns.items() if kind == "float"]
    releases = np.unique(saved["released_at"])
    for cutoff in pd.DatetimeIndex(releases[[0, len(releases) // 2, -1]]):
        known = saved[saved["released_at"] == cutoff if case.snapshots else saved["released_at"] <= cutoff]
        known = known.sort_values("released_at", kind="stable").drop_duplicates(
            [*case.keys, "observed_at"], keep="last"
        )
        ours, theirs = (
            frame.dropna(subset=columns, how="all").sort_values(["observed_at", *columns])
            for frame in (store.as_of(cutoff).read("x"), known)
        )
        np.testing.assert_array_equal(ours["observed_at"], theirs["observed_at"])
        np.testing.assert_allclose(ours[columns].to_numpy(float), theirs[columns].to_numpy(float), rtol=1e-12)


def stored_rows(store: Path) -> int:
    return sum(pq.read_metadata(file).num_rows for file in store.rglob("*.parquet"))


def file_row(path: Path, case: Case, scratch: Path, repeats: int) -> str:
    ours, store = fastest(
        lambda out: ak.Store(out).ingest("x", case.reader(path), **case.arguments), scratch, repeats
    )
    scripts = [case.script, *([partial(case.script, engine="calamine")] if path.suffix == ".xlsx" else [])]
    times = []
    for script in scripts:
        seconds, saved = fastest(lambda out, script=script: script(path).to_parquet(out), scratch, repeats)
        require_equal(ak.Store(store), pd.read_parquet(saved), case)
        times.append(f"{seconds:.2f} s ({seconds / ours:.1f}x)")
    rows = f"{pq.read_metadata(saved).num_rows:,} | {stored_rows(store):,}"
    return f"| {path.name} | {ours:.2f} s | {times[0]} | {''.join(times[1:])} | {rows} |"


def snapshot_rows(scratch: Path, counts: list[int], repeats: int) -> list[str]:
    """Daily dumps of 50 shops by 40 months, in each of which one value in a hundred changes."""
    random = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product(
        [[f"s{n:02}" for n in range(50)], pd.period_range("2015-01", periods=40, freq="M")],
        names=["shop", "period"],
    )
    dump = pd.DataFrame({"value": random.normal(size=len(cells)).round(3)}, cells)
    paths = []
    for day in pd.date_range("2020-01-01", periods=max(counts)):
        dump.iloc[random.choice(len(dump), len(dump) // 100, replace=False)] += 1
        paths.append(scratch / f"{day.date()}.csv")
        dump.to_csv(paths[-1])

    lines = []
    for count in counts:
        source = ak.sources.dumps(paths[:count])
        seconds, store = fastest(
            lambda out, source=source: ak.Store(out).ingest("x", source, keys=["shop"]), scratch, repeats
        )
        for path in (paths[count // 2], paths[count - 1]):
            np.testing.assert_allclose(
                ak.Store(store).as_of(path.stem).read("x")["value"], pd.read_csv(path)["value"]
            )
        lines.append(
            f"| {count} | {count * len(dump):,} | {seconds:.2f} s | {1000 * seconds / count:.1f} ms | "
            f"{stored_rows(store):,} |"
        )
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of publishers' files")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--snapshots", type=int, nargs="+", default=[100, 200, 400, 800])
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        print(f"Best of {options.repeats}, with equal answers. Above 1x, ingest is the faster.\n")
        print("| file | ingest | pandas script | the script with calamine | rows it saves | rows stored |")
        print("|---|--:|--:|--:|--:|--:|")
        for case in CASES:
            for path in sorted(options.data.glob(case.pattern)):
                print(file_row(path, case, scratch, options.repeats), flush=True)
        print("\n| snapshots | rows | ingest | for each | rows stored |\n|--:|--:|--:|--:|--:|")
        print("\n".join(snapshot_rows(scratch, options.snapshots, options.repeats)))


if __name__ == "__main__":
    main()
