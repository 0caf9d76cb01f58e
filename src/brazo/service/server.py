"""`serve`: run the service until it is told to stop."""

import os
import random
import re
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from brazo._base.checks import whole
from brazo._base.errors import InputError, needs_extra
from brazo.policies.machinery.lookup import PolicyLike
from brazo.store.store import Store
from brazo.store.store import open as open_store

TOKENS = ("BRAZO_ADMIN_TOKEN", "BRAZO_CLIENT_TOKEN", "BRAZO_READ_TOKEN")
ORIGIN = re.compile(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?")
DEMO_RATES = {"red": 0.10, "green": 0.12, "blue": 0.16}
DEMO_FAVOURITES = {"phone": "red", "laptop": "green", "tablet": "blue"}
MOST_CONNECTIONS, GRACE_SECONDS = 4096, 10


def serve(
    db: str | os.PathLike[str] | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    demo: bool = False,
    allow_origin: str | Iterable[str] = (),
    policies: Mapping[str, PolicyLike] | None = None,
) -> None:
    """Run the HTTP service and its console until the process is told to stop.

    Tokens come from BRAZO_ADMIN_TOKEN and BRAZO_CLIENT_TOKEN. One that is unset is made up and
    printed. BRAZO_READ_TOKEN, if it is set, may see results and change nothing.

    Parameters
    ----------
    db : path or str, optional
        An SQLite file, or a postgresql:// URL.
    host : str
        The address to listen on. The default is reachable from this machine only.
    port : int
        The port to listen on.
    demo : bool
        Whether to add experiments with simulated visitors, by default in a temporary file.
    allow_origin : str or list of str
        The sites, such as "https://shop.example", whose pages may call the service.
    policies : dict, optional
        Your own policies, by the names that experiments use.

    Examples
    --------
    >>> bz.serve("shop.db", port=8000)  # doctest: +SKIP
    """
    with needs_extra("serve"):
        import uvicorn

        from brazo.service.app import application
        from brazo.service.tokens import Tokens

    if db is None and not demo:
        raise InputError("Give the database with --db, or try --demo.")
    admin, client, read = (os.environ.get(name) or secrets.token_urlsafe(24) for name in TOKENS)
    if len({admin, client, read}) < len(TOKENS):
        raise InputError("The tokens must differ from each other.")
    if not re.fullmatch("[ -~]+", admin + client + read):
        raise InputError("A token may have only ASCII characters, since it goes in a header.")
    origins = list(map(_origin, [allow_origin] if isinstance(allow_origin, str) else allow_origin))
    with ExitStack() as stack:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = stack.enter_context(
                socket.create_server((host, whole("port", port, 0, 65_535)), family=family)
            )
        except OSError as error:
            raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        path = db or Path(stack.enter_context(TemporaryDirectory()), "demo.db")
        store = stack.enter_context(open_store(path, policies=policies))
        if demo:
            _start_visitors(store, stack)
        for name, token in zip(TOKENS[:2], (admin, client), strict=True):
            if not os.environ.get(name):
                print(f"{name}={token}", file=sys.stderr)
        link = "" if os.environ.get(TOKENS[0]) else f"#token={admin}"
        where = f"[{host}]" if ":" in host else host
        print(
            f"Dashboard: http://{where}:{listener.getsockname()[1]}/{link}",
            file=sys.stderr,
            flush=True,
        )
        config = uvicorn.Config(
            application(store, Tokens(admin, client, read), origins),
            interface="asgi3",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        if threading.current_thread() is threading.main_thread():
            # uvicorn raises the signal again once it has drained; let the file close first.
            stack.callback(
                signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: None)
            )
        uvicorn.Server(config).run([listener])


def _origin(text: str) -> str:
    """As a browser sends it."""
    if not (found := ORIGIN.fullmatch(text.strip().lower())):
        raise InputError(
            f"An origin is a site's address with no path, like https://shop.example: not {text!r}."
        )
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{port * (port != {'http': ':80', 'https': ':443'}[scheme])}"


def _start_visitors(store: Store, stack: ExitStack) -> None:
    plain = store.create("demo", DEMO_RATES, window="2s", control="red", outcome="conversion")
    personal = store.create("demo-context", DEMO_RATES, window="2s", context=True)
    stop, luck = threading.Event(), random.Random()

    def visit() -> None:
        while not stop.wait(0.1):
            made = plain.decide_many([None] * 40)
            plain.reward_many(
                [(d.id, 1) for d in made if luck.random() < DEMO_RATES.get(d.arm, 0.2)]
            )
            devices = luck.choices(list(DEMO_FAVOURITES), k=20)
            made = personal.decide_many([None] * 20, contexts=[{"device": d} for d in devices])
            pleased = (d.arm == DEMO_FAVOURITES[k] for d, k in zip(made, devices, strict=True))
            personal.reward_many(
                [
                    (d.id, 1)
                    for d, p in zip(made, pleased, strict=True)
                    if luck.random() < 0.1 + 0.2 * p
                ]
            )

    (visitors := threading.Thread(target=visit, daemon=True)).start()
    stack.callback(visitors.join)
    stack.callback(stop.set)
