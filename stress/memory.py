"""Ingests, compacts and builds a training set, each in a new process whose peak memory is measured."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import asknown as ak
from stress.panel import Panel


def run(folder, rows, shape, limit):
    """Whether every peak was within `limit` bytes. The answers are checked too."""
    panel, within = Panel(rows, shape), True
    for step in (_generate, _ingest, _revise, _compact, _train, _check):
        seconds, peak = measure_apart(step, Path(folder), limit, panel)
        if step not in (_generate, _check):
            print(
                f"{shape}, {rows:,} rows: {step.__name__[1:]} {seconds:.0f} s, {peak / 1e9:.2f} GB",
                flush=True,
            )
            within &= peak <= limit
    return within


def measure_apart(step, folder, limit, *arguments):
    """Runs `step(store, folder, *arguments)` in a new process, and returns its seconds and its peak bytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measured, step, folder, limit, *arguments).result()


def _measured(step, folder, limit, *arguments):
    began = time.perf_counter()
    step(ak.Store(folder / "store", memory_limit=limit), folder, *arguments)
    # getrusage would count the memory of the process that started this one.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return time.perf_counter() - began, int(peak[1]) * 1024


def _generate(store, folder, panel):
    panel.write(folder / "source.parquet")


def _ingest(store, folder, panel):
    report = store.ingest("panel", folder / "source.parquet", keys=panel.keys, frequency="h")
    assert report.new + report.revised == panel.rows, report


def _revise(store, folder, panel):
    assert store.ingest("panel", panel.late_revisions()).committed


def _compact(store, folder, panel):
    store.compact()
    assert store.log().iloc[-1].operation == "compact"


def _train(store, folder, panel):
    panel.training_set(store, panel.rows // 5).to_parquet(folder / "training.parquet")


def _check(store, folder, panel):
    panel.check(folder / "training.parquet", panel.rows // 5)
