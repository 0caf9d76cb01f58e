"""The format of a saved agent: one JSON object.

It has the `format`, the `policy` as text, the `arms`, the constructor's `settings`, the policy's
`run`, and the agent's own state. Formats 1 and 2 laid two policies' memories out differently.
"""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from brazo._base.checks import numbers, whole
from brazo._base.errors import InputError
from brazo._base.files import replacing
from brazo.agent.context_run import ContextRun
from brazo.agent.run import LiveRun
from brazo.agent.state import AgentState
from brazo.context.encoder import checked_context
from brazo.policies import ExploreThenCommit, NonparametricThompson

FORMAT = 3
TALLIES = ("pulls", "total", "squares", "pending")
# The engine's columns, with their lengths where those are not the usual ones.
COLUMNS = {**dict.fromkeys((*TALLIES, "survey_at", "last_arm", "leader")), "peers": 3, "shared": 3}
Saved = dict[str, Any]


def write(path: str | os.PathLike[str], header: Saved, run: LiveRun, state: AgentState) -> None:
    run.flush()
    stored: Saved = {name: _listed(run.column(name, length)) for name, length in COLUMNS.items()}
    stored["seen"], stored["refresh_at"] = run.session.counters.tolist()
    if isinstance(run, ContextRun):
        stored["model"] = run.learned()
    else:
        stored["memory"] = _listed(run.memory)
    saved = {
        "format": FORMAT,
        **header,
        "run": stored,
        "t": state.rounds,
        "retired": sorted(state.retired),
        "waiting": (state.unanswered, checked_context(state.last_context or {}), state.overlapped),
        "chances": list(map(list, state.waiting)),
    }
    with replacing(path, private=True) as temporary:
        temporary.write_text(json.dumps(saved, default=np.ndarray.tolist), "utf-8")


def _listed(values: np.ndarray) -> list[Any]:
    return [x if math.isfinite(x) else None for x in values.tolist()]


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Saved]:
    """Whatever goes wrong while its contents are being used is blamed on the file."""
    try:
        saved = json.loads(Path(path).read_text("utf-8"))
        if saved["format"] > FORMAT:
            raise InputError(f"{path} was saved by a newer Brazo; upgrade to read it.")
        yield saved
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise InputError(f"{path} is not a saved agent: {error}") from None


def restore(saved: Saved, run: LiveRun, state: AgentState) -> None:
    stored, state.retired = saved["run"], set(saved["retired"])
    for name, length in COLUMNS.items():
        column = run.column(name, length)
        column[:] = np.array(stored[name], column.dtype)
    arms = set(range(run.arms))
    if not (state.retired < arms and arms.issuperset(stored["last_arm"] + stored["leader"])):
        raise ValueError("it names an arm that does not exist")
    if not _possible(run) or not 0 <= stored["seen"] < 2**62:
        raise ValueError("its counts of pulls and rewards are impossible")
    if not isinstance(run, ContextRun) and len(run.memory):
        memory = np.array(stored["memory"], float)
        run.memory[:] = memory if saved["format"] >= 3 else _laid_out_anew(run, memory)
    run.restore(stored["seen"], stored["refresh_at"])
    if isinstance(run, ContextRun):
        run.resume(stored["model"])
    state.rounds, state.seen = whole("Its round", saved["t"], 0, 2**62), stored["seen"]
    state.unanswered, state.last_context, state.overlapped = saved.get("waiting", (0, None, False))
    chances = saved["chances"] if state.waiting else []
    for waiting, probabilities in zip(state.waiting, chances, strict=True):
        waiting.extend(numbers("Its probabilities", probabilities, 1e-300, 1).tolist())


def _possible(run: LiveRun) -> bool:
    family, (pulls, total, squares, pending) = run.family, map(run.column, TALLIES)
    own = family.sign * (total - family.offset * pulls)  # in the user's sign
    return bool(
        np.isfinite([pulls, total, squares, pending]).all()
        and np.min([pulls, squares, pending]) >= 0
        and (total[pulls == 0] == 0).all()
        and not (family.binary and (own > pulls).any())
        and not (family.name in ("Bernoulli", "Poisson", "exponential") and (own < 0).any())
    )


def _laid_out_anew(run: LiveRun, old: np.ndarray) -> Any:
    if isinstance(run.policy, ExploreThenCommit):  # it held 1 + the arm committed to
        return old[0] > 0, max(old[0] - 1, 0)
    if isinstance(run.policy, NonparametricThompson):  # each arm had its size, values and counts
        rows = old[:-2].reshape(run.arms, -1)
        kept = np.concatenate([rows[:, 0], *np.hsplit(rows[:, 1:], 2), old[-2:]], axis=None)
        return np.pad(kept, (0, len(run.memory) - len(kept)))
    return old
