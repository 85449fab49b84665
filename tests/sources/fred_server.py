"""A FRED API on loopback that clips, pages, caps and fails as the real one is documented to."""

import datetime as dt
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

KEY = "abcdefghijklmnopqrstuvwxyz012345"
FOREVER = "9999-12-31"
GONE = object()  # a period whose real-time period just ends, with no successor
HISTORY = [
    ("2021-01-01", "2021-02-01", 1),
    ("2021-02-01", "2021-03-01", 2),
    ("2021-02-01", "2021-05-01", 2.5),
    ("2021-03-01", "2021-04-01", 3),
    ("2021-04-01", "2021-06-01", 4),
]


class Fred:
    def __init__(self):
        self.series = {}
        """Each id's (period, release, value) rows."""
        self.max_vintages, self.page_size, self.today = 2000, 100_000, "2030-01-01"
        self.requests = []
        self.before = lambda endpoint, query: None
        """May return (status, body), or "hang up", in place of the true answer."""
        self.url = None

    def options(self):
        return {"base_url": self.url, "backoff": 0}

    def answer(self, endpoint, query):
        start, end = query.get("realtime_start", self.today), query.get("realtime_end", self.today)
        if query.get("api_key") != KEY:
            return error(400, "The value for variable api_key is not registered.")
        if query["series_id"] not in self.series:
            return error(400, "The series does not exist.")
        if start > self.today or self.today < end < FOREVER:
            return error(400, "Variable realtime_end can not be after today's date.")
        rows = sorted(self.series[query["series_id"]], key=lambda row: row[:2])
        vintages = sorted({release for _, release, _ in rows if start <= release <= end})
        if endpoint == "series/vintagedates":
            field, items = "vintage_dates", vintages
        elif len(vintages) > self.max_vintages:
            return error(400, "This exceeds the maximum number of vintage dates allowed for this file type.")
        else:
            field, items = "observations", list(_clipped(rows, start, end))
        offset = int(query.get("offset", 0))
        envelope = {"realtime_start": start, "realtime_end": end, "count": len(items), "offset": offset}
        return 200, json.dumps({**envelope, field: items[offset : offset + self.page_size]})


def error(status, message):
    return status, json.dumps({"error_code": status, "error_message": f"Bad Request.  {message}"})


def _clipped(rows, start, end):
    for (period, release, value), following in zip(rows, [*rows[1:], None], strict=True):
        last = FOREVER
        if following and following[0] == period:
            last = str(dt.date.fromisoformat(following[1]) - dt.timedelta(1))
        if value is not GONE and release <= end and last >= start:
            yield {
                "realtime_start": max(release, start),
                "realtime_end": min(last, end),
                "date": period,
                "value": "." if value is None else str(value),
            }


@contextmanager
def serving():
    fred = Fred()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            endpoint, query = address.path.removeprefix("/fred/"), dict(parse_qsl(address.query))
            fred.requests.append((endpoint, query))
            reply = fred.before(endpoint, query) or fred.answer(endpoint, query)
            if reply == "hang up":
                return
            status, body = reply
            self.send_response(status)
            self.send_header("Content-Type", "text/xml")  # as the real one sends its JSON errors
            self.end_headers()
            self.wfile.write(body.replace("<url>", self.path).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        fred.url = f"http://127.0.0.1:{server.server_port}/fred"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield fred
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture(name="fred")
def fred_fixture(monkeypatch):
    pytest.importorskip("httpx")
    monkeypatch.setenv("FRED_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as fred:
        fred.series["X"] = list(HISTORY)
        yield fred
