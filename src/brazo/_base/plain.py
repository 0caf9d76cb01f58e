"""What a policy and an environment in ordinary Python have in common."""

import copy
import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from brazo._base.errors import InputError, PolicyError, choices

Thing = TypeVar("Thing")
MUTABLE = (list, dict, set, bytearray, np.ndarray)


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


def fresh_copy(thing: Thing) -> Thing:
    """Even a list that was made in the class's body is not shared between runs."""
    shared = class_attributes(type(thing))
    own = copy.copy(thing)
    for key, value in shared.items():
        if isinstance(value, MUTABLE) or hasattr(value, "fit") or hasattr(value, "append"):
            vars(own).setdefault(key, value)
    return copy.deepcopy(own)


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
