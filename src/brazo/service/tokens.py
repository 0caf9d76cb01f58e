"""Who may do what. A limited token carries its limits, signed by the client token."""

import base64
import functools
import hmac
import json
from collections.abc import Iterable
from typing import NamedTuple

CLIENT, READ, ADMIN = "client", "read", "admin"


class Forbidden(Exception):
    pass


class Grant(NamedTuple):
    role: str
    experiments: frozenset[str] | None = None  # all, unless they are named
    metrics: frozenset[str] | None = None  # that it may send rewards for; all, unless named

    def covers(self, name: str) -> bool:
        return self.experiments is None or name in self.experiments


class Tokens:
    def __init__(self, admin: str, client: str, read: str) -> None:
        self._known = {CLIENT: client.encode(), ADMIN: admin.encode(), READ: read.encode()}
        self.grant = functools.lru_cache(maxsize=1024)(self._grant)

    def limited(self, experiments: Iterable[str], metrics: Iterable[str] | None = None) -> str:
        """A client token for these only. It is good for as long as the client token is."""
        limits = [experiments] if metrics is None else [experiments, metrics]
        return self._signed(b".".join(map(_packed, limits))).decode()

    def _signed(self, limits: bytes) -> bytes:
        signature = hmac.digest(self._known[CLIENT], limits, "sha256")[:24]
        return limits + b"." + base64.urlsafe_b64encode(signature)

    def _grant(self, authorization: bytes) -> Grant | None:
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            return None
        for role, known in self._known.items():
            if hmac.compare_digest(token, known):
                return Grant(role)
        if hmac.compare_digest(token, self._signed(limits := token.rpartition(b".")[0])):
            return Grant(CLIENT, *map(_unpacked, limits.split(b".")))
        return None


def _packed(names: Iterable[str]) -> bytes:
    text = json.dumps(sorted(set(names)), separators=(",", ":"))
    return base64.urlsafe_b64encode(text.encode()).rstrip(b"=")


def _unpacked(packed: bytes) -> frozenset[str]:
    return frozenset(json.loads(base64.urlsafe_b64decode(packed + b"==")))
