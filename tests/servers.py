"""Real servers, each on a free local port and in a temporary folder for as long as its tests run."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

_INSTALL = "micromamba create -p /tmp/servers -c conda-forge postgresql minio-server"


def program(name):
    if (found := shutil.which(name)) is None:
        stop = pytest.fail if os.environ.get("ASKNOWN_REQUIRE_SERVERS") else pytest.skip
        stop(f"{name} is not installed. Run `{_INSTALL}`, and add /tmp/servers/bin to PATH.")
    return found


@contextmanager
def postgresql():
    """Yields the server's URL and its password."""
    initdb, pg_ctl = program("initdb"), program("pg_ctl")
    port, password = _free_port(), secrets.token_hex(12)
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(*command):
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(password)
        run(initdb, "-Ddata", "-Utester", "--pwfile=password", "-Ascram-sha-256", "-EUTF8", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c timezone=UTC"
        run(pg_ctl, "start", "-Ddata", "-llog", "--wait", "-o", settings)
        try:
            yield f"postgresql://tester@127.0.0.1:{port}/postgres", password
        finally:
            run(pg_ctl, "stop", "-Ddata", "--mode=immediate")


@contextmanager
def minio():
    """Yields the `storage_options` that reach the server."""
    command, port, secret = program("minio"), _free_port(), secrets.token_hex(12)
    settings = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": secret}
    settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [command, "server", "--quiet", "--address", f"127.0.0.1:{port}", f"{folder}/data"],
            env={"HOME": folder, "PATH": os.defpath, **settings},
            stdout=subprocess.DEVNULL,
        ) as server,
    ):
        try:
            _wait_until_ready(server, port)
            yield s3_options(port, "tester", secret)
        finally:
            server.kill()


def s3_options(port, key, secret):
    """With the endpoint, the region and the credentials all given, the client looks nowhere else."""
    return {
        "endpoint_url": f"http://127.0.0.1:{port}",
        "key": key,
        "secret": secret,
        "client_kwargs": {"region_name": "us-east-1"},
    }


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _wait_until_ready(server, port):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/minio/health/cluster")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.05)
    pytest.fail("MinIO did not start.")
