"""The threads that write. Waiting requests share a commit, and are answered after it."""

import asyncio
import queue
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from brazo._base.errors import StoreError
from brazo.store.backends.database import Held
from brazo.store.experiment import Experiment
from brazo.store.store import Store

MOST_WAITING, MOST_IN_COMMIT = 2048, 256
# Idle seconds, after which a writer gives back its connection. The first serves a quiet service.
FIRST_IDLE, OTHERS_IDLE = 300.0, 2.0
PATIENCE = 0.1  # seconds that a writer waits for an experiment, before it counts as held
PATIENT_WRITERS = 2  # which wait for held experiments, so that the other writers need not


class Bulk(NamedTuple):
    """One item for `action(experiment, items)`, which takes all the like ones that are waiting.

    Where the scope is not one experiment, the action is given the store.
    """

    action: Callable[[Any, list[Any]], list[Any]]
    item: Any


Work = Callable[[Store], Any] | Bulk
# The experiments that the work is on. NO_EXPERIMENT only reads names.
Scope = str | tuple[str, ...]
NO_EXPERIMENT = ""
Job = tuple[Scope, Work, "asyncio.Future[Any]"]


class Overloaded(Exception):
    pass


class Unprepared(Exception):
    """An experiment's policy is not loaded yet. Compiling it must not hold up the writer."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment


def prepared(store: Store, name: str) -> Experiment:
    if not (experiment := store[name]).is_prepared:
        raise Unprepared(experiment)
    return experiment


class Writer(threading.Thread):
    """It writes through `twin` if it has one and can connect it, and else through `store`."""

    def __init__(
        self,
        store: Store,
        twin: Store | None = None,
        idle: float = 0.0,
        patience: float | None = None,
    ) -> None:
        super().__init__(name="brazo-writer", daemon=True)
        self.shared = self.store = store
        self.twin, self.idle, self.loop = twin, idle, asyncio.get_running_loop()
        self.patience = patience
        self.jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self.waiting: Counter[Scope] = Counter()  # only the event loop touches it

    def submit(self, scope: Scope, work: Work) -> asyncio.Future[Any]:
        if self.jobs.qsize() >= MOST_WAITING:
            raise Overloaded
        self.jobs.put((scope, work, future := self.loop.create_future()))
        self.waiting[scope] += 1
        return future

    def _next(self) -> Job | None:
        if self.twin is None:
            return self.jobs.get()
        try:
            job = self.jobs.get(timeout=self.idle)
        except queue.Empty:
            with self.twin.database.lock:
                self.twin.database.disconnect()
            job = self.jobs.get()
        self.store = self.twin if job and self.twin.database.can_connect() else self.shared
        return job

    def run(self) -> None:
        while first := self._next():
            group = [first]
            with suppress(queue.Empty):
                while len(group) < MOST_IN_COMMIT:
                    if (job := self.jobs.get_nowait()) is None:
                        self.jobs.put(None)
                        break
                    group.append(job)
            self._commit(group)

    def _commit(self, group: list[Job]) -> None:
        by_scope = defaultdict(list)
        for job in group:
            by_scope[job[0]].append(job)
        names: set[str] = set()
        for scope in by_scope:
            names.update([scope] if isinstance(scope, str) else scope)
        try:
            with self.store.database.impatient(self.patience), self.store.transaction(*names):
                results = self._results(group)
        except Exception as error:  # nothing was stored, so nothing may be acknowledged
            if isinstance(error, Held) and len(by_scope) > 1:
                for jobs in by_scope.values():  # only some of them are held
                    self._commit(jobs)
                return
            results = [error] * len(group)
        self.loop.call_soon_threadsafe(self._answer, group, results)

    def _results(self, group: list[Job]) -> list[Any]:
        results: list[Any] = [None] * len(group)
        alike = defaultdict(list)
        for i, (scope, work, _) in enumerate(group):
            if isinstance(work, Bulk):
                alike[scope, work.action].append((i, work.item))
            else:
                results[i] = _attempt(partial(work, self.store))
        for (scope, action), places in alike.items():
            done = self._in_bulk(scope, action, [item for _, item in places])
            for (i, _), result in zip(places, done, strict=True):
                results[i] = result
        return results

    def _subject(self, scope: Scope) -> Store | Experiment:
        if isinstance(scope, tuple) or scope == NO_EXPERIMENT:
            return self.store
        return prepared(self.store, scope)

    def _in_bulk(self, scope: Scope, action: Any, items: list[Any]) -> list[Any]:
        done = _attempt(lambda: action(self._subject(scope), items))
        if not isinstance(done, Exception):
            return list(done)
        if len(items) == 1 or isinstance(done, Unprepared):
            return [done] * len(items)
        half = len(items) // 2  # one bad request must not fail the others
        first = self._in_bulk(scope, action, items[:half])
        return first + self._in_bulk(scope, action, items[half:])

    def _answer(self, group: list[Job], results: list[Any]) -> None:
        for (scope, _, future), result in zip(group, results, strict=True):
            self.waiting[scope] -= 1
            if not future.cancelled():
                failed = isinstance(result, Exception)
                (future.set_exception if failed else future.set_result)(result)
        self.waiting = +self.waiting

    async def finish(self) -> None:
        self.jobs.put(None)
        await asyncio.to_thread(self.join)


class Writers:
    """Spreads work over the connections. What is held elsewhere waits on connections of its own."""

    def __init__(self, store: Store) -> None:
        count = store.database.writers
        self.twins = [store._twin() for _ in range(count if count > 1 else 0)]
        self.patient = [Writer(store, twin, OTHERS_IDLE) for twin in self.twins[:PATIENT_WRITERS]]
        self.quick = [
            Writer(store, twin, OTHERS_IDLE if k else FIRST_IDLE, PATIENCE)
            for k, twin in enumerate(self.twins[PATIENT_WRITERS:])
        ] or [Writer(store)]
        self.held: set[str] = set()
        for writer in self.quick + self.patient:
            writer.start()

    async def submit(self, name: str, work: Work) -> Any:
        if name not in self.held:
            try:
                return await _assign(self.quick, name, work)
            except Held:
                self.held.add(name)
        try:
            return await _assign(self.patient, name, work)
        finally:
            self.held.discard(name)

    async def submit_unless_held(self, names: tuple[str, ...], work: Work) -> Any:
        """Work on several experiments, which must not keep some locked while it waits for one."""
        return await _assign(self.quick, names, work)

    async def finish(self) -> None:
        for writers in (self.quick, self.patient):  # in this order, as work passes between them
            await asyncio.gather(*(writer.finish() for writer in writers))
        for twin in self.twins:
            twin.close()


def _assign(writers: list[Writer], scope: Scope, work: Work) -> asyncio.Future[Any]:
    """An experiment keeps to one writer while it has work waiting. Else it takes the least busy."""
    for writer in writers:
        if scope in writer.waiting:
            return writer.submit(scope, work)
    return min(writers, key=lambda writer: writer.waiting.total()).submit(scope, work)


def _attempt(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except StoreError:
        raise
    except Exception as error:  # its own savepoint has been undone, and the others may go on
        return error
