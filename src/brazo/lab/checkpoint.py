"""Keeps each finished task's results in a folder, so that a job that was cut short resumes."""

import os
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from brazo.engine.scheduling import Schedule
from brazo.errors import InputError
from brazo.files import replacing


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
        with (
            suppress(OSError, EOFError, ValueError, BadZipFile),  # then it is played again
            self._path(schedule, first).open("rb") as file,
            np.load(file) as saved,
        ):
            schedule.fill(first, list(saved.values()))
            return True
        return False

    def keep(self, schedule: Schedule, first: int) -> None:
        if not np.isnan((results := schedule.results(first))[0]).any():  # else it was stopped
            with replacing(self._path(schedule, first)) as temporary:
                np.savez(temporary, *results)
