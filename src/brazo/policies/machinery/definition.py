"""Refuses a user's policy if some of its definition would be ignored, misread or unseeded."""

import difflib
import inspect
import math
from collections.abc import Iterator
from numbers import Integral, Real
from types import ModuleType
from typing import Any, NoReturn

from brazo._base.errors import PolicyError
from brazo.compiler.reach import cite, function_of, is_own, names_in, reached, values_in

HOOKS = {
    "score": ("arm", "now", "rng"),  # it may stop after the first or the second
    "summarise": ("arm",),
    "tick": ("now",),
    "explore": ("now",),
    "schedule": ("now",),
    "survey": ("run", "now"),
    "weigh": ("run", "now", "rng", "weights"),
    "learn": ("run", "arm", "reward", "probability"),
    "conclude": ("run", "now"),
}
CONTEXT_HOOKS = {"index": ("mean", "sd", "now", "rng"), "odds": HOOKS["weigh"]}
PYTHON_HOOKS = {"check": (), "bind": ("setting",), "with_context": ()}
SWITCHES = ("tries_each_arm", "counts_pending", "sees_horizon", "needs_exact_horizon")
SETTINGS = {"name": str, "use": str, "families": tuple | list | set, "memory": Integral | dict}
ENGINES_OWN = (
    *("family", "surveys", "users_own", "clairvoyant", "contextual", "context_words"),
    *("parameters", "bound_to", "overrides"),
)
# How alike a name must be to a hook's to count as a slip; less, if it takes the same argument.
ALIKE, LOOSELY_ALIKE = 0.85, 0.65


def check_names(cls: Any) -> None:
    """A name that Policy uses must keep its meaning."""
    for owner, name, value in _users_members(cls):
        if isinstance(value, property) and (name in SWITCHES or name in SETTINGS):
            fits = True
        elif name in SWITCHES:
            fits = isinstance(value, Integral) and value in (0, 1)
        elif name in SETTINGS:
            fits = isinstance(value, SETTINGS[name])
        elif name in _hooks(cls):
            fits = _is_method(value) or (value is None and name not in _hooks_called(cls))
        else:
            fits = name not in ENGINES_OWN
        if not fits or (name == "memory" and not _sizes_memory(cls, owner)):
            _refuse_name(cls, name)
        if name in PYTHON_HOOKS:
            _check_arguments(cls, name)
    if any(_declares_memory(owner) for owner in cls.__mro__ if not is_own(owner)):
        _refuse_name(cls, "memory")


def check_methods(cls: Any) -> None:
    """The engine must be able to call each hook, and all chance must come from `rng`."""
    check_names(cls)
    called = _hooks_called(cls)
    for hook in called:
        _check_arguments(cls, hook)
    compiled = reached(cls, called)
    for function in compiled:
        for value, line in () if is_own(function) else values_in(function):
            if _is_random(value):
                raise PolicyError(
                    f"{cls.name} draws numbers that no seed controls. Draw them only from the rng "
                    "that score(self, arm, now, rng) or weigh receives."
                    + cite(function.__code__, line)
                )
    members = list(_users_members(cls))
    used = {name for function in compiled for name in names_in(function) - {function.__name__}}
    for _, name, value in members:
        used |= names_in(method) - {name} if (method := function_of(value)) else set()
    for owner, name, value in members:
        # A parent's hooks may have served the parent, whose way of choosing is now replaced.
        if name not in {*used, *called, *_hooks_called(owner), *PYTHON_HOOKS}:
            _check_unused(cls, owner, name, value)


def check_bound(policy: Any) -> None:
    """What `__init__` and `bind` have set."""
    for name in vars(policy).keys() & _hooks(type(policy)).keys():
        _refuse_name(type(policy), name)
    memory = policy.memory
    parts = memory if isinstance(memory, dict) else {"whole": memory}
    sizes = [n for shape in parts.values() for n in (shape if type(shape) is tuple else [shape])]
    fits = all(isinstance(n, Real) and 0 <= float(n) < math.inf for n in sizes)
    fits &= all(str(name).isidentifier() for name in parts)
    if policy.contextual:  # its model's parts must come first
        needed = getattr(getattr(policy, "model", None), "layout", {})
        fits &= list(parts.items())[: len(needed)] == list(needed.items())
    if not fits and "weigh" in _hooks_called(type(policy)):
        raise PolicyError(
            f"{policy.name}: self.memory is how many numbers run.memory holds, or a dict of its "
            f"parts' shapes, such as {{'totals': arms, 'seen': ()}}. It cannot be {memory!r:.200}."
        )


def _hooks(cls: Any) -> dict[str, tuple[str, ...]]:
    return HOOKS | PYTHON_HOOKS | (CONTEXT_HOOKS if getattr(cls, "contextual", False) else {})


def _hooks_called(cls: Any) -> tuple[str, ...]:
    """Those that `player_for`'s player calls. The first is the one that chooses."""
    schedule, weigh, score, survey = (
        getattr(cls, hook, None) for hook in ("schedule", "weigh", "score", "survey")
    )
    if schedule:
        return ("schedule",)
    if weigh:
        return (
            "weigh",
            "learn",
            "conclude",
            *(hook for hook in CONTEXT_HOOKS if hook in _hooks(cls)),
        )
    if not function_of(score):
        return ()
    always = "score", "summarise", "explore"
    if survey:
        return *always, "survey"
    return (*always, "tick") if len(_signature(cls, "score").parameters) > 1 else always


def _users_members(cls: type) -> Iterator[tuple[type, str, Any]]:
    """Each with the class that defines it."""
    owners = {name: owner for owner in reversed(cls.__mro__[:-1]) for name in vars(owner)}
    return ((owner, name, vars(owner)[name]) for name, owner in owners.items() if not is_own(owner))


def _is_method(member: Any) -> bool:
    return function_of(member) is not None and not isinstance(member, property)


def _signature(cls: type, name: str) -> inspect.Signature:
    """Without `self`."""
    member = inspect.getattr_static(cls, name)
    signature = inspect.signature(function_of(member) or member)
    parameters = list(signature.parameters.values())
    return signature.replace(parameters=parameters[not isinstance(member, staticmethod) :])


def _sizes_memory(cls: Any, owner: type) -> bool:
    return not cls.contextual and "weigh" in _hooks_called(cls) + _hooks_called(owner)


def _declares_memory(owner: type) -> bool:
    annotation = inspect.get_annotations(owner).get("memory", "ClassVar")
    return "ClassVar" not in str(annotation)


def _refuse_name(cls: Any, name: str) -> NoReturn:
    meanings = dict.fromkeys(_hooks(cls), "a method") | dict.fromkeys(SWITCHES, "True or False")
    meanings["memory"] = "the size of run.memory, which bind sets for weigh"
    meaning = meanings.get(name, "a purpose of its own")
    raise PolicyError(
        f"{cls.__name__} gives {name!r} a meaning, but Policy reserves that name for {meaning}. "
        "Choose another name."
    )


def _check_arguments(cls: Any, hook: str) -> None:
    signature, wanted = _signature(cls, hook), _hooks(cls)[hook]
    if hook == "score":
        wanted = wanted[: 1 if getattr(cls, "survey", None) else max(len(signature.parameters), 1)]
    pairs = zip(signature.parameters, wanted, strict=False)
    fits = all(name == right or name not in _hooks(cls)[hook] for name, right in pairs)
    try:
        signature.bind(*wanted)
    except TypeError:
        fits = False
    if not fits or (hook == "score" and len(signature.parameters) != len(wanted)):
        raise PolicyError(
            f"{cls.name}: {hook} must be {hook}({', '.join(('self', *wanted))}) here."
            + _cite_member(inspect.getattr_static(cls, hook))
        )


def _check_unused(cls: Any, owner: type, name: str, value: Any) -> None:
    hooks, called, method = _hooks(cls), _hooks_called(cls), _is_method(value)
    if name in hooks and method and called:
        kind = f"{called[0]}({', '.join(('self', *_signature(cls, called[0]).parameters))})"
        raise PolicyError(
            f"{cls.name}: {name} would never be called. Beside {kind}, the engine calls "
            f"{'only ' + ', '.join(called[1:]) if called[1:] else 'nothing'}.{_cite_member(value)}"
        )
    if name.startswith("_") or name in SWITCHES or name in SETTINGS or name in hooks:
        return
    if right := _meant(cls, owner, name, method):
        raise PolicyError(
            f"{cls.name}: nothing uses {name}. Did you mean {right}? If not, start its name with _."
            + _cite_member(value)
        )


def _meant(cls: Any, owner: type, name: str, method: bool) -> str | None:
    """The hook or switch that an unused name seems to be a slip for."""
    first = tuple(_signature(cls, name).parameters)[:1] if method else ()
    for right, arguments in (_hooks(cls) if method else dict.fromkeys(SWITCHES, ())).items():
        likeness = difflib.SequenceMatcher(None, name.lower(), right).ratio()
        enough = LOOSELY_ALIKE if first and first == arguments[:1] else ALIKE
        # A method such as ticks(self) is no slip for a hook that takes arguments.
        if likeness >= enough and (first or not arguments) and right not in vars(owner):
            return right
    return None


def _cite_member(member: Any) -> str:
    return cite(function.__code__) if (function := function_of(member)) else ""


def _is_random(value: Any) -> bool:
    """Whether it is `random` or `np.random`, or a function or a generator of theirs."""
    if isinstance(value, ModuleType):
        home = value.__name__
    else:
        source = getattr(value, "__self__", value)
        home = getattr(source, "__module__", None) or type(source).__module__
    return f"{home}.".startswith(("random.", "numpy.random."))
