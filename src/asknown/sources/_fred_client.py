"""HTTP for the FRED API: pacing, retries and paging. The key never leaves this module in any text."""

import json
import logging
import os
import threading
import time
from collections import deque
from typing import Any
from urllib.parse import quote_plus, urlsplit

from asknown._extras import require
from asknown.errors import AsknownError, InputError

BASE_URL = "https://api.stlouisfed.org/fred"
REQUESTS_A_MINUTE = 120

_TIMEOUT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 60
_RESTARTS = 3
_LOGGERS = ("httpx", "httpcore.http11")
_RETRIED = (420, 423, 429, 500, 502, 503, 504)

_recent: dict[str, deque[float]] = {}
_recent_lock = threading.Lock()


class FredError(AsknownError):
    """FRED refused a request or could not be reached."""


class Client:
    def __init__(self, base_url: str, api_key: str | None, *, retries: int, backoff: float) -> None:
        self._key = (api_key or os.environ.get("FRED_API_KEY", "")).strip()
        if not self._key:
            raise InputError(
                "FRED needs an API key, and FRED_API_KEY is not set. "
                "Request one at https://fredaccount.stlouisfed.org and put it in that variable."
            )
        self._httpx = require("httpx", extra="fred")
        self._base_url, self._retries, self._backoff = base_url.rstrip("/"), retries, backoff

    def __enter__(self) -> Client:
        self._http = self._httpx.Client(timeout=_TIMEOUT_SECONDS)
        for name in _LOGGERS:
            logging.getLogger(name).addFilter(self._redact_record)
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(self._redact_record)

    def rows(self, endpoint: str, field: str, **parameters: str) -> tuple[dict[str, Any], list[Any]]:
        """A reply's envelope and the rows of all its pages. Starts again if they change midway."""
        for _ in range(_RESTARTS):
            first = self.get(endpoint, field, **parameters)
            rows, count = list(first[field]), first.get("count", len(first[field]))
            while len(rows) < count:
                page = self.get(endpoint, field, **parameters, offset=str(len(rows)))
                if page.get("count") != count or not page[field] or page.get("offset") != len(rows):
                    break
                rows += page[field]
            if len(rows) == count:
                return first, rows
        raise FredError(
            f"The pages of FRED's {endpoint} did not add up, {_RESTARTS} times over. Try again later."
        )

    def get(self, endpoint: str, field: str, **parameters: str) -> dict[str, Any]:
        """One JSON reply, which has a list under `field`."""
        for attempt in range(self._retries + 1):
            status, text, retry_after = self._request(endpoint, parameters)
            reply = _json_object(text)
            if status == 200 and isinstance(reply.get(field), list):
                return reply
            if status not in (None, 200, *_RETRIED) or attempt == self._retries:
                break
            wait = float(retry_after) if retry_after.isdecimal() else self._backoff * 2**attempt
            time.sleep(min(wait * (4 if status == 429 and not retry_after else 1), _LONGEST_WAIT_SECONDS))
        raise FredError(
            _explain(parameters["series_id"], status, reply.get("error_message"), text, attempt + 1)
        )

    def _request(self, endpoint: str, parameters: dict[str, str]) -> tuple[int | None, str, str]:
        """No exception gets out, since httpx puts the address, and so the key, in them."""
        _pace(urlsplit(self._base_url).netloc)
        query = {**parameters, "api_key": self._key, "file_type": "json"}
        try:
            response = self._http.get(f"{self._base_url}/{endpoint}", params=query)
        except (self._httpx.HTTPError, self._httpx.InvalidURL) as error:
            return None, self._redact(f"{type(error).__name__}: {error}"), ""
        text = response.text
        # A short key, as in a test, could also be a run of digits in the data.
        is_data = response.status_code == 200 and "error_message" not in text
        return (
            response.status_code,
            text if is_data else self._redact(text),
            response.headers.get("Retry-After", ""),
        )

    def _redact(self, text: str) -> str:
        return text.replace(self._key, "***").replace(quote_plus(self._key), "***")

    def _redact_record(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self._redact(record.getMessage()), None
        return True


def _pace(host: str) -> None:
    """Waits until one more request keeps this process within the limit."""
    with _recent_lock:
        sent = _recent.setdefault(host, deque(maxlen=REQUESTS_A_MINUTE))
        if len(sent) == sent.maxlen:
            time.sleep(max(0, sent[0] + 60 - time.monotonic()))
        sent.append(time.monotonic())


def _json_object(text: str) -> dict[str, Any]:
    try:
        reply = json.loads(text)
    except ValueError:
        return {}
    return reply if isinstance(reply, dict) else {}


def _explain(series: str, status: int | None, message: str | None, text: str, attempts: int) -> str:
    if status is None:
        problem = f"could not be reached ({text})"
    else:
        problem = f"answered {status}" + (f" ({str(message)[:300]})" if message else " with no data")
    said = str(message)
    if "does not exist in ALFRED" in said:
        fix = "It has no vintages: ingest its plain CSV with released_at= or delay=."
    elif "does not exist" in said:
        fix = "Check the series id."
    elif status == 403 or "api_key" in said:
        fix = "Check FRED_API_KEY, and that this address is not blocked."
    else:
        fix = "Try again later."
    return f"Asked for {series}, FRED {problem}{f' after {attempts} attempts' * (attempts > 1)}. {fix}"
