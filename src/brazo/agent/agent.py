"""`Agent`: a policy that you call yourself, in memory."""

import math
import os
import secrets
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Self, cast

import numpy as np

from brazo._base.checks import checked_seed, number, whole
from brazo._base.errors import InputError, choices
from brazo.agent import saving
from brazo.agent.context_run import ContextRun, contextual_form
from brazo.agent.names import distinct
from brazo.agent.run import LiveRun, with_floor
from brazo.agent.state import AgentState
from brazo.context.encoder import arm_traits, checked_arm_features, checked_context
from brazo.engine import ARM, NO_ARM, REWARD, ROUND, TAKE, bits
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.lookup import PolicyLike, built_in, resolve
from brazo.problems.problem import MAX_ARMS
from brazo.rewards.kinds import checked_reward, family_for
from brazo.stats.sums import Tally
lazy from brazo.agent.warm_start import history_tally, read_history, study

REMEMBERED_CHOICES = 100_000  # for each arm, of probabilities that await their rewards


class Agent:
    """A policy that chooses and learns in memory, one decision at a time.

    It runs the same compiled policy as `simulate`. It is not thread-safe; a store from `open` is.

    Parameters
    ----------
    policy : str or Policy
        With "auto" or a contextual policy, calls take a `context`: a dict of the request's
        features.
    arms : list
        The arms' names.
    reward : {"binary", "count", "duration", "real"}
        The kind of reward.
    sigma : float, optional
        The known standard deviation of real rewards, which makes them Gaussian.
    minimize : bool
        Whether lower rewards are better.
    floor : float
        Each eligible arm's least probability.
    horizon : int, optional
        The number of decisions to come, if it is known.
    seed : int, optional
        It fixes the choices.
    arm_features : dict, optional
        A dict of features for each arm, by which similar arms learn from each other.

    Examples
    --------
    >>> agent = bz.Agent("thompson", ["red", "blue"], seed=0)
    >>> for _ in range(100):
    ...     arm = agent.choose()
    ...     agent.learn(arm, arm == "blue")
    >>> agent.probabilities()["blue"] > 0.9
    True
    """

    def __init__(
        self,
        policy: PolicyLike = "thompson",
        arms: Iterable[Any] = (),
        *,
        reward: str = "binary",
        sigma: float | None = None,
        minimize: bool = False,
        floor: float = 0.0,
        horizon: int | None = None,
        seed: int | None = None,
        arm_features: Mapping[Any, Any] | None = None,
    ) -> None:
        self.policy, self.arms = resolve(policy), distinct(arms, MAX_ARMS)
        self.settings: dict[str, Any] = {
            "reward": reward,
            "sigma": sigma,
            "minimize": bool(minimize),
            "floor": number("floor", floor, 0, 1 / len(self.arms)),
            "horizon": None if horizon is None else whole("horizon", horizon),
            "seed": secrets.randbits(63) if seed is None else checked_seed(seed),
            "arm_features": checked_arm_features(arm_features, self.arms),
        }
        self._state = AgentState()
        self._start(self.policy.contextual or bool(arm_features))

    def _start(self, contextual: bool) -> None:
        settings, names = self.settings, list(map(str, self.arms))
        family = family_for(settings["reward"], settings["minimize"], settings["sigma"], len(names))
        key = int(np.random.SeedSequence(settings["seed"]).generate_state(1, np.uint64)[0])
        traits = arm_traits(settings["arm_features"], names)
        setting = Setting(family, names, settings["horizon"] or math.inf, 0, traits)
        model = ContextRun(contextual_form(self.policy), setting, key) if contextual else None
        run = model or LiveRun(self.policy, setting, key)
        self._contextual, self._run, self._family = model, run, family
        self._numbers = {arm: k for k, arm in enumerate(self.arms)}
        self._mailbox, self._send = run.mailbox, run.send  # a reward rides with the next order
        weighs = run.policy.overrides("learn") and not contextual
        self._state.waiting = [deque(maxlen=REMEMBERED_CHOICES) for _ in names if weighs]
        self._bits: dict[float, int] = {
            r: bits(self._oriented(r)) for r in (0, 1) if self._family.binary and not weighs
        }
        self._simple = False  # whether the engine can choose unaided

    def _use_context(self) -> ContextRun:
        if not self._contextual:
            if self._state.seen and contextual_form(self.policy):
                raise InputError(
                    "This agent has learned without context. Pass it from the first call on, as "
                    "context={} where there is none."
                )
            self._start(True)
        return cast("ContextRun", self._contextual)

    def _show(self, context: Any) -> None:
        if context is not None or self._contextual:
            self._use_context().show(context, False)

    def _oriented(self, reward: float) -> float:
        return self._family.offset + self._family.sign * reward

    def _number(self, arm: Any) -> int:
        try:
            return self._numbers[arm]
        except KeyError, TypeError:
            known = choices(str(arm), map(str, self.arms))
            raise InputError(f"There is no arm {arm!r}. The arms: {known}") from None

    def _settle(self) -> LiveRun:
        if (held := self._mailbox[ARM]) != NO_ARM:
            self._run.order(TAKE, self._state.rounds, held, self._mailbox[REWARD])
        return self._run

    def _eligible(self, eligible: Iterable[Any] | None) -> np.ndarray:
        mask = np.full(len(self.arms), eligible is None)
        mask[[self._number(arm) for arm in (() if eligible is None else eligible)]] = True
        mask[list(self._state.retired)] = False
        if not mask.any():
            raise InputError("No arm is eligible.")
        return mask

    def choose(self, eligible: Iterable[Any] | None = None, *, context: Any = None) -> Any:
        """Return the arm to play, from `eligible` if that is given."""
        state = self._state
        if self._simple and eligible is None and context is None and not self._contextual:
            self._mailbox[ROUND] = state.rounds
            state.rounds += 1
            if (answer := self._send()) < 0:
                self._run.fail(answer)
            return self.arms[answer]
        if context is not None or self._contextual:
            (model := self._contextual or self._use_context()).show(context, False)
            state.last_context = model.request
            state.overlapped, state.unanswered = state.unanswered > 0, state.unanswered + 1
            if self._simple and eligible is None:  # a model that grows gets a new mailbox
                state.rounds += 1
                return self.arms[model.play(state.rounds - 1)]
        arm = self._pick(self._eligible(eligible), state.rounds)
        state.rounds += 1
        return self.arms[arm]

    def _pick(self, mask: np.ndarray, t: int, slot: int | None = None) -> int:
        """All the slots of round `t` rank the same draw of the scores."""
        run, state, floor = self._settle(), self._state, self.settings["floor"]
        untried = run.untried(mask)
        if mask.all() and not floor and not untried.any() and slot is None:
            arm, probability = run.play(t), float(run.column("probability")[0])
            self._simple = not state.waiting
        elif untried.any() and not floor:
            turn = -t - (slot or 0)
            arm = next(k for k in np.roll(run.column("order"), turn).tolist() if untried[k])
            probability = 1 / untried.sum()
        else:
            probabilities = with_floor(run.probabilities(t, mask, draws=1), mask, floor)
            generator = np.random.default_rng([self.settings["seed"], t + (slot or 0)])
            arm = int(generator.choice(len(mask), p=probabilities))
            probability = probabilities[arm]
            if run.policy.counts_pending:
                run.column("pending")[arm] += 1
                run.set_tallies(*run.tallies())
        if state.waiting:
            state.waiting[arm].append(float(probability))
        return arm

    def rank(
        self, slots: int, eligible: Iterable[Any] | None = None, *, context: Any = None
    ) -> list[Any]:
        """Return a list of so many distinct arms, best first. Call `learn` for each that was seen.

        Each slot gets the policy's choice among the arms that are left.
        """
        mask, state = self._eligible(eligible), self._state
        slots = whole("slots", slots, 1, int(mask.sum()))
        if self.policy._in_python and mask.all():
            return [self.arms[arm] for arm in self._settle().plain_rank(slots)]
        if self._run.policy.overrides("learn") and not self._contextual and context is None:
            raise InputError(f"{self.policy} gives the arms no scores to rank.")
        if context is not None or self._contextual:
            self._show(context)
            state.last_context, state.overlapped = self._use_context().request, True
            state.unanswered += slots
        ranked = []
        for slot in range(slots):
            ranked.append(arm := self._pick(mask, state.rounds, slot))
            mask[arm] = False
        state.rounds += slots
        return [self.arms[arm] for arm in ranked]

    def _require_compiled(self, action: str) -> None:
        if self.policy._in_python:
            raise InputError(f"A PlainPolicy's state is its own, so an agent cannot {action}.")

    def learn(
        self, arm: Any, reward: float, probability: float | None = None, *, context: Any = None
    ) -> None:
        """Take in one reward. EXP3 and its like weigh it by `probability`, which is by default
        that of the arm's oldest choice still without a reward. `context` is the one that the arm
        was chosen for; it can be left out where each choice gets its reward before the next.
        """
        state = self._state
        try:
            number_, reward_bits = self._numbers[arm], self._bits[reward]
        except KeyError, TypeError:
            number_ = self._number(arm)
            reward_bits = bits(self._oriented(checked_reward(self.settings["reward"], reward)))
            if state.waiting:
                given = (
                    None if probability is None else number("probability", probability, 1e-12, 1)
                )
                waiting = state.waiting[number_]
                oldest = waiting.popleft() if waiting else 1 / len(self.arms)
                self._settle().column("probability")[0] = given or oldest
        if context is not None or self._contextual:
            run = self._contextual or self._use_context()
            run.show(self._implied_context() if context is None else context, True)
            run.order(TAKE, state.rounds, number_, reward_bits)
            state.unanswered = state.unanswered - 1 if state.unanswered else 0
        else:
            mailbox = self._mailbox
            if mailbox[ARM] != NO_ARM:
                self._settle()
            mailbox[ARM], mailbox[REWARD] = number_, reward_bits
        state.seen += 1  # as count_rewards does, without the cost of a call
        if state.seen > state.rounds:
            state.rounds = state.seen

    def _implied_context(self) -> Any:
        if self._state.unanswered == 1 and not self._state.overlapped:
            return self._state.last_context
        if not self._state.last_context and not len(self._use_context().encoder):
            return None
        raise InputError("Give the context that this arm was chosen for.")

    def choose_many(self, count: int, eligible: Iterable[Any] | None = None) -> list[Any]:
        """Return a list of `count` arms to play, with no learning in between."""
        eligible = None if eligible is None else list(eligible)
        return [self.choose(eligible) for _ in range(whole("count", count, 0, 10**8))]

    def learn_many(
        self,
        arms: Iterable[Any],
        rewards: Iterable[float],
        *,
        contexts: Iterable[Any] | None = None,
    ) -> None:
        """Take in several rewards. If one is refused, none is taken."""
        arms, rewards = list(arms), [checked_reward(self.settings["reward"], r) for r in rewards]
        if len([self._number(arm) for arm in arms]) != len(rewards):
            raise InputError(f"There are {len(arms):,} arms but {len(rewards):,} rewards.")
        given = [None] * len(arms) if contexts is None else list(map(checked_context, contexts))
        if len(given) != len(arms):
            raise InputError(f"There are {len(arms):,} arms but {len(given):,} contexts.")
        if contexts is not None:
            self._use_context().encoder.require_room(chain(*given))
        elif (
            self._contextual
            and len(arms) > 1
            and (self._state.last_context or len(self._contextual.encoder))
        ):
            raise InputError("Give the contexts that these arms were chosen for.")
        for arm, reward, context in zip(arms, rewards, given, strict=True):
            self.learn(arm, reward, context=context)

    def warm_start(
        self,
        table: Any,
        *,
        arm: str | None = None,
        reward: str | None = None,
        trials: str | None = None,
        context: Sequence[str] | None = None,
    ) -> list[str]:
        """Learn from a file or frame, as `evaluate` reads them. Returns notes on rows left out."""
        columns, family = {"arm": arm, "reward": reward, "trials": trials}, self._family
        log, numbers, features = read_history(
            table, columns, context, self.arms, self.settings["reward"]
        )
        if self._contextual or context or (features and self.policy.with_context().contextual):
            self._study(log, numbers, features, np.arange(len(log.arms)))
        elif (self._state.waiting or self.policy._in_python) and trials is None:
            # Such a policy needs the rewards one by one.
            self.learn_many([self.arms[k] for k in numbers[log.arms]], log.rewards)
        else:
            self._require_compiled("teach it from totals")
            added = history_tally(log, numbers, len(self.arms))
            added.total = family.offset * added.count + family.sign * added.total
            self._run.set_tallies(*vars(Tally(*self._settle().tallies()) + added).values())
            self._state.count_rewards(int(log.counts.sum()))
        return list(log.table.notes)

    def _study(self, log: Any, numbers: np.ndarray, features: Any, rows: np.ndarray) -> None:
        study(self._use_context(), log, numbers, features, rows)
        self._state.count_rewards(len(rows))

    def probabilities(
        self, eligible: Iterable[Any] | None = None, *, context: Any = None
    ) -> dict[Any, float]:
        """Return each arm's probability of being chosen next.

        Thompson sampling's come from quadrature, up to 24 arms. Other random scores are sampled.
        """
        self._show(context)
        mask = self._eligible(eligible)
        probabilities = with_floor(
            self._settle().probabilities(self._state.rounds, mask), mask, self.settings["floor"]
        )
        return dict(zip(self.arms, probabilities.tolist(), strict=True))

    def predict(self, context: Any) -> dict[Any, float]:
        """Return each arm's expected reward for this request, by a contextual policy's model."""
        (means,) = self._use_context().expected([context])
        return dict(zip(self.arms, means.tolist(), strict=True))

    def scores(self) -> dict[Any, float]:
        """Return each arm's index, or a draw of it. It is infinite if the arm must be tried."""
        if self._contextual:
            raise InputError(
                "With context, ask for predict(context) or probabilities(context=...)."
            )
        run, everything = self._settle(), np.ones(len(self.arms), bool)
        if not (untried := run.untried(everything)).all():
            run.probabilities(self._state.rounds, ~untried, draws=1)
        return dict(
            zip(self.arms, np.where(untried, math.inf, run.session.scores).tolist(), strict=True)
        )

    def statistics(self) -> dict[Any, dict[str, float]]:
        """Return a dict for each arm that sums up its rewards so far."""
        pulls, totals, _ = self._settle().tallies()
        means = (
            self._family.sign * (totals / np.where(pulls, pulls, np.nan) - self._family.offset)
            + 0.0
        )
        rows = zip(self.arms, pulls.tolist(), means.tolist(), strict=True)
        return {arm: {"pulls": n, "mean": mean} for arm, n, mean in rows}

    def add_arm(self, arm: Any, features: Any = None) -> None:
        """Add an arm, or bring a retired one back. EXP3 and its like then forget their past."""
        self._require_compiled("add an arm to it")
        returning = {self._numbers.get(arm)} & self._state.retired
        if returning and features is None:
            self._state.retired -= returning
            return
        arms, tallies = (
            distinct([*self.arms, *[arm] * (not returning)], MAX_ARMS),
            self._settle().tallies(),
        )
        number(
            "With that many arms, floor",
            self.settings["floor"],
            0,
            1 / (len(arms) - len(self._state.retired - returning)),
        )
        known = self.settings["arm_features"] or {}
        described = {**known, **({} if features is None else {str(arm): features})}
        checked = checked_arm_features(described, arms)
        learned = self._use_context().learned() if described or self._contextual else None
        before = self.arms, self.settings
        self.arms, self.settings = arms, {**self.settings, "arm_features": checked}
        try:
            self._start(learned is not None)
        except InputError:
            self.arms, self.settings = before
            raise
        if learned:
            self._use_context().resume(learned)
        self._run.set_tallies(*np.pad(tallies, ((0, 0), (0, len(arms) - len(before[0])))))
        self._state.retired -= returning

    def retire_arm(self, arm: Any) -> None:
        """Stop choosing an arm. Its rewards that are still on their way count."""
        self._require_compiled("retire an arm of it")
        if len(self._state.retired | {self._number(arm)}) == len(self.arms):
            raise InputError("The last arm cannot be retired.")
        self._state.retired.add(self._number(arm))
        self._simple = False

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent as JSON. The file is replaced whole or not at all."""
        self._require_compiled("save it")
        if not all(isinstance(arm, str | int) for arm in self.arms):
            raise InputError("To be saved, arms must be text or whole numbers.")
        header = {"policy": str(self.policy), "arms": self.arms, "settings": self.settings}
        saving.write(path, header, self._settle(), self._state)

    @classmethod
    def load(cls, path: str | os.PathLike[str], policy: PolicyLike | None = None) -> Self:
        """Return a saved agent. A file never loads code, so pass your own `policy` again."""
        with saving.reading(path) as saved:
            agent = cls(policy or built_in(saved["policy"]), saved["arms"], **saved["settings"])
            if "model" in saved["run"]:
                agent._use_context()
            saving.restore(saved, agent._run, agent._state)
        return agent
