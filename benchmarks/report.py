"""The results as Markdown."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from benchmarks.environments import RELEASE, package
from benchmarks.measure import OURS, Result, Timing
from benchmarks.row import Isolated

LIBRARIES = ("asknown", "numpy", "pandas", "pyarrow", "duckdb", "polars")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def seconds(timing: Timing) -> str:
    return f"{timing.seconds:.3g} s"


def against(target: float | None, met: bool) -> str:
    return "" if target is None else f"{target:g}x, {'met' if met else 'missed'}"


def _outcome(result: Result, name: str) -> str:
    if name in result.timings:
        return seconds(result.timings[name])
    return result.faults.get(name, "not run").partition(":")[0]


def _memory(*timings: Timing) -> str:
    return " / ".join(f"{timing.peak / 1e6:,.0f}" if timing.peak else "?" for timing in timings)


def _against_release(result: Result) -> str:
    if OURS not in result.timings or RELEASE not in result.timings:
        return _outcome(result, RELEASE)
    ratio = result.timings[RELEASE].seconds / result.timings[OURS].seconds
    return f"{_outcome(result, RELEASE)}, {ratio:.2f}x, {'met' if ratio >= 1 else 'missed'}"


def _cells(result: Result) -> list[str]:
    row, ours = result.row, result.timings.get(OURS)
    others = ", ".join(f"{name} {_outcome(result, name)}" for name in row.peers)
    times = [row.work, _outcome(result, OURS), _against_release(result), others]
    peers = [result.timings[name] for name in row.peers or [RELEASE] if name in result.timings]
    if not ours or not peers:
        return [*times, "", "", "", _memory(ours) if ours else ""]
    best = min(peers, key=lambda timing: timing.seconds)
    ratio, memory = best.seconds / ours.seconds, _memory(ours, best)
    if row.memory_bound and ours.peak and best.peak:
        memory += ", met" if ours.peak <= best.peak else ", missed"
    targets = [against(target, ratio >= (target or 0)) for target in (row.must, row.aim)]
    return [*times, f"{ratio:.2f}x", *targets, memory]


def _notes(result: Result) -> Iterable[str]:
    row, ours = result.row, result.timings.get(OURS)
    if row.data.is_absent:
        yield f"Skipped, since {row.data.source} is absent."
    elif row.note:
        yield row.note
    if result.floor and ours:
        yield (
            f"Reading the input and filling an output of the same size takes {seconds(result.floor)}. "
            f"Ours takes {ours.seconds / result.floor.seconds:.1f} times that."
        )
    for name, peer in row.peers.items():
        if isinstance(peer, Isolated) and name in result.timings:
            yield f"{name} is `{package(peer.name)}`."
    for name, fault in result.faults.items():
        yield f"{name}: {fault}"


def results_table(results: list[Result]) -> str:
    header = ["work", "ours", "the release", "peers", "ratio", "must", "aim", "peak MB, ours / fastest peer"]
    notes = [f"- `{result.row.name}`: {note}" for result in results for note in _notes(result)]
    return "\n".join([table(header, map(_cells, results)), "", *notes]).strip()


def _described(file: str, field: str) -> str | None:
    lines = Path(file).read_text().splitlines() if Path(file).exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(field)), None)


def machine() -> str:
    processor = _described("/proc/cpuinfo", "model name") or platform.machine()
    total = _described("/proc/meminfo", "MemTotal")
    memory = f", {int(total.split()[0]) / 2**20:.0f} GiB" if total else ""
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    hardware = f"{processor}, {os.cpu_count()} cores{memory}, {platform.system()}"
    return f"{hardware}. Python {platform.python_version()}, {versions}."
