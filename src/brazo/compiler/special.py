"""SciPy's special functions, which compiled code calls by address."""

import ctypes
from typing import Any


def address_of(name: str) -> int:
    """Of the function's version for doubles."""
    from numba.extending import get_cython_function_address
    from scipy.special import cython_special

    signature_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    exported: Any = cython_special.__pyx_capi__
    (symbol,) = (
        symbol
        for symbol, capsule in exported.items()
        if symbol.removeprefix("__pyx_fuse_").lstrip("0123456789_") == name
        and signature_of(capsule).startswith(b"double (double")
    )
    return int(get_cython_function_address(cython_special.__name__, symbol))


def call_special(address: int, arguments: tuple[float, ...]) -> float:
    """Replaced by a direct call when compiled."""
    function = ctypes.CFUNCTYPE(*[ctypes.c_double] * (1 + len(arguments)), ctypes.c_int)(address)
    return float(function(*arguments, 0))
