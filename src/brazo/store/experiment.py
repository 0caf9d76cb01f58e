"""A durable experiment. Whatever a call returns is on disk, for all threads and processes."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from brazo._base.checks import number
from brazo._base.errors import InputError
from brazo.agent.names import checked_name, checked_unit, distinct
from brazo.agent.tallied import TalliedRun
from brazo.context.encoder import MOST_FEATURES, Context, arm_traits, checked_context
from brazo.policies import Thompson
from brazo.store import ledger, rewarding, rollout, states, timeline, verdicts
from brazo.store.allocation import Allocator, Vector
from brazo.store.contextual import context_run, start_from
from brazo.store.record import CONCLUDED, PAUSED, RUNNING, Record
from brazo.store.serving import Decision, fallback, serve, uncounted
from brazo.store.settings import MOST_ARMS, Duration, Settings, seconds
from brazo.store.status import Status, status_of

if TYPE_CHECKING:
    from brazo.policies.machinery.base import Policy
    from brazo.store.backends.database import Database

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
            An arm to show, without counting it.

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
                return [uncounted(record, record.number_of(force), "forced")] * len(units)
            if not any(offered):
                raise InputError("No arm is eligible.")
            if record.serves_everyone:
                return [uncounted(record, fallback(record, offered), record.state)] * len(units)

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
        from brazo.agent.warm_start import history_tally, read_history, study  # imports Polars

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
            begun = record.counts["closed"] or record.learning.sums(None)[0].count.any()
            if begun or "warm" in record.counts or record.contextual > bool(run):
                raise InputError("A warm start comes once, before any decision has closed.")
            record.counts["warm"], record.changed = int(log.counts.sum()), True
            if run:
                for name, column in (
                    zip(features.names, features.frame, strict=True) if features else ()
                ):
                    record.admit({name: column.drop_nulls()[0]})
                if "cut" in record.counts:
                    raise InputError(f"An experiment has at most {MOST_FEATURES} features.")
                start_from(record, run)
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
        """Close every decision whose window has ended. Other calls do this as they go."""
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
        allocator = self.prepare()
        self.settle()
        with self._record() as record:
            allocator.forget_if_undone(self._database.rollbacks)
            verdicts.review(record)  # the wait for slow rewards ends with time alone
            return status_of(record, allocator)

    def timeline(self) -> list[dict[str, Any]]:
        """Return each arm's decisions and differences as they stood at past times, oldest first."""
        with self._record() as record:
            return timeline.points(record)

    def pause(self, arm: str | None = None, *, everyone: bool = False) -> None:
        """Stop drawing arms, until `resume` is called.

        New units see `arm`, by default the control or the first arm. Known units keep their own,
        unless `everyone` is to see it.
        """
        self.settle()
        with self._record() as record:
            states.require_open(record)
            states.require_offered(record, record.fallback if arm is None else arm)
            pause = {"arm": arm, "everyone": bool(everyone)}
            if (record.state, record.counts.get("pause")) != (PAUSED, pause):
                record.state, record.counts["pause"] = PAUSED, pause
                record.note("paused", arm=record.serving, everyone=pause["everyone"])

    def resume(self) -> None:
        """Run again after a pause, or undo a conclusion."""
        self.settle()
        with self._record() as record:
            if record.verdict and record.verdict["final"]:
                raise InputError("The trial has ended by its own rules, and cannot go on.")
            states.shelve(record, False)
            states.move(record, RUNNING, "resumed")

    def conclude(self, winner: str | None = None) -> None:
        """Show everyone `winner`, by default that of the verdict, until `resume` is called."""
        self.settle()
        with self._record() as record:
            verdicts.review(record)
            if winner is None and record.state == CONCLUDED:
                return
            if winner is None:
                winner = states.standing_winner(record)
            states.require_offered(record, winner)
            states.move(record, CONCLUDED, "concluded", winner)

    def archive(self, archived: bool = True) -> None:
        """Take a stopped experiment off the console's overview, or put it back.

        It keeps its data, and still answers requests.
        """
        with self._record() as record:
            if archived and record.state == RUNNING:
                raise InputError("Pause or conclude the experiment before you archive it.")
            states.shelve(record, archived)

    def set_exposure(self, exposure: float) -> None:
        """Let this share of new units enter. The others see the control or the first arm."""
        share = number("exposure", exposure, 0, 1)
        with self._record() as record:
            if share != rollout.exposure(record):
                record.counts["exposure"] = share
                record.note("exposure set", exposure=share)

    def set_split(self, split: Mapping[str, float] | Sequence[float] | None = None) -> None:
        """Hold new units to these shares of the arms. With none, the policy chooses again."""
        with self._record() as record:
            states.require_open(record)
            offered = [arm for k, arm in enumerate(record.arms) if k not in record.retired]
            record.counts["split"] = record.settings.checked_split(split, offered)
            record.counts.pop("batch", None)
            record.note("split set", split=record.counts["split"])

    def lengthen_window(self, window: Duration) -> None:
        """Give rewards longer to arrive. Late ones that fit the new window then count."""
        length = seconds("window", window)
        with self._record() as record:
            if length < record.settings.window:
                raise InputError(
                    f"The window is {record.settings.window:g} seconds, and cannot be shortened."
                )
            if length > record.settings.window:
                ledger.lengthen_window(record, length)

    def add_arm(self, arm: str, features: Any = None) -> None:
        """Add an arm, or bring a retired one back. It is compared while it is on offer."""
        with self._record() as record:
            states.require_changeable(record)
            if checked_name("An arm", arm) not in record.arms:
                record.arms.append(arm)
                record.counts["served"].append(0)
                record.counts["late_by_arm"].append(0)
                record.note("arm added", arm=arm)
            elif record.number_of(arm) in record.retired:
                record.note("arm brought back", arm=arm)
            distinct(record.arms, MOST_ARMS)
            if features is not None:
                if not record.contextual:
                    raise InputError("An arm's features need an experiment made with context=True.")
                described = {
                    **record.arm_features,
                    arm: checked_context(features, "An arm's features"),
                }
                arm_traits(described, record.arms)
                record.features_text = json.dumps(described)
            record.retired = [k for k in record.retired if record.arms[k] != arm]
            self.settings.check_arms(record.arms, len(record.arms) - len(record.retired))
            record.changed = True
            verdicts.match_arms(record)

    def retire_arm(self, arm: str) -> None:
        """Stop serving an arm. Its open decisions still take their rewards."""
        with self._record() as record:
            states.require_changeable(record)
            if record.number_of(arm) not in record.retired:
                record.retired = sorted([*record.retired, record.number_of(arm)])
                record.note("arm retired", arm=arm)
            if len(record.retired) == len(record.arms):
                raise InputError("The last arm cannot be retired.")
            verdicts.match_arms(record)

    def export(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Write the closed decisions to a .csv or .parquet file, as `analyze` and `evaluate` read
        them.

        With no path, return them as a Polars frame.
        """
        from brazo.store.export import export

        self.settle()
        return export(self._database, self._id, self._clock(), path)
