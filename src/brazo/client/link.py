"""Requests to the service, tried again where that is safe, within one time limit."""

import random
import time
from typing import Any

from brazo._base.checks import number
from brazo._base.errors import Conflict, InputError, NotFound, StoreError, needs_extra

FIRST_WAIT = 0.02
SLOW_CALL = 120.0  # seconds for a call that may compile a policy or rewrite the file
BUSY = 503


class Link:
    def __init__(self, url: str, token: str, timeout: float) -> None:
        with needs_extra("client"):
            import httpx
        if not url.startswith(("http://", "https://")):
            raise InputError("The service's address starts with https:// or http://.")
        if not (token.isascii() and token.isprintable() and token.strip() == token != ""):
            raise InputError("A token is printable ASCII, with no spaces around it.")
        self.timeout = number("timeout", timeout, 0.001)
        self.http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"})

    def send(
        self, method: str, path: str, body: Any = None, *, slow: bool = False, once: bool = False
    ) -> Any:
        """With `once`, a request that the service may have acted on is not sent again."""
        import httpx

        deadline = time.monotonic() + self.timeout
        patience, wait = SLOW_CALL if slow else self.timeout / (1 if once else 2), FIRST_WAIT
        while True:
            left = max(deadline - time.monotonic(), 0.001)
            limit = httpx.Timeout(patience if slow else min(patience, left), connect=left)
            try:
                response = self.http.request(method, path, json=body, timeout=limit)
            except httpx.TransportError as error:
                cause = type(error).__name__
                untouched = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            except (TypeError, ValueError) as error:
                raise InputError(f"This cannot be sent as JSON: {error}.") from None
            else:
                if response.status_code < 500:
                    return _checked(response)
                cause, untouched = f"HTTP {response.status_code}", response.status_code == BUSY
            wait *= random.uniform(1.5, 2.5)
            if (once and not untouched) or time.monotonic() + wait >= deadline:
                raise StoreError(f"The service at {self.http.base_url.host} failed: {cause}.")
            time.sleep(wait)


def _checked(response: Any) -> Any:
    """Refusals are raised as a store would raise them."""
    if response.is_success:
        return response
    if response.headers.get("Content-Type") != "application/json":
        raise StoreError(f"That address answered HTTP {response.status_code}, and not as Brazo.")
    kind = {404: NotFound, 409: Conflict}.get(response.status_code, InputError)
    raise kind(response.json().get("error"))
