"""How much of the traffic enters an experiment, and a split that the operator has chosen."""

import hashlib

import numpy as np

from brazo.store.record import Record


def exposure(record: Record) -> float:
    return float(record.counts.get("exposure", record.settings.exposure))


def is_exposed(record: Record, unit: str | None, luck: float = 0.0) -> bool:
    """A unit's place in the queue is fixed, so raising the exposure only adds units.

    A decision for no unit takes `luck` as its place.
    """
    if (share := exposure(record)) == 1:
        return True
    if unit is not None:
        digest = hashlib.blake2b(f"{record.name}/{unit}".encode(), digest_size=8).digest()
        luck = int.from_bytes(digest) / 2**64
    return luck < share


def chosen_split(record: Record) -> np.ndarray | None:
    """Each arm's weight, while a chosen split holds. An arm added since gets the smallest."""
    settings = record.settings
    starting = not 0 < settings.burn_in <= record.counts["decisions"]
    if split := record.counts.get("split", settings.split if starting else None):
        return np.array([split.get(arm, min(split.values())) for arm in record.arms])
    return None
