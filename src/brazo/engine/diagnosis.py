"""Says in plain words why a policy failed to compile or to play."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from brazo._base.errors import PolicyError
from brazo._base.plain import blaming_the_user
from brazo.compiler.callback import CallbackFailed, failure
from brazo.compiler.compilation import REFUSALS, Kernel
from brazo.compiler.raising import RAISED, Raised, last_raised, status_for
from brazo.compiler.reach import cite, function_of, is_own, nested, reached
from brazo.engine.players.base import FAULTS, Player

RULES = (
    "A policy's methods may use numbers, tuples, if, for, the math module, its parameters and "
    "other plain functions. They cannot make lists, dicts, text or arrays, or change self. "
    "To print, give text and numbers apart, as in print('mean', arm.mean). "
    "For any Python at all, subclass PlainPolicy."
)
# What numba says, and what that means here. The first match wins.
CAUSES = (
    (r"(print takes only [\w ,]+)", "{}"),
    (r"name '(\w+)' is not defined", "the name {} is not defined"),
    (r"Unknown attribute '(\w+)' of type Arm", "an arm has no {!r}; see Arm in the guide"),
    (r"Unknown attribute '(\w+)' of type Now", "now has no {!r}, only t, arms and horizon"),
    (r"attribute '(\w+)' of type memory", "run.memory has no part {!r}; declare it in bind"),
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
    except REFUSALS as error:
        raise PolicyError(_explain(player.policy, str(error))) from None


def raise_fault(policy: Any, fault: int) -> None:
    if fault == RAISED:
        if (raised := last_raised()).kind is CallbackFailed:
            with blaming_the_user():
                raise failure()
        raise PolicyError(_explain_exception(policy, raised))
    for code, message in FAULTS.items():
        if fault & code:
            raise PolicyError(_blame_hook(policy, message))


def _blame_hook(policy: Any, message: str) -> str:
    """The message starts with the hook's name."""
    hook = function_of(getattr(policy, message.partition("(")[0], None))
    return f"{policy.name}: {message}.{cite(hook.__code__) if hook and not is_own(hook) else ''}"


def _explain_exception(policy: Any, raised: Raised) -> str:
    message = ", ".join(map(str, raised.arguments)).rstrip(".")
    lines = (
        cite(code, line)
        for code in (function.__code__ for function in reached(type(policy), dir(policy)))
        for line in {line for inner in nested(code) for *_, line in inner.co_lines() if line}
        if status_for(code, line) == raised.status
    )
    if not (line := next(lines, "")) and raised.kind is PolicyError:  # the engine raised it
        return _blame_hook(policy, message)
    cause = f"{raised.kind.__name__}: {message}" if message else raised.kind.__name__
    return f"{policy.name} raised {cause}.{line}"


def _explain(policy: Any, report: str) -> str:
    report = re.sub(r"\x1b\[[\d;]*m", "", report)
    matches = ((re.search(pattern, report), words) for pattern, words in CAUSES)
    cause = next((words.format(*m.groups()) for m, words in matches if m), "numba refused it")
    files = {
        PurePath(function.__code__.co_filename).name: function.__code__
        for function in reached(type(policy), dir(policy))
        if not is_own(function)
    }
    lines = (
        cite(files[PurePath(path).name], int(line))
        for path, line in re.findall(r'File "([^"]+)", line (\d+)', report)
        if PurePath(path).name in files
    )
    return f"{policy.name} does not compile: {cause.rstrip('.')}.{next(lines, '')}\n{RULES}"
