"""The one thread that writes. Waiting requests share a commit, and are answered after it."""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from brazo.errors import StoreError
from brazo.live.store import Store

MOST_WAITING, MOST_IN_COMMIT = 2048, 256

# Work is a function, or (experiment, unit) for a plain decision, which can be made in bulk.
Work = Callable[[], Any] | tuple[str, Any]
Job = tuple[Work, "asyncio.Future[Any]"]


class Overloaded(Exception):
    pass


class Writer(threading.Thread):
    def __init__(self, store: Store) -> None:
        super().__init__(name="brazo-writer", daemon=True)
        self.store, self.loop = store, asyncio.get_running_loop()
        self.jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()

    def submit(self, work: Work) -> "asyncio.Future[Any]":
        if self.jobs.qsize() >= MOST_WAITING:
            raise Overloaded
        self.jobs.put((work, future := self.loop.create_future()))
        return future

    def run(self) -> None:
        while first := self.jobs.get():
            group = [first]
            with suppress(queue.Empty):
                while len(group) < MOST_IN_COMMIT:
                    if (job := self.jobs.get_nowait()) is None:
                        self.jobs.put(None)
                        break
                    group.append(job)
            try:
                with self.store.transaction():
                    results = self._results(group)
            except Exception as error:  # nothing was stored, so nothing may be acknowledged
                results = [error] * len(group)
            self.loop.call_soon_threadsafe(_answer, group, results)

    def _results(self, group: list[Job]) -> list[Any]:
        results: list[Any] = [None] * len(group)
        asked = defaultdict(list)
        for i, (work, _) in enumerate(group):
            if isinstance(work, tuple):
                asked[work[0]].append((i, work[1]))
            else:
                results[i] = _attempt(work)
        for name, places in asked.items():
            made = _attempt(self._decide, name, [unit for _, unit in places])
            for k, (i, _) in enumerate(places):
                results[i] = made if isinstance(made, Exception) else made[k]
        return results

    def _decide(self, name: str, units: list[Any]) -> Any:
        return self.store[name].decide_many(units)

    async def finish(self) -> None:
        self.jobs.put(None)
        await asyncio.to_thread(self.join)


def _attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except StoreError:
        raise
    except Exception as error:  # its own savepoint has been undone, and the others may go on
        return error


def _answer(group: list[Job], results: list[Any]) -> None:
    for (_, future), result in zip(group, results, strict=True):
        if not future.cancelled():
            (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
