"""Short versions of the runs in `make stress`, forks, and executors."""

import multiprocessing
import os
import signal
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import asknown as ak
from asknown._storage import parquet
from stress import cluster, kills, races
from stress.batches import held, ingest
from stress.panel import SHAPES, Panel
from stress.processes import context


def test_racing_writers_lose_nothing(tmp_path):
    races.run(tmp_path, processes=2, each=4)


def test_killed_writers_lose_nothing(tmp_path):
    kills.run(tmp_path, 6)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_reads_and_writes(store):
    def work(number):
        ingest(store, number), store.compact()
        assert len(store.as_of().sql("SELECT DISTINCT batch FROM shared")) == number + 1

    work(0)
    child = multiprocessing.get_context("fork").Process(target=work, args=(1,), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    work(2)
    assert held(store) == {0, 1, 2}


def loaded(folder, shape="even"):
    """With so little memory that every step spills, and works through many ranges."""
    panel, store = Panel(40_000, shape), ak.Store(folder / "store", memory_limit="1MB")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "GROUP_ROWS", 2000)
        panel.write(folder / "source.parquet")
        store.ingest("panel", folder / "source.parquet", keys=panel.keys, frequency="h")
        store.ingest("panel", panel.late_revisions())
        store.compact()
    return panel, panel.training_set(store, 8000)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_small_memory_limit_keeps_the_values_and_their_order(tmp_path, shape):
    panel, training = loaded(tmp_path, shape)
    training.to_parquet(tmp_path / "out.parquet")
    panel.check(tmp_path / "out.parquet", 8000)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, context())])
def test_a_pool_gives_the_same_table(tmp_path, pool):
    _, training = loaded(tmp_path)
    with pool(2) as executor:
        assert training.to_arrow(executor=executor).equals(training.to_arrow())


class Fatal(Executor):
    """The first worker to take up the fifth task is killed."""

    def __init__(self, executor, grave):
        self.executor, self.grave, self.tasks = executor, grave, 0

    def submit(self, work, *arguments):
        self.tasks += 1
        is_fatal, grave = self.tasks == 5, self.grave

        def run(*arguments):
            if is_fatal and not grave.exists():
                grave.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return work(*arguments)

        return self.executor.submit(run, *arguments)


def test_dask_gives_the_same_table_though_a_worker_is_killed(tmp_path):
    pytest.importorskip("distributed")
    panel, training = loaded(tmp_path)
    with cluster.client(2, tmp_path) as client:
        training.to_parquet(
            tmp_path / "out.parquet", executor=Fatal(client.get_executor(), tmp_path / "grave")
        )
    assert (tmp_path / "grave").exists()
    panel.check(tmp_path / "out.parquet", 8000)
