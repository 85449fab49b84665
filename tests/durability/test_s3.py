"""Against a real MinIO, and against moto's S3 server, which can be made to misbehave. Both are on loopback."""

import os
import pickle
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import asknown as ak
from asknown._storage.s3_folder import S3Folder
from stress import kills, races
from stress.batches import audit, held, ingest
from tests import servers

s3fs = pytest.importorskip("s3fs")


class Server:
    """Takes one request at a time, since moto checks a put's condition and then writes without a lock."""

    def __init__(self):
        from moto.server import create_backend_app

        self.app, self.lock, self.quirk = create_backend_app("s3"), threading.Lock(), None

    def __call__(self, request, respond):
        with self.lock:
            if self.quirk and request.get("HTTP_IF_NONE_MATCH"):
                return self.quirk(self.app, request, respond)
            return self.app(request, respond)


@pytest.fixture(scope="module", autouse=True)
def no_other_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")
        ]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        yield


def with_bucket(server, options):
    server.options, server.client = options, s3fs.S3FileSystem(**options, use_listings_cache=False)
    server.client.call_s3("create_bucket", Bucket="bucket")
    return server


@pytest.fixture(scope="module")
def moto():
    from werkzeug.serving import make_server

    listener = make_server("127.0.0.1", 0, server := Server(), threaded=True)
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    yield with_bucket(server, servers.s3_options(listener.server_port, "dummy", "dummy"))
    listener.shutdown()
    listener.server_close()


@pytest.fixture(scope="module")
def minio():
    with servers.minio() as options:
        yield with_bucket(SimpleNamespace(), options)


@pytest.fixture(params=["moto", "minio"])
def server(request):
    return request.getfixturevalue(request.param)


def only_on(name):
    return pytest.mark.parametrize("server", [name], indirect=True)


@pytest.fixture
def store(server):
    server.quirk = None
    return ak.Store(f"s3://bucket/{secrets.token_hex(4)} k=v", storage_options=server.options)


def test_a_store_lives_its_whole_life_in_a_bucket(store, server):
    assert "shared" not in store
    ingest(store, 0), store.tag("t"), ingest(store, 1), store.compact()
    assert not ingest(store, 1).committed
    assert len(store.vacuum(older_than="0s").files) == 1
    audit(store, {0, 1})
    store.drop("shared"), store.restore("shared", 1)
    assert held(store) == held(store.at("t")) == {0}
    training = store.as_of().training_set(
        {"batch": [0], "decided_at": ["2021-01-01"]}, {"x": ak.col("shared")}
    )
    assert pickle.loads(pickle.dumps(training)).to_pandas()["x"].tolist() == [39 / 64]
    assert server.options["secret"] not in repr(store) + repr(store._log.root)

    path = f"{store.path}/datasets/shared/{store._log.current('shared').files[0].path}"
    server.client.rm_file(path)
    assert [path in problem for problem in store.verify().problems] == [True]


def test_a_read_fetches_little_more_than_its_own_columns(store, server, monkeypatch):
    values = dict(zip("abcdefgh", np.random.default_rng(0).random((8, 50_000)), strict=True))
    rows = pa.table({"k": np.arange(50_000), **values})
    store.ingest("x", rows, keys="k", frequency="records", released_at="2020-01-01")
    fetched, client = [], store._log.root._client

    def counted(*arguments, fetch=client.cat_file, **options):
        fetched.append(fetch(*arguments, **options))
        return fetched[-1]

    monkeypatch.setattr(client, "cat_file", counted)
    monkeypatch.setattr(S3Folder, "_client", client)
    np.testing.assert_array_equal(store.as_of().read("x", columns="c")["c"], values["c"])
    assert values["c"].nbytes < sum(map(len, fetched)) < rows.nbytes / 3


def test_sql_reads_a_bucket_up_to_the_cutoff_with_no_access_of_its_own(store):
    for release, value in {"2020-01-01": 1, "2020-02-01": 2}.items():
        rows = pa.table({"k": [1, 2], "v": [value, 7]})
        store.ingest("x", rows, keys="k", frequency="records", released_at=release)
    view, query = store.as_of("2020-01-31"), "SELECT v FROM x_history WHERE k = 1"
    assert [each.sql(query)["v"].tolist() for each in (view, store.as_of())] == [[1], [1, 2]]
    assert view.sql("SELECT sum(v) AS v FROM x")["v"].tolist() == [8]
    assert view.sql("SELECT current_setting('enable_external_access') AS v")["v"].tolist() == [False]


def test_racing_writers_lose_nothing(store, server):
    races.run(store.path, processes=2, each=1, pause=1, storage_options=server.options)


@only_on("minio")
def test_killed_writers_lose_nothing(store, server):
    kills.run(store.path, 4, storage_options=server.options)


@only_on("minio")
def test_of_puts_that_overlap_exactly_one_wins(store, server):
    bucket = store._log.root
    with ThreadPoolExecutor(8) as threads:
        for name in "abcde":
            won = list(threads.map(partial(bucket.publish, name), [bytes([n]) for n in range(8)]))
            assert won.count(True) == 1
            assert bucket.read(name) == bytes([won.index(True)])


@only_on("minio")
def test_a_backfill_to_a_bucket_remembers_what_it_has_read(store, server, tmp_path, monkeypatch):
    plan = {"datasets": {"x": {"path": str(tmp_path), "frequency": "M"}}}
    for month in (1, 2):
        (tmp_path / f"{month}.csv").write_text(f"period,released_at,value\n2024-0{month},2024-03-05,1")
        assert store.backfill(plan).outcomes[0].new == 1
    monkeypatch.setattr(ak.Store, "ingest", lambda *_, **__: pytest.fail("The files were read again."))
    assert store.backfill(plan).outcomes[0].status == "current"
    assert not store.verify().problems


@only_on("minio")
def test_a_delta_table_in_a_bucket(store, server):
    deltalake, url = pytest.importorskip("deltalake"), f"s3://bucket/lake{secrets.token_hex(4)}"
    access = {"aws_endpoint_url": server.options["endpoint_url"], "aws_allow_http": "true"}
    access |= {"aws_access_key_id": server.options["key"], "aws_secret_access_key": server.options["secret"]}
    access |= {"aws_region": "us-east-1"}
    for price in (1, 2):
        rows = pa.table({"id": [7], "price": [price]})
        deltalake.write_deltalake(url, rows, mode="overwrite", storage_options=access)
    store.ingest("x", ak.sources.delta(url, storage_options=access), keys="id")
    assert store.as_of().history("x")["price"].tolist() == [1, 2]


@only_on("minio")
def test_a_wrong_secret_is_a_store_error_that_does_not_show_it(store, server):
    with pytest.raises(ak.StoreError, match="signature") as failure:
        ingest(ak.Store(store.path, storage_options={**server.options, "secret": "mistyped"}), 0)
    assert "mistyped" not in str(failure.value)


@only_on("moto")
def test_a_server_that_ignores_the_condition_is_refused(store, server):
    def ignoring(app, request, respond):
        del request["HTTP_IF_NONE_MATCH"]
        return app(request, respond)

    server.quirk = ignoring
    with pytest.raises(ak.StoreError, match="ignores If-None-Match"):
        ingest(store, 0)
    assert server.client.find(store.path) == []


@only_on("moto")
@pytest.mark.parametrize(
    ("lands", "status", "code"),
    [(True, "412 Failed", "PreconditionFailed"), (False, "409 Conflict", "ConditionalRequestConflict")],
    ids=["a repeated put collides with itself", "overlapping puts are both refused"],
)
def test_a_refused_put_is_not_taken_for_a_lost_race(store, server, lands, status, code):
    def refusing(app, request, respond):
        server.quirk = None
        list(app(request, lambda *_: None)) if lands else request["wsgi.input"].read(
            int(request["CONTENT_LENGTH"])
        )
        respond(status, [])
        return [f"<Error><Code>{code}</Code><Message>No</Message></Error>".encode()]

    ingest(store, 0)
    server.quirk = refusing
    assert ingest(store, 1).committed
    assert server.quirk is None
    audit(store, {0, 1})


def test_a_missing_bucket_is_a_store_error(server):
    with pytest.raises(ak.StoreError, match="s3://absent/a"):
        ingest(ak.Store("s3://absent/a", storage_options=server.options), 0)
