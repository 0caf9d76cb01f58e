"""Refuses, before it starts, a job that would not fit in memory."""

import functools
import os

import psutil

from brazo._base.errors import InputError

GB = 2**30
SETTING = "BRAZO_MEMORY_GB"


@functools.cache
def _installed() -> int:
    return psutil.virtual_memory().total


def memory_limit() -> float:
    """In bytes: half of what this process could have, unless the user sets another limit."""
    if text := os.environ.get(SETTING):
        try:
            return float(text) * GB
        except ValueError:
            raise InputError(f"{SETTING} must be a number of gigabytes, not {text!r}.") from None
    most = _installed()
    if hasattr(psutil, "RLIMIT_AS"):
        cap = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
        most = most if cap == psutil.RLIM_INFINITY else min(most, cap)
    return most / 2


def require_memory(needed: float, advice: str) -> None:
    if needed > (limit := memory_limit()):
        raise InputError(
            f"This needs about {needed / GB:,.1f} GB of memory, and the limit is "
            f"{limit / GB:,.1f} GB. {advice}, or set {SETTING} higher."
        )
