"""The stored form of an experiment's sums: a line of JSON that names each part, then its arrays.

    {"version": 1, "metrics": {"reward": {"evidence": {...}, "learning": {...}}}}

In the JSON, an array is {"type": "<f8", "shape": [2, 2], "at": 96}, where `at` counts bytes from
the end of that line. A part that is absent starts empty.
"""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from brazo.store.evidence import Evidence
from brazo.store.learning import Learning

VERSION = 1


@dataclass
class MetricSums:
    evidence: Evidence
    learning: Learning

    @classmethod
    def empty(cls, arms: int) -> Self:
        return cls(Evidence.empty(arms), Learning.empty(arms))


def pack(metrics: dict[str, MetricSums]) -> bytes:
    data = bytearray()

    def described(part: Any) -> Any:
        if not isinstance(part, np.ndarray):
            return vars(part)
        kind, at = "<i8" if part.dtype.kind == "i" else "<f8", len(data)
        data.extend(part.astype(kind).tobytes())
        return {"type": kind, "shape": part.shape, "at": at}

    header = json.dumps({"version": VERSION, "metrics": metrics}, default=described)
    return header.encode() + b"\n" + data


def unpack(stored: bytes, arms: int, names: Iterable[str]) -> dict[str, MetricSums]:
    """Arms that were added since it was stored start empty."""
    header, _, data = bytes(stored).partition(b"\n")

    def filled(empty: Any, part: Any) -> Any:
        if isinstance(empty, np.ndarray):
            size = math.prod(part["shape"])
            array = np.frombuffer(data, part["type"], size, part["at"]).reshape(part["shape"])
            whole = np.zeros(tuple(map(max, empty.shape, array.shape)), empty.dtype)
            whole[tuple(map(slice, array.shape))] = array
            return whole
        if part is None or not isinstance(part, dict):
            return part
        # Evidence's optional parts are all statistics.
        blanks = {
            k: getattr(empty, "statistics", None) if v is None else v
            for k, v in vars(empty).items()
        }
        return replace(empty, **{name: filled(blanks[name], part[name]) for name in part})

    metrics = json.loads(header)["metrics"] if header else {}
    return {name: filled(MetricSums.empty(arms), metrics.get(name, {})) for name in names}
