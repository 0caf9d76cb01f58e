"""A durable experiment. Whatever a call returns is on disk, for all threads and processes."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from brazo._base.checks import number
from brazo._base.errors import InputError
from brazo.agent.names import checked_unit
from brazo.agent.tallied import TalliedRun
from brazo.context.encoder import MOST_FEATURES, Context, checked_context
from brazo.policies import Thompson
from brazo.store import ledger, operations, reviewing, rewarding, timeline
from brazo.store.allocation import Allocator, Vector
from brazo.store.contextual import context_run, start_from
from brazo.store.record import PAUSED, Record
from brazo.store.serving import Decision, fallback, note_bystanders, serve, uncounted
from brazo.store.settings import Duration, Settings, seconds
from brazo.store.status import Status, status_of
lazy from brazo.agent.warm_start import history_tally, read_history, study
lazy from brazo.policies.machinery.base import Policy
lazy from brazo.store.backends.database import Database
lazy from brazo.store.export import export

MOST_AT_ONCE = 10_000


class Experiment:
    """One experiment in a store, as `Store.create` and `store[name]` return it."""

    def __init__(
        self,
        database: Database,
        id: int,
        name: str,
        settings: Settings,
        policy: Callable[[], Policy | None],
        clock: Callable[[], float],
        generator: Callable[[], np.random.Generator],
    ) -> None:
        self.name, self.settings = name, settings
        self._database, self._id, self._clock, self._generator = database, id, clock, generator
        self._policy = policy
        self._allocator: Allocator | None = None

    def __repr__(self) -> str:
        return f"<experiment {self.name!r}>"

    @contextmanager
    def _record(self) -> Iterator[Record]:
        with self._database.transaction([self.name]) as sql:
            yield (record := Record(sql, self._id, self._clock()))
            record.save()
        self.settings = record.settings

    def decide(
        self,
        unit: str | int | None = None,
        *,
        context: Any = None,
        eligible: Iterable[str] | None = None,
        force: str | None = None,
    ) -> Decision:
        """Choose an arm. A unit gets the same decision every time, which also makes a retry safe.

        Parameters
        ----------
        unit : str or int, optional
            Whoever the decision is for.
        context : dict, optional
            The request's features. They are logged, whatever the policy.
        eligible : list of str, optional
            The only arms that may be chosen.
        force : str, optional
            An arm to show, without counting it, unless it harms a guardrail.

        Returns
        -------
        Decision
            It has an `id`, the `arm`, its `probability`, all the `probabilities`, and a `reason`.
            That is "drawn" or "holdout" if the decision counts.
        """
        return self.decide_many([unit], contexts=[context], eligible=eligible, force=force)[0]

    def decide_many(
        self,
        units: Sequence[str | int | None],
        *,
        contexts: Sequence[Any] | None = None,
        eligible: Iterable[str] | None = None,
        force: str | None = None,
        prefetch: bool = False,
    ) -> list[Decision]:
        """Return a decision for each unit, with one write to disk.

        With `prefetch`, the arms are only reserved for the units, and count once they are decided.
        """
        if len(units) > MOST_AT_ONCE:
            raise InputError(f"A batch holds at most {MOST_AT_ONCE:,} decisions.")
        if contexts is not None and len(contexts) != len(units):
            raise InputError(f"There are {len(units):,} units but {len(contexts):,} contexts.")
        given = [None] * len(units) if contexts is None else list(map(self._checked, contexts))
        requests, allocator = (
            list(zip(map(checked_unit, units), given, strict=True)),
            self.prepare(),
        )
        with self._record() as record:
            allocator.forget_if_undone(self._database.rollbacks)
            ledger.settle_in_passing(record, max(ledger.AT_ONCE, 2 * len(units)))
            offered = record.offered(eligible)
            if force is not None:
                note_bystanders(record, [unit for unit, _ in requests])
                if record.number_of(force) not in record.barred():
                    return [uncounted(record, record.number_of(force), "forced")] * len(units)
                safe = record.number_of(record.serving)
                return [uncounted(record, safe, "unavailable")] * len(units)
            if not any(offered):
                raise InputError("No arm is eligible: each is left out, retired or harmful.")
            if record.serves_everyone:
                if record.stage == PAUSED:
                    note_bystanders(record, [unit for unit, _ in requests])
                return [uncounted(record, fallback(record, offered), record.stage)] * len(units)

            def vector_for(held: bool, context: Context | None) -> Vector:
                return allocator.vector(record, offered, held, context, len(units))

            return serve(record, requests, offered, vector_for, self._generator(), prefetch)

    def _checked(self, context: Any) -> Context | None:
        if context is None:
            return None
        if isinstance(names := self.settings.context, list):
            named = context if hasattr(context, "items") else checked_context(context)
            context = {key: value for key, value in named.items() if key in names}
        return checked_context(context)

    def warm_start(
        self,
        table: Any,
        *,
        arm: str | None = None,
        reward: str | None = None,
        trials: str | None = None,
        context: Sequence[str] | None = None,
    ) -> list[str]:
        """Once, before any decision closes: let the policy learn from a file or frame.

        The verdict and the export take no account of it. Returns notes on rows left out.
        """
        settings, policy = self.settings, self.prepare().policy or Thompson()
        if settings.looks:
            raise InputError("A trial's error rate was calibrated without a warm start.")
        with self._record() as record:
            arms, described, contextual = record.arms, record.arm_features, record.contextual
        columns = {"arm": arm, "reward": reward, "trials": trials}
        log, numbers, features = read_history(table, columns, context, arms, settings.reward)
        listed = settings.context
        if features and isinstance(listed, list) and (others := set(features.names) - set(listed)):
            raise InputError(f"This experiment does not use {min(others)!r}; name only {listed}.")
        run = None
        if (
            contextual
            or context
            or (features and not settings.goal and policy.with_context().contextual)
        ):
            run = context_run(policy, settings, arms, described)  # it learns outside the lock
            study(run, log, numbers, features)
        with self._record() as record:
            taught = record.state.taught
            begun = record.state.frontier.closed or record.learning.sums(None)[0].count.any()
            if begun or taught.warm is not None or record.contextual > bool(run):
                raise InputError("A warm start comes once, before any decision has closed.")
            taught.warm, record.changed = int(log.counts.sum()), True
            if run:
                for name, column in (
                    zip(features.names, features.frame, strict=True) if features else ()
                ):
                    record.admit({name: column.drop_nulls()[0]})
                if record.state.served.cut:
                    raise InputError(f"An experiment has at most {MOST_FEATURES} features.")
                start_from(record, run)
                reviewing.invalidate(record)
            record.learning.warm_start(history_tally(log, numbers, len(record.arms)), record.now)
        return list(log.table.notes)

    def reward(
        self,
        decision: str | None = None,
        value: float = 1,
        *,
        unit: str | int | None = None,
        event: str | int | None = None,
        metric: str | None = None,
        time: Any = None,
    ) -> str:
        """Record a reward. A unit's amounts add up, and it converts at most once.

        Parameters
        ----------
        decision : str, optional
            The decision's id. Give this or `unit`.
        value : float
            The reward. A refund is negative.
        unit : str or int, optional
            Whoever the decision was for.
        event : str or int, optional
            An id such as an order's number. A reward that is sent again with it counts once.
        metric : str, optional
            One of the experiment's other `metrics`.
        time : float, str or datetime, optional
            When it happened, if that was not just now. Give seconds since 1970, or a time with a
            zone.

        Returns
        -------
        str
            "accepted", "duplicate", or "late" for one that is kept in case the window is
            lengthened. Nothing is kept if it is "unknown", "ignored" for an arm that was not drawn,
            "early" for one from before the decision, or "full" past 10,000 for one decision.
        """
        return self.reward_many([(decision, unit, value, event, metric, time)])[0]

    def reward_many(self, rewards: Sequence[Any]) -> list[str]:
        """Record several rewards, and return what became of each. One bad value refuses them all.

        Each is a dict of `reward`'s arguments, or (decision id, value), or (None, unit, value).
        """
        if len(rewards) > MOST_AT_ONCE:
            raise InputError(f"A batch holds at most {MOST_AT_ONCE:,} rewards.")
        sent = [rewarding.checked(self.settings, item) for item in rewards]
        with self._record() as record:
            return rewarding.take_rewards(record, sent)

    def settle(self) -> None:
        """Bring the verdict up to date with all the windows that have ended, as other calls do."""
        while self.settle_some():
            pass

    def settle_some(self) -> bool:
        """One short step of `settle`. Returns whether more may be waiting."""
        with self._record() as record:
            return ledger.settle(record)

    @property
    def is_prepared(self) -> bool:
        return self._allocator is not None or not self.settings.policy_text

    def prepare(self) -> Allocator:
        """Load the policy, once. That may mean compiling, so it happens outside the write lock."""
        if self._allocator is None:
            with self._record() as record:
                names, described, contextual = record.arms, record.arm_features, record.contextual
            policy = self._policy()
            if policy and contextual:
                context_run(policy, self.settings, names, described)
            elif policy:
                TalliedRun(policy, self.settings, names)
                if len(names) < 3:  # from three arms on, the engine may use another player
                    with suppress(InputError):
                        TalliedRun(policy, self.settings, [*names, "", " "][:3])
            self._allocator = Allocator(policy)
        return self._allocator

    def status(self) -> Status:
        """Return the experiment as it stands, as a dict that prints as a table."""
        self.prepare()
        self.settle()
        return self.settled_status()

    def settled_status(self) -> Status:
        """As `status`, for a caller that has just settled the experiment."""
        allocator = self.prepare()
        with self._reviewed() as record:
            allocator.forget_if_undone(self._database.rollbacks)
            return status_of(record, allocator)

    @contextmanager
    def _reviewed(self) -> Iterator[Record]:
        """Another caller may have changed the arms since this one settled."""
        with self._record() as record:
            while not record.state.review.fits:
                ledger.settle(record)
            yield record

    def _operate(self, operation: Callable[..., None], *arguments: Any) -> None:
        """It acts on all that has happened so far. Its effect on the verdict starts at once."""
        self.settle()
        with self._reviewed() as record:
            operation(record, *arguments)
            ledger.settle(record, passing=True)

    def timeline(self) -> list[dict[str, Any]]:
        """Return each arm's decisions and differences as they stood at past times, oldest first."""
        with self._record() as record:
            return timeline.points(record)

    def pause(self, arm: str | None = None, *, everyone: bool = False) -> None:
        """Stop drawing arms, until `resume` is called.

        New units see `arm`, by default the control or the first arm. Known units keep their own,
        unless `everyone` is to see it.
        """
        self._operate(operations.pause, arm, bool(everyone))

    def resume(self) -> None:
        """Run again after a pause, or undo a conclusion."""
        self._operate(operations.resume)

    def conclude(self, winner: str | None = None, *, override: bool = False) -> None:
        """Show everyone `winner`, by default that of the verdict, until `resume` is called.

        An arm that harms a guardrail is refused, unless `override` is true.
        """
        self._operate(operations.conclude, winner, bool(override))

    def archive(self, archived: bool = True) -> None:
        """Take a stopped experiment off the console's overview, or put it back.

        It keeps its data, and still answers requests.
        """
        self._operate(operations.archive, bool(archived))

    def set_exposure(self, exposure: float) -> None:
        """Let this share of new units enter. The others see the control or the first arm."""
        self._operate(operations.set_exposure, number("exposure", exposure, 0, 1))

    def set_split(self, split: Mapping[str, float] | Sequence[float] | None = None) -> None:
        """Hold new units to these shares of the arms. With none, the policy chooses again."""
        self._operate(operations.set_split, split)

    def lengthen_window(self, window: Duration) -> None:
        """Give rewards longer to arrive. Late ones that fit the new window then count."""
        self._operate(operations.lengthen_window, seconds("window", window))

    def discard(self, *, before: Any = None, since: Any = None) -> None:
        """Stop counting the decisions of a bad period. They stay in the log and in exports.

        Parameters
        ----------
        before, since : float, str or datetime, optional
            The period's end, by default now, and its start, by default the experiment's. Give
            seconds since 1970, or a time with a zone.
        """
        start = None if since is None else rewarding.epoch_seconds("since", since)
        end = None if before is None else rewarding.epoch_seconds("before", before)
        self._operate(operations.discard, start, end)

    def restore(self) -> None:
        """Count every discarded period again."""
        self._operate(operations.restore)

    def add_arm(self, arm: str, features: Any = None) -> None:
        """Add an arm, or bring a retired one back. It is compared while it is on offer."""
        self._operate(operations.add_arm, arm, features)

    def retire_arm(self, arm: str) -> None:
        """Stop serving an arm. Its open decisions still take their rewards."""
        self._operate(operations.retire_arm, arm)

    def export(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Write the closed decisions to a .csv or .parquet file, as `analyze` and `evaluate` read
        them.

        With no path, return them as a Polars frame.
        """
        self.settle()
        return export(self._database, self._id, self._clock(), path)
