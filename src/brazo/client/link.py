"""Requests to the service, tried again where that is safe, within one time limit."""

import contextvars
import json
import os
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from brazo._base.checks import number
from brazo._base.errors import Conflict, InputError, NotFound, StoreError, needs_extra

FIRST_WAIT = 0.02
SLOW_CALL = 120.0  # seconds for a call that may compile a policy or rewrite the file
TURNED_AWAY = (408, 429, 503)  # by a gateway or the service, before anything was done
REFUSALS = {
    400: InputError,
    401: InputError,
    403: InputError,
    404: NotFound,
    409: Conflict,
    413: InputError,
}


class Received(NamedTuple):
    status: int
    headers: Any
    content: bytes


class Link:
    def __init__(self, url: str, token: str, timeout: float) -> None:
        with needs_extra("client"):
            import httpx
        if not url.startswith(("http://", "https://")):
            raise InputError("The service's address starts with https:// or http://.")
        if not (token.isascii() and token.isprintable() and token.strip() == token != ""):
            raise InputError("A token is printable ASCII, with no spaces around it.")
        self.timeout = number("timeout", timeout, 0.001)
        self._new_client = partial(
            httpx.Client,
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            verify=httpx.create_ssl_context(),  # slow to load, so forked processes inherit it
        )
        self._clients = {os.getpid(): self._new_client()}

    @property
    def http(self) -> Any:
        """Processes that shared a connection would read each other's replies."""
        if (process := os.getpid()) not in self._clients:
            self._clients.setdefault(process, self._new_client())
        return self._clients[process]

    def close(self) -> None:
        self.http.close()

    def send[T](
        self,
        method: str,
        path: str,
        read: Callable[[Any], T],
        body: Any = None,
        *,
        slow: bool = False,
        once: bool = False,
    ) -> T:
        """Returns what `read` finds in the reply's JSON. If that fails, the reply is not Brazo's.

        With `once`, a request that the service may have acted on is not sent again.
        """
        reply = self._exchange(method, path, body, slow, once)
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return read(json.loads(reply.content))
        raise _stranger(reply)

    def download(self, path: str, media_type: str) -> bytes:
        reply = self._exchange("GET", path, None, slow=True, once=False)
        if not reply.headers.get("Content-Type", "").startswith(media_type):
            raise _stranger(reply)
        return reply.content

    def _exchange(self, method: str, path: str, body: Any, slow: bool, once: bool) -> Received:
        import httpx

        deadline = time.monotonic() + self.timeout
        patience, wait = SLOW_CALL if slow else self.timeout / (1 if once else 2), FIRST_WAIT
        while True:
            left = max(deadline - time.monotonic(), 0.001)
            limit = httpx.Timeout(patience if slow else min(patience, left), connect=left)
            try:
                request = self.http.build_request(method, path, json=body, timeout=limit)
            except (TypeError, ValueError) as error:
                raise InputError(f"This cannot be sent as JSON: {error}.") from None
            wait *= random.uniform(1.5, 2.5)
            try:
                if slow:
                    reply = self._receive(request, float("inf"))
                else:
                    reply = _within(left, partial(self._receive, request, deadline))
            except TimeoutError:
                cause, untouched = "no whole reply came in time", False
            except httpx.RequestError as error:
                cause = type(error).__name__
                untouched = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            else:
                cause, untouched = f"HTTP {reply.status}", reply.status in TURNED_AWAY
                if reply.status < 500 and not untouched:
                    return _checked(reply)
                if reply.status == 429:
                    with suppress(ValueError):  # it may be a date, or absent
                        wait = max(wait, int(reply.headers.get("Retry-After", "")))
            if (once and not untouched) or wait >= deadline - time.monotonic():
                raise StoreError(f"The service at {self.http.base_url.host} failed: {cause}.")
            time.sleep(wait)

    def _receive(self, request: Any, deadline: float) -> Received:
        response, parts = self.http.send(request, stream=True), []
        try:
            for part in response.iter_bytes():
                if time.monotonic() > deadline:  # nobody is waiting for the rest
                    raise TimeoutError
                parts.append(part)
        finally:
            response.close()
        return Received(response.status_code, response.headers, b"".join(parts))


def _within[T](seconds: float, work: Callable[[], T]) -> T:
    """httpx limits each read, but not their sum or the look-up of a name. So a thread does them."""
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[attempt], daemon=True)
    try:
        thread.start()
    except RuntimeError:  # the interpreter is shutting down, or has no threads to spare
        return work()
    thread.join(seconds)
    return outcome.result(timeout=0)


def _checked(reply: Received) -> Received:
    """The service's refusals are raised as a store would raise them."""
    if 200 <= reply.status < 300:
        return reply
    content = None
    with suppress(ValueError):
        content = json.loads(reply.content)
    match content:
        case {"error": str(words), **others} if reply.status in REFUSALS and not others:
            raise REFUSALS[reply.status](words)
    raise _stranger(reply)


def _stranger(reply: Received) -> StoreError:
    return StoreError(f"That address answered HTTP {reply.status}, and not as Brazo.")
