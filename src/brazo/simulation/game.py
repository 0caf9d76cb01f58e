"""`play`: pull slot machines with hidden odds yourself, then see how the policies do."""

import re
import secrets
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from brazo._base.checks import checked_seed, whole
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.lookup import Policies, labelled
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid
from brazo.presentation.language import Translator
from brazo.presentation.text import Numeral, Text, figure, percent
from brazo.problems.families import Bernoulli
from brazo.simulation.results import Result
from brazo.simulation.simulate import DEFAULT_POLICIES, simulate

MOST_MACHINES, MOST_ROUNDS = 20, 10_000


@dataclass(repr=False)
class Game(Answer):
    problem: Bernoulli
    pulls: np.ndarray
    wins: np.ndarray
    seed: int
    rivals: Result | None  # on the same machines, for as many rounds

    @property
    def regret(self) -> float:
        return float(self.problem.gaps @ self.pulls)

    def _beaten(self, label: str) -> float:
        assert self.rivals is not None
        return float((self.rivals[label].regret > self.regret + 1e-9).mean())

    def describe(self) -> Document:
        machines = [
            [name, percent(mean), Numeral(pulls), Numeral(wins)]
            for name, mean, pulls, wins in zip(
                self.problem.names, self.problem.means, self.pulls, self.wins, strict=True
            )
        ]
        headings = [Text("Machine"), Text("True odds"), Text("Your pulls"), Text("Your wins")]
        answer = Text(
            "Wins: {wins} of {n}. Against always pulling the best machine, your choices cost "
            "{regret} expected wins: that is your regret.",
            wins=int(self.wins.sum()),
            n=int(self.pulls.sum()),
            regret=figure(self.regret, 3),
        )
        document = Document([answer, Grid(headings, machines)])
        if self.rivals is not None:
            rows = [(self.regret, [Text("You"), figure(self.regret, 3), ""])]
            rows += [
                (o.mean, [k, figure(o.mean, 3), percent(self._beaten(k))])
                for k, o in self.rivals.items()
            ]
            caption = Text(
                "Each policy played these machines {runs:,} times. Replay with --seed {seed}.",
                runs=self.rivals.runs,
                seed=self.seed,
            )
            headings = [Text("Player"), Text("Regret"), Text("Games you beat")]
            document.append(
                Grid(headings, [row for _, row in sorted(rows, key=lambda r: r[0])], caption)
            )
        return document

    def to_dict(self) -> dict[str, Any]:
        rivals = self.rivals.outcomes if self.rivals else {}
        return {
            "means": self.problem.means.tolist(),
            "pulls": self.pulls.tolist(),
            "wins": self.wins.tolist(),
            "regret": self.regret,
            "seed": self.seed,
            "policies": [
                {**o.to_dict(), "beaten": self._beaten(label)} for label, o in rivals.items()
            ],
        }


def _typed() -> Iterator[str]:
    while True:
        try:
            yield input()
        except EOFError:
            return


def play(
    machines: int = 3,
    horizon: int = 30,
    policies: Policies = DEFAULT_POLICIES,
    *,
    seed: int | None = None,
    lang: str = "en",
    moves: Iterable[object] | None = None,
) -> Game:
    """Play slot machines yourself, and see your regret beside that of some policies.

    Parameters
    ----------
    machines : int
        From 2 to 20.
    horizon : int
        The number of pulls.
    policies : list
        Those to compare yourself with.
    seed : int, optional
        It fixes the machines.
    lang : {"en", "es"}
        The language of the prompts.
    moves : iterable, optional
        Moves such as "2", "2 x5" or "q". Without it, they are asked for in the terminal.

    Returns
    -------
    Game
        It prints the machines' true odds and everyone's regret.

    Examples
    --------
    >>> game = bz.play(2, 10, ["thompson"], seed=0, moves=["1 x4", "2 x6"])
    >>> sorted(game.to_dict())
    ['means', 'policies', 'pulls', 'regret', 'seed', 'wins']
    """
    say, chosen = Translator(lang), labelled(policies)
    machines = whole("machines", machines, 2, MOST_MACHINES)
    horizon = whole("horizon", horizon, 1, MOST_ROUNDS)
    seed = secrets.randbelow(10**6) if seed is None else checked_seed(seed)
    generator = np.random.default_rng(seed)
    odds = generator.choice(np.arange(10, 91), machines, replace=False) / 100
    problem = Bernoulli(odds, names=range(1, machines + 1))
    for policy in chosen.values():  # a mistake should show before the game, not after it
        policy.bound_to(Setting(problem.family, problem.names))
    pulls, wins = np.zeros((2, machines), np.int64)

    def tell(text: str, end: str = "\n") -> None:
        print(say(text), end=end, file=sys.stderr, flush=True)

    rules = Text(
        "Type a machine from 1 to {n}; 2 x5 pulls machine 2 five times; q stops.", n=machines
    )
    tell(Text("Each machine wins with its own hidden odds. You have {n} pulls.", n=horizon))
    tell(rules)
    answers = _typed() if moves is None else map(str, moves)
    while (left := horizon - int(pulls.sum())) > 0:
        tally = "  ".join(f"[{k + 1}] {wins[k]}/{pulls[k]}" for k in range(machines))
        tell(Text("{tally}   {left} left > ", tally=tally, left=left), end="")
        if (answer := next(answers, "q").strip().lower()) in ("q", "quit", "salir"):
            break
        move = re.fullmatch(r"(\d{1,9})(?:\s*[x* ]\s*([1-9]\d{0,8}))?", answer)
        if not move or not 1 <= int(move[1]) <= machines:
            tell(rules)
            continue
        machine, times = int(move[1]) - 1, min(int(move[2] or 1), left)
        won = int((generator.random(times) < odds[machine]).sum())
        pulls[machine] += times
        wins[machine] += won
        single = Text("Win!") if won else Text("Nothing.")
        tell(single if times == 1 else Text("Wins: {wins} of {n}.", wins=won, n=times))
    tell("")
    rivals = simulate(problem, chosen, int(pulls.sum()), seed=seed) if pulls.any() else None
    return Game(problem, pulls, wins, seed, rivals)
