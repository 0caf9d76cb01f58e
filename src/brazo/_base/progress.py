"""Tells the user, on standard error, that long work is under way."""

import sys
import time
from contextlib import ExitStack
from datetime import timedelta
from typing import Any

lazy from rich.console import Console

QUIET_SECONDS = 1.0
LOG_EVERY_SECONDS = 5.0


class Progress(ExitStack):
    """A bar in a terminal, and a plain line now and then in a notebook or log."""

    told_of_compiling = False  # once in a process is enough

    def __init__(self, total: float, enabled: bool, doing: str = "Simulating") -> None:
        super().__init__()
        self.total, self.enabled, self.doing = total, enabled, doing
        self.last_word = self.started = time.monotonic()
        self.bar: Any = None

    def compiling(self) -> None:
        if self.enabled and not self.told_of_compiling:
            print("Compiling for this machine; later runs will reuse it.", file=sys.stderr)
            Progress.told_of_compiling = True
        self.last_word = self.started = time.monotonic()

    def update(self, done: float) -> None:
        silence, share = time.monotonic() - self.last_word, min(done / self.total, 1.0)
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=share)
        elif not self.enabled or silence < QUIET_SECONDS:
            return
        elif sys.stderr.isatty():
            from rich.progress import Progress as Bar

            self.bar = self.enter_context(Bar(console=Console(stderr=True), transient=True))
            self.bar.add_task(self.doing, total=1.0, completed=share)
        elif silence >= LOG_EVERY_SECONDS:
            print(f"{self.doing}: {share:.0%}{self._time_left(share)}", file=sys.stderr)
            self.last_word = time.monotonic()

    def _time_left(self, share: float) -> str:
        if not share:
            return ""
        seconds = (time.monotonic() - self.started) * (1 - share) / share
        return f"; at this pace, {timedelta(seconds=round(min(seconds, 1e12)))} left"
