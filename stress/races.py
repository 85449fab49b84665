"""Processes and threads write to one dataset and to many, while others read and compact."""

from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait

import asknown as ak
from stress import batches
from stress.processes import context

_THREADS = 2


def run(path, processes, each, pause=0.05, **options):
    """Every thread commits `each` batches to the shared dataset, and to its process's own."""
    store, seen, reads = ak.Store(path, **options), set(), 0
    batches.ingest(store, -1)
    with ProcessPoolExecutor(processes, context()) as pool:
        writers = [pool.submit(_write, path, options, number, each) for number in range(processes)]
        while wait(writers, pause).not_done:
            before, seen, reads = seen, batches.held(store), reads + 1
            assert before <= seen, "a reader went back in time"
            if reads % 4 == 1:
                store.compact("shared")
    acknowledged = [writer.result() for writer in writers]
    batches.audit(store, {-1}.union(*acknowledged))
    for number, own in enumerate(acknowledged):
        assert batches.held(store, f"own{number}") == own
    return f"{processes} processes of {_THREADS} threads, {len(store.log()):,} commits, {reads:,} reads: none lost"


def _write(path, options, process, each):
    store = ak.Store(path, **options)

    def write(number):
        assert batches.ingest(store, number).committed
        assert batches.ingest(store, number, f"own{process}").committed
        return number

    with ThreadPoolExecutor(_THREADS) as threads:
        return set(threads.map(write, range(process * _THREADS * each, (process + 1) * _THREADS * each)))
