import inspect

import pytest

import asknown as ak
from asknown.cli import main
from tests import servers

_OF_INGEST = inspect.signature(ak.Store.ingest).parameters


class _Python:
    """Loads a file as `x`. Each option goes to the reader or to `ingest`, whichever takes it."""

    def __init__(self, store):
        self.store = store

    def __call__(self, path, reader="file", **options):
        own = {name: options.pop(name) for name in list(options) if name not in _OF_INGEST}
        source = getattr(ak.sources, reader)(path, **own) if own or reader != "file" else path
        self.store.ingest("x", source, **options)

    def refusal(self, *arguments, **options):
        with pytest.raises(ak.AsknownError) as refused:
            self(*arguments, **options)
        return str(refused.value)


class _Command:
    """The same, by `asknown ingest`."""

    def __init__(self, store, capsys):
        self.store, self.capsys = store, capsys

    def __call__(self, *arguments, **options):
        assert self._status(*arguments, **options) == 0, self.capsys.readouterr().err

    def refusal(self, *arguments, **options):
        assert self._status(*arguments, **options) == 1
        return self.capsys.readouterr().err

    def _status(self, path, reader="file", **options):
        words = ["ingest", str(self.store.path), "x", str(path)]
        words += [] if reader == "file" else ["--reader", reader]
        for name, given in options.items():
            flag = "key" if name == "keys" else name.replace("_", "-")
            if isinstance(given, bool) and name != "snapshot":
                words.append(f"--{flag}" if given else f"--no-{flag}")
                continue
            values = [f"{a}={b}" for a, b in given.items()] if isinstance(given, dict) else given
            words += [f"--{flag}={value}" for value in (values if isinstance(values, list) else [values])]
        with pytest.raises(SystemExit) as stop:
            main(words)
        return stop.value.code


@pytest.fixture(params=["python", "command"])
def load_by(request, store, capsys):
    return _Python(store) if request.param == "python" else _Command(store, capsys)


@pytest.fixture
def other(tmp_path):
    return ak.Store(tmp_path / "other.store")


@pytest.fixture(scope="session")
def jobs(real_data):
    if not (folder := real_data.parent / "jobs").is_dir():
        pytest.skip("the jobs' files are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def postgresql_server():
    with servers.postgresql() as server:
        yield server


@pytest.fixture
def postgresql(postgresql_server, monkeypatch):
    """The URL of an empty database, whose password is in the environment."""
    psycopg = pytest.importorskip("psycopg")
    url, password = postgresql_server
    monkeypatch.setenv("PGPASSWORD", password)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return url
