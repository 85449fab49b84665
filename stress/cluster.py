"""A training set on a local Dask cluster, beside the same one in a single process."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import asknown as ak
from stress.panel import Panel


@contextmanager
def client(workers, folder):
    import dask
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        dask.config.set({"temporary-directory": str(folder)}),
        LocalCluster(
            n_workers=workers, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
        ) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


def run(folder, rows):
    panel, store, output = Panel(rows), ak.Store(Path(folder, "store")), Path(folder, "training.parquet")
    panel.write(source := Path(folder, "source.parquet"))
    store.ingest("panel", source, keys=panel.keys, frequency="h")
    training = panel.training_set(store, rows // 5)

    def best(executor):
        times = []
        for _ in range(3):
            began = time.perf_counter()
            training.to_parquet(output, executor=executor)
            times.append(time.perf_counter() - began)
        panel.check(output, len(training))
        return min(times)

    seconds = {f"one process on {os.cpu_count()} cores": best(None)}
    for workers in (1, 2):
        with client(workers, folder) as connected:
            seconds[f"Dask with {workers}"] = best(connected.get_executor(pure=False))
    timings = ", ".join(f"{name} {taken:.1f} s" for name, taken in seconds.items())
    speed_up = seconds["Dask with 1"] / seconds["Dask with 2"]
    return f"{rows:,} rows, best of 3: {timings}. Two workers are {speed_up:.2f} times as fast as one."
