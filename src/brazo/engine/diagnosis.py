"""Says in plain words why a policy failed to compile or to play."""

import inspect
import linecache
import re
from collections.abc import Callable
from typing import Any

from numba.core.errors import NumbaError, UnsupportedBytecodeError

from brazo.engine.compilation import Kernel
from brazo.engine.players import FAULTS, RAISED, Player
from brazo.errors import PolicyError

RULES = (
    "A policy's methods may use numbers, tuples, if, for, the math module, its parameters and "
    "other plain functions. They cannot make lists, dicts, text or arrays, or change self."
)
# What numba says, and what that means here. The first match wins.
CAUSES = (
    (r"name '(\w+)' is not defined", "the name {} is not defined"),
    (r"Unknown attribute '(\w+)' of type Arm", "an arm has no {!r}; see Arm in the guide"),
    (r"Unknown attribute '(\w+)' of type Now", "now has no {!r}, only t, arms and horizon"),
    (r"Unknown attribute '(\w+)'", "{!r} is unknown, or is not a number or a method"),
    (
        r"resolve setattr|definition for lowering .*[.]\w+ = ",
        "it assigns to an attribute, and a policy keeps no state of its own",
    ),
    (r"Untyped global name '(\w+)'", "{} cannot be used in compiled code"),
    (
        r"must return (a number or a tuple of up to \d+ numbers)",
        "summarise and tick must return {}",
    ),
    (r"NRT required|reflected list|DictType|unicode_type", "it makes a list, dict, text or array"),
    (r"(?:unify|Can't unify return)", "one variable or result holds different kinds of value"),
    (r">>> mul\((?:none|\w*Tuple|Arm).*, float64\)", "score must return one number"),
    (r"too many positional|missing a required", "a call has the wrong number of arguments"),
    (r"Use of unsupported opcode \((\w+)\)", "it uses a statement that does not compile ({})"),
    (r"found for signature:\s+>>> (?!resolve)(.*)", "{} is not supported"),
    (r"(?s).*Error: (?:Failed in nopython[^\n]*\n\s*)?([^\n]+)", "{}"),
)


def compile_player(player: Player, on_compile: Callable[[], object]) -> Kernel:
    try:
        return Kernel(player, on_compile)
    except (NumbaError, UnsupportedBytecodeError, RuntimeError, TypeError, ValueError) as error:
        raise PolicyError(_explain(player.policy, str(error))) from None


def raise_fault(policy: Any, fault: int) -> None:
    if fault == RAISED:
        raise PolicyError(f"{policy.name} raised an exception while it played.")
    for code, message in FAULTS.items():
        if fault & code:
            raise PolicyError(f"{policy.name}: {message}.")


def _explain(policy: Any, report: str) -> str:
    report = re.sub(r"\x1b\[[\d;]*m", "", report)
    matches = ((re.search(pattern, report), words) for pattern, words in CAUSES)
    cause = next((words.format(*m.groups()) for m, words in matches if m), "numba refused it")
    files = {
        member.__code__.co_filename.replace("\\", "/").rsplit("/", 1)[
            -1
        ]: member.__code__.co_filename
        for _, member in inspect.getmembers(type(policy), inspect.isfunction)
        if not member.__module__.startswith("brazo.")
    }
    for path, line in re.findall(r'File "([^"]+)", line (\d+)', report):
        if source := files.get(path.replace("\\", "/").rsplit("/", 1)[-1]):
            text = linecache.getline(source, int(line)).strip()
            cause += f".\n  {path}, line {line}: {text}"
            break
    else:
        cause += "."
    return f"{policy.name} does not compile: {cause}\n{RULES}"
