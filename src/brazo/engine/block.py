"""The memory of up to 64 runs that advance together: a column for each quantity."""

from typing import Any

import numpy as np

from brazo.compiler.columns import BITS, MAX_LANES, REAL, TUPLE, WHOLE, Columns, opener

NEVER = 2**62

LANE_COLUMNS = {
    "key": BITS,  # the run's own random key
    "luck": TUPLE,  # the state of its generator of coin tosses
    "problem": WHOLE,
    "run": WHOLE,
    "fresh": WHOLE,  # whether a policy in Python has yet to be started
    "horizon": REAL,
    "curve_point": WHOLE,  # the next checkpoint, and
    "due": WHOLE,  # the round at which it falls
    "best": REAL,  # the best true mean
    "best_arm": WHOLE,
    "regret": REAL,
    "best_pulls": REAL,
    "arm": WHOLE,  # this round's choice,
    "truth": REAL,  # its true mean,
    "reward": REAL,  # and what it paid
    "noise": TUPLE,  # what a reward is being drawn from
    "probability": REAL,  # that the choice had, where the policy gives one
    "verdict": WHOLE,  # the arm that the run has stopped on, or -1
    "phase": WHOLE,  # a world's own place in time
    "survey_at": WHOLE,  # the round of the policy's next survey, and
    "shared": TUPLE,  # what its last one returned
    "leader": WHOLE,  # the arm with the top score
    "top": REAL,
    "runner_up": REAL,  # no other arm scores more than this
    "ties": WHOLE,  # a bit for each tied arm, and
    "skip": WHOLE,  # how many of them to pass over
    "stream": BITS,
    "moment": TUPLE,  # what the policy's tick() returned
    "bar": TUPLE,  # what its bar() returned
    "seed": BITS,  # of this round's filter
    "peers": TUPLE,  # the family's last survey of all arms
    "last_arm": WHOLE,  # the arm last learned about,
    "last_tally": TUPLE,  # its tally, and
    "last_summary": TUPLE,  # what the policy made of it
    "held_summary": TUPLE,  # undecided cells, packed into lanes for a vectorised pass
    "held_bar": TUPLE,
    "held_tally": TUPLE,
    "held_tangent": TUPLE,
    "held_cell": WHOLE,
    "held_score": REAL,
}
CELL_COLUMNS = {
    "mean": REAL,  # the truth, which no policy is shown
    "order": WHOLE,  # of the opening pulls
    "pulls": REAL,
    "total": REAL,
    "squares": REAL,  # sum of squared deviations from the arm's mean
    "pending": REAL,  # pulls whose rewards the policy has not seen yet
    "lost": REAL,  # regret by arm, where means change
    "barred": REAL,  # 1 for an arm that is not on offer in this request
    "slate": WHOLE,  # by slot, where a round has several: the arms chosen, and
    "slate_reward": REAL,  # what each paid, or NaN if it was not looked at
    "score": REAL,
    "lines": REAL,  # the filter's, in single precision and padded to eight lanes
    "tangent": TUPLE,  # a line that bounds an arm's score or density
    "group_top": REAL,  # by group of 64 arms: the top score, and a bit for each arm that has it
    "group_ties": WHOLE,
    "undecided": WHOLE,  # a list of the cells that still need a score
    "summary": TUPLE,
    "spare": REAL,  # runs on to the end of the buffer: policies' own memory, then late rewards
}
COLUMNS = Columns(LANE_COLUMNS, CELL_COLUMNS, rows={"lines": 8, "tangent": 4})
open_block = opener(COLUMNS)


def row_length(lanes: int, arms: int) -> int:
    # An odd number of cache lines keeps rows from competing for the same cache sets.
    return ((arms * lanes + 7) // 8 | 1) * 8


def words_needed(lanes: int, arms: int, spare: int) -> int:
    return COLUMNS.words + COLUMNS.rows * row_length(lanes, arms) + lanes * spare


def allocate(lanes: int, arms: int, spare: int) -> np.ndarray:
    """`spare` is in words for each lane."""
    words = words_needed(lanes, arms, spare)
    buffer = np.zeros(words + 8)
    skip = -buffer.ctypes.data % 64 // 8  # start on a cache line
    return buffer[skip : skip + words]


def column_view(buffer: np.ndarray, name: str, arms: int, length: int | None = None) -> np.ndarray:
    """Of a one-lane block, from Python. `length` counts a tuple's fields, or spare words."""
    words, rows = COLUMNS.starts[name]
    if name in LANE_COLUMNS:
        view = buffer[words::MAX_LANES][: length or 1]
    else:
        view = buffer[words + rows * row_length(1, arms) :][: arms if length is None else length]
    return view.view(np.int64) if COLUMNS.kinds[name] is WHOLE else view


class Block:
    """What compiled code sees: `lanes`, `arms` and each column by name."""

    lanes: int
    arms: int

    def __getattr__(self, column: str) -> Any:
        raise AttributeError("a block exists only in compiled code")
