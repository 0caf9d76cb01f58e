"""Keeps each finished task's results in a folder, so that a job that was cut short resumes."""

import os
from io import BytesIO
from pathlib import Path

import numpy as np

from brazo._base.errors import InputError
from brazo._base.sealed import read_sealed, write_sealed
from brazo.engine import Schedule


class Checkpoint:
    """A file's name covers the code and all numbers behind it, so another job never takes it."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep a checkpoint in {folder}: {error.strerror}.") from None

    def _path(self, schedule: Schedule, first: int) -> Path:
        return self.folder / f"{schedule.fingerprint}-{first}.npz"

    def restore(self, schedule: Schedule, first: int) -> bool:
        """False if the task has no file or a damaged one, and so must be played."""
        if not (contents := read_sealed(self._path(schedule, first))):
            return False
        with np.load(BytesIO(contents)) as saved:
            schedule.fill(first, list(saved.values()))
        return True

    def keep(self, schedule: Schedule, first: int) -> None:
        if not np.isnan((results := schedule.results(first))[0]).any():  # else it was stopped
            np.savez(archive := BytesIO(), *results)
            write_sealed(self._path(schedule, first), archive.getvalue())
