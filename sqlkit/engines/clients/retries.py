"""Repeat the HTTP requests that a gateway in front of Trino or Presto turns away, as their protocol asks."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from sqlkit.engines.base import ConnectError
from sqlkit.engines.clients.base import Credentials

_TRY_AGAIN = (429, 502, 503, 504)
_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.05, 2.0
_WATCH_SECONDS = 0.1


class RetryingAdapter(HTTPAdapter):
    """A poll is safe to repeat, since its URL names one page of one query. The POST of a write is not: a
    gateway may have passed it on before it failed. The libraries' own retries cannot tell the two apart.
    """

    def __init__(self, credentials: Credentials) -> None:
        super().__init__()
        self._credentials = credentials
        self.timeout_setting = "connect_timeout"
        """The setting that limits how long one request is repeated."""
        self.may_resend = False
        """Whether the current statement may be sent again."""
        self.watch: Callable[[], None] = lambda: None

    def send(self, request: PreparedRequest, *arguments: Any, **options: Any) -> Response:
        connection, cancelling = self._credentials.connection, request.method == "DELETE"
        setting = "connect_timeout" if cancelling else self.timeout_setting
        seconds, pause = getattr(connection, setting), _FIRST_PAUSE_SECONDS
        deadline = time.monotonic() + seconds
        while (response := super().send(request, *arguments, **options)).status_code in _TRY_AGAIN:
            response.close()
            answer = f"{self._credentials.name} ({connection.address}) answered HTTP {response.status_code}"
            if request.method == "POST" and not self.may_resend:
                raise ConnectError(f"{answer} to a write, which is never sent twice.")
            if (retry_at := time.monotonic() + max(pause, _retry_after(response))) > deadline:
                raise ConnectError(f"{answer}, and was not available within {seconds:g} s ({setting}).")
            while (left := retry_at - time.monotonic()) > 0:
                if not cancelling:
                    self.watch()
                time.sleep(min(left, _WATCH_SECONDS))
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)
        return response


def _retry_after(response: Response) -> float:
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0
