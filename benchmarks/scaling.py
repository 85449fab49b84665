"""How our own time grows with the rows, the decisions and the length of a window."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import report
from benchmarks.measure import Timing, time_apart
from benchmarks.panel import PANEL
from benchmarks.tools import on_decisions, scaled
from benchmarks.workloads import revised, rolling


def scaling_table(prepare: Callable[..., Path], scale: float, repeat: int) -> str:
    def timed(query: Callable, folder: Path, **options: int) -> Timing:
        return time_apart(partial(on_decisions, query, **options), folder, repeat)[0]

    def cells(change: str, before: Timing, after: Timing) -> list[str]:
        growth = after.seconds / before.seconds
        times = map(report.seconds, (before, after))
        return [change, *times, f"{growth:.2f}x"]

    small, large, daily = prepare(PANEL, scale / 10), prepare(PANEL, scale), prepare(rolling.DAILY, scale)
    few = scaled(200_000, scale)
    tenth, more_rows = (timed(revised.ours, folder, rows=few) for folder in (small, large))
    short, medium, long = (timed(rolling.ours, daily, window=window) for window in (25, 250, 2500))
    rows = [
        cells("Panel, 10 times the rows", tenth, more_rows),
        cells("Panel, 10 times the decisions", more_rows, timed(revised.ours, large)),
        cells("Window from 25 to 250 days", short, medium),
        cells("Window from 250 to 2,500 days", medium, long),
    ]
    return report.table(["change", "before", "after", "growth"], rows)
