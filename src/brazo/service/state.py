"""What all requests share: the store, its writers, the tokens and the metrics."""

import asyncio
import gc
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from brazo._base.errors import InputError, NotFound, StoreError
from brazo.service.metrics import Metrics, Statuses
from brazo.service.tokens import Tokens
from brazo.service.writer import NO_EXPERIMENT, Overloaded, Unprepared, Work, Writers, prepared
from brazo.store.experiment import Experiment
from brazo.store.status import Status
from brazo.store.store import Store


def trouble(name: str, error: Exception) -> str:
    """Why an experiment cannot be served, in words that a client may see."""
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger("brazo").error("%s cannot be served.", name, exc_info=error)
    return "The experiment cannot be served; see the service's log."


class Service:
    writers: Writers

    def __init__(self, store: Store, tokens: Tokens) -> None:
        self.store, self.tokens, self.metrics = store, tokens, Metrics()
        self._preparing = asyncio.Lock()  # so that waiting requests take no threads
        self._probe: asyncio.Future[None] | None = None

    async def health(self, _: Request) -> Response:
        """It needs no token, so requests that come together share one visit to the database."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.ensure_future(
                asyncio.to_thread(self.store.database.require_reachable)
            )
        try:
            await asyncio.shield(self._probe)
        except StoreError:
            return JSONResponse({"status": "the database is out of reach"}, 503)
        return JSONResponse({"status": "ok"})

    async def submit(self, name: str, work: Work) -> Any:
        while True:
            try:
                return await self.writers.submit(name, work)
            except Unprepared as needed:
                await self.prepare(needed.experiment)

    async def prepare(self, experiment: Experiment) -> None:
        async with self._preparing:
            await asyncio.to_thread(experiment.prepare)

    def change(self, name: str, work: Callable[[Experiment], Any]) -> Awaitable[Any]:
        return self.submit(name, lambda store: work(prepared(store, name)))

    def names(self, listing: Callable[[Store], list[str]]) -> Awaitable[list[str]]:
        return self.writers.submit(NO_EXPERIMENT, listing)

    async def status(self, name: str) -> Status:
        while await self.change(name, Experiment.settle_some):  # in steps, between other requests
            pass
        return await self.change(name, Experiment.settled_status)  # type: ignore[no-any-return]

    async def statuses(self, names: list[str]) -> Statuses:
        """One broken experiment does not hide the others."""
        found: Statuses = {}
        for name in names:
            try:
                found[name] = await self.status(name)
            except StoreError, Overloaded:
                raise
            except NotFound:  # it has just been deleted
                continue
            except Exception as error:
                found[name] = trouble(name, error)
        return found

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        for name in self.store:  # load each policy now, so that no first request waits for it
            try:
                self.store[name].prepare()
            except Exception as error:  # the others can be served all the same
                logging.getLogger("brazo").warning("%s cannot be served: %s", name, error)
        gc.freeze()  # or each full collection would scan all of numba, and stall for 40 ms
        self.writers = Writers(self.store)
        stop = threading.Event()
        tidying = asyncio.create_task(asyncio.to_thread(self.store.database.tidy_until, stop))
        try:
            yield
        finally:
            stop.set()
            await asyncio.gather(self.writers.finish(), tidying)
