"""How much of the traffic enters an experiment, and a split that the operator has chosen."""

import hashlib

import numpy as np

from brazo.store.record import Record


def exposure(record: Record) -> float:
    chosen = record.state.operations.exposure
    return record.settings.exposure if chosen is None else chosen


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
    settings, operations = record.settings, record.state.operations
    split = None if 0 < settings.burn_in <= record.state.served.decisions else settings.split
    if split := operations.split if operations.split_was_set else split:
        return np.array([split.get(arm, min(split.values())) for arm in record.arms])
    return None
