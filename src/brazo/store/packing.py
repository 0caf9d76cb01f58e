"""The stored form of what a policy has learned: a line of JSON that names each part, then arrays.

    {"version": 2, "learning": {...}}

In the JSON, an array is {"type": "<f8", "shape": [2, 2], "at": 96}, where `at` counts bytes from
the end of that line. A part that is absent starts empty.
"""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from brazo.stats.inquiry import MAIN
from brazo.store.learning import Learning

VERSION = 2


def pack(learning: Learning) -> bytes:
    data = bytearray()

    def described(part: Any) -> Any:
        if not isinstance(part, np.ndarray):
            return vars(part)
        kind, at = "<i8" if part.dtype.kind == "i" else "<f8", len(data)
        data.extend(part.astype(kind).tobytes())
        return {"type": kind, "shape": part.shape, "at": at}

    header = json.dumps({"version": VERSION, "learning": learning}, default=described)
    return header.encode() + b"\n" + data


def unpack(stored: bytes, arms: int) -> Learning:
    """Arms that were added since it was stored start empty."""
    header, _, data = bytes(stored).partition(b"\n")
    parts = json.loads(header)["learning"] if header else {}
    return _filled(Learning.empty(arms), parts, data)  # type: ignore[no-any-return]


def unpack_format_3(stored: bytes, arms: int) -> Learning:
    """It had each metric's learning, and beside it the evidence, which held the gains."""
    header, _, data = bytes(stored).partition(b"\n")
    parts = {}
    if header:
        main = json.loads(header)["metrics"][MAIN]
        parts = main["learning"] | {name: main["evidence"][name] for name in ("gains", "centres")}
    return _filled(Learning.empty(arms), parts, data)  # type: ignore[no-any-return]


def _filled(empty: Any, part: Any, data: bytes) -> Any:
    if isinstance(empty, np.ndarray):
        size = math.prod(part["shape"])
        array = np.frombuffer(data, part["type"], size, part["at"]).reshape(part["shape"])
        whole = np.zeros(tuple(map(max, empty.shape, array.shape, strict=False)), empty.dtype)
        whole[tuple(map(slice, array.shape))] = array
        return whole
    if not isinstance(part, dict):
        return part
    return replace(
        empty, **{name: _filled(getattr(empty, name), part[name], data) for name in part}
    )
