"""What a policy and an environment in ordinary Python have in common."""

import copy
import inspect
import random
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from brazo._base.errors import InputError, PolicyError, choices

CONSTANT = (type, ModuleType, int, float, str, type(None))
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Plain:
    """Unless a subclass has an `__init__`, its class attributes are its parameters."""

    def __init__(self, **parameters: Any) -> None:
        known = [key for key, value in class_attributes(type(self)).items() if not callable(value)]
        for key in parameters.keys() - known:
            name = type(self).__name__
            raise InputError(f"{name} has no parameter {key!r}. It has: {choices(key, known)}")
        vars(self).update(parameters)


def class_attributes(cls: type) -> dict[str, Any]:
    owners = reversed(cls.__mro__[:-1])
    return {k: v for owner in owners for k, v in vars(owner).items() if not k.startswith("__")}


def changed_parameters(thing: Plain) -> list[str]:
    """As key=value, for each simple one that is not at its default."""
    signature = inspect.signature(type(thing)).parameters
    defaults = class_attributes(type(thing)) | {k: v.default for k, v in signature.items()}
    return [
        f"{key}={value}"
        for key, value in vars(thing).items()
        if key in defaults and isinstance(value, int | float | str) and value != defaults[key]
    ]


def fresh_copy[Thing](thing: Thing, seed: list[int]) -> Thing:
    """Runs share nothing: no object from the class's body, and no generator's stream."""
    own, copied = copy.copy(thing), dict[int, Any]()
    for key, value in class_attributes(type(thing)).items():
        if not (key.startswith("_abc") or hasattr(value, "__get__") or isinstance(value, CONSTANT)):
            vars(own).setdefault(key, value)
    own = copy.deepcopy(own, copied)
    # Any generator at any depth, as the copy's own record lists them.
    for position, part in enumerate(p for p in copied.values() if isinstance(p, GENERATORS)):
        entropy = np.random.SeedSequence([*seed, position + 1])
        if isinstance(part, random.Random):
            part.seed(entropy.generate_state(4).tobytes())
        elif isinstance(part, np.random.RandomState):
            part.seed(entropy.generate_state(4))
        else:
            part.bit_generator.state = type(part.bit_generator)(entropy).state
    return own


@contextmanager
def blaming_the_user() -> Iterator[None]:
    """An exception becomes a clear error that has the line. Its traceback stays as the cause."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise blamed(error) from error


def blamed(error: Exception) -> PolicyError:
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [each for each in frames if isinstance(each[0].f_locals.get("self"), Plain)]
    frame, line = (own or frames)[-1]
    place = f"{frame.f_code.co_filename}, line {line}"
    said = f"{type(error).__name__}: {error}".rstrip(".: ")
    return PolicyError(f"{frame.f_code.co_qualname} raised {said}.\n  {place}")
