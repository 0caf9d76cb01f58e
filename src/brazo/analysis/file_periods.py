"""The lift by period in a file with times, and whether its winner's lead has fallen."""

import numpy as np

from brazo.analysis.periods import MOST_PERIODS, Change, Period, periods_of
from brazo.logs.log import Log
from brazo.stats.changes import Stretch, first_fall
from brazo.stats.contrasts import Contrast, in_period
from brazo.stats.sums import ratio
from brazo.stats.verdict import Question

MERGED = 12  # periods to show, where there are more than MOST_PERIODS


class FilePeriods:
    """Arms are compared within the log's own fine periods, which are then summed into a few."""

    def __init__(self, log: Log) -> None:
        self.log, used = log, np.flatnonzero(log.periods[0].any(axis=1))
        if len(used) > MOST_PERIODS:
            used = used[np.arange(MERGED) * len(used) // MERGED]
        self.firsts, times = used, log.table.frame["time"]
        self.starts = [_label(times[int(row)]) for row in log.first_rows_of(used)]

    def _against(self, arm: int) -> tuple[Contrast, np.ndarray]:
        """Each period's sums, and the arm's mean beside each other arm."""
        sums = self.log.periods
        fine = in_period(sums[:, :, [arm]], sums, False)
        own = self.log.origin + ratio(sums[1][:, [arm]], sums[0][:, [arm]])
        total, weight, squares, paid = (
            np.add.reduceat(each, self.firsts) for each in (*fine[:3], fine.weight * own)
        )
        return Contrast(total, weight, squares), ratio(paid, weight)

    def periods(self, base: int, question: Question) -> list[Period]:
        counts = np.add.reduceat(self.log.periods[0], self.firsts)
        return periods_of(self.starts, self.log.names, base, *self._against(base), counts, question)

    def change(self, winner: int, sign: float) -> Change | None:
        (total, weight, squares, *_), levels = self._against(winner)
        names, scales = self.log.names, self.log.binary or bool(self.log.rewards.min() >= 0)
        both = levels * weight - total / 2  # the two arms' mean, times the weight
        for rival in range(len(names)):
            sums = sign * total, weight, squares, both, weight
            running = Stretch(*(each[:, rival].cumsum() for each in sums))
            if fall := first_fall(running, max(len(total) - 2, 0), len(names) - 1, scales):
                start = self.starts[fall.last_before + 1]
                return Change(names[winner], names[rival], start, False)
        return None


def _label(time: object) -> str:
    if isinstance(time, float):
        return f"{time:.15g}"
    return str(time).strip().removesuffix(" 00:00:00")[:40]
