"""Who may do what. A limited token carries its experiments' names, signed by the client token."""

import base64
import functools
import hmac
import json
from collections.abc import Iterable
from typing import NamedTuple

CLIENT, READ, ADMIN = "client", "read", "admin"


class Grant(NamedTuple):
    role: str
    experiments: frozenset[str] | None = None  # all, unless they are named

    def covers(self, name: str) -> bool:
        return self.experiments is None or name in self.experiments


class Tokens:
    def __init__(self, admin: str, client: str, read: str) -> None:
        self._known = {CLIENT: client.encode(), ADMIN: admin.encode(), READ: read.encode()}
        self.grant = functools.lru_cache(maxsize=1024)(self._grant)

    def limited(self, experiments: Iterable[str]) -> str:
        """A client token for these only. It is good for as long as the client token is."""
        names = json.dumps(sorted(set(experiments)), separators=(",", ":"))
        return self._signed(base64.urlsafe_b64encode(names.encode()).rstrip(b"=")).decode()

    def _signed(self, names: bytes) -> bytes:
        signature = hmac.digest(self._known[CLIENT], names, "sha256")[:24]
        return names + b"." + base64.urlsafe_b64encode(signature)

    def _grant(self, authorization: bytes) -> Grant | None:
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            return None
        for role, known in self._known.items():
            if hmac.compare_digest(token, known):
                return Grant(role)
        if hmac.compare_digest(token, self._signed(names := token.partition(b".")[0])):
            return Grant(CLIENT, frozenset(json.loads(base64.urlsafe_b64decode(names + b"=="))))
        return None
