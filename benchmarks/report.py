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


def against(target: float, met: bool) -> str:
    return f"{target:g}x, {'met' if met else 'missed'}"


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
    return f"{_outcome(result, RELEASE)}, {ratio:.2f}x"


def _fastest_peer(result: Result) -> Timing | None:
    """The release stands in where a row has no peer."""
    peers = [result.timings[name] for name in result.row.peers or [RELEASE] if name in result.timings]
    return min(peers, key=lambda timing: timing.seconds, default=None)


def _cells(result: Result) -> list[str]:
    row, ours, best = result.row, result.timings.get(OURS), _fastest_peer(result)
    others = ", ".join(f"{name} {_outcome(result, name)}" for name in row.peers)
    times = [row.work, _outcome(result, OURS), _against_release(result) if row.is_in_release else "", others]
    if not ours or not best:
        return [*times, "", _memory(ours) if ours else ""]
    return [*times, f"{best.seconds / ours.seconds:.2f}x", _memory(ours, best)]


def shortfalls(result: Result) -> Iterable[str]:
    """Says which of a row's targets it misses. These are for developers, and stay out of the table."""
    row, best = result.row, _fastest_peer(result)
    if not (ours := result.timings.get(OURS)):
        return
    if RELEASE in result.timings and result.timings[RELEASE].seconds < ours.seconds:
        yield f"{row.name} is slower than the release"
    for kind, target in {"must": row.must, "aim": row.aim}.items():
        if best and target and best.seconds < target * ours.seconds:
            yield f"{row.name} misses its {kind} of {target:g}x"
    if row.memory_bound and best and best.peak and ours.peak and ours.peak > best.peak:
        yield f"{row.name} takes more memory than its fastest peer"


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
    header = ["work", "ours", "the release", "peers", "ratio", "peak MB, ours / fastest peer"]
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
