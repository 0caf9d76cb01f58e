"""A decision's life after it is made: it takes its rewards, closes, and joins the verdict.

Decisions close in the order in which they were made, so the verdict never depends on which rewards
come sooner. All work is done in short steps, so that a backlog stalls no request.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile

from brazo.store import reviewing, stored_looks, teaching
from brazo.store.record import Record
from brazo.store.rows import Row
from brazo.store.state import NEVER, Frontier

UNCOUNTED = "uncounted"  # the id of a forced or fallback arm
AT_ONCE = 5000  # decisions closed in one step
CLOCK_SLACK = 0.1  # of the window; a clock that goes back by less reopens nothing
CLOCK_PATIENCE = 60.0


def settle(record: Record, most: int = AT_ONCE, passing: bool = False) -> bool:
    """One step of closing, learning and judging. Returns whether more is waiting."""
    mind_the_clock(record)
    if not record.state.review.waiting:
        more_to_close = _close_some(record, most)
        if teaching.catch_up(record, 4 * most) or more_to_close:
            return True
        if not reviewing.is_due(record, passing):
            return False
        reviewing.begin(record, passing)
    if not reviewing.carry_on(record, most):
        return True
    # A review that another call began and left may be out of date already.
    was_left = record.state.review.passing and not passing
    return teaching.catch_up(record, 4 * most) or was_left


def settle_in_passing(record: Record, most: int = AT_ONCE) -> None:
    """As `settle`, but heavy traffic takes its steps by the second and not one for each call."""
    frontier = record.state.frontier
    if 0 < record.now - frontier.stepped < frontier.rest and not record.settings.batched:
        return
    before = frontier.place, record.state.review.number
    more = settle(record, most, passing=True)
    frontier = record.state.frontier
    if more or before != (frontier.place, record.state.review.number):
        frontier.stepped = record.now
        frontier.rest = min(1.0, record.settings.window / 100) / (5 if more else 1)


def mind_the_clock(record: Record) -> None:
    """Open the decisions again if they closed by a clock that was ahead.

    If some of them have not even been made by the present clock, it is more likely that this one is
    behind, so it must first keep that up for `CLOCK_PATIENCE` seconds.
    """
    frontier, now, window = record.state.frontier, record.now, record.settings.window
    if now >= max(frontier.place[0], frontier.expired + window) - CLOCK_SLACK * window:
        frontier.behind_since = None
        return
    if now < frontier.expired:
        frontier.behind_since = min(now, frontier.behind_since or now)
    if now >= frontier.expired or now - (frontier.behind_since or now) >= CLOCK_PATIENCE:
        reopen(record)


def reopen(record: Record) -> None:
    """Open every decision, so that all are closed and counted anew."""
    record.state.frontier = Frontier()
    for arm in record.state.by_arm:
        arm.closed = 0
    recount(record)


def recount(record: Record) -> None:
    stored_looks.delete_all(record)
    teaching.start_again(record)
    reviewing.invalidate(record)


def _close_some(record: Record, most: int) -> bool:
    """Returns whether more may be ready."""
    frontier = record.state.frontier
    if record.now < frontier.due:
        return False
    rows, waiting = _ready(record, most)
    if rows:
        teaching.closing(record, rows)
        frontier.place, frontier.closed = rows[-1].place, frontier.closed + len(rows)
        for arm, count in Counter(row.arm for row in rows).items():
            record.state.by_arm[arm].closed += count
        early = record.closes_early
        expired = (r for r in reversed(rows) if not early or (r.reward is None and not r.forgotten))
        frontier.expired = next((row.time for row in expired), frontier.expired)
    if len(rows) == most:
        return True
    frontier.due = NEVER if waiting is None else waiting.time + record.settings.window
    return False


def _ready(record: Record, most: int) -> tuple[list[Row], Row | None]:
    """The next decisions that can close, and the first that cannot."""
    now, window, early = record.now, record.settings.window, record.closes_early

    def can_close(row: Row) -> bool:
        if now - row.time >= window:
            return True
        return early and row.time <= now and (row.reward is not None or row.forgotten)

    ready: list[Row] = []
    while size := min(16 + 8 * len(ready), most - len(ready)):  # mostly, only a few are ready
        rows = record.rows_after(ready[-1].place if ready else record.state.frontier.place, size)
        ready += (more := list(takewhile(can_close, rows)))
        if len(more) < size:
            return ready, next(iter(rows[len(more) :]), None)
    return ready, None


def revised(
    record: Record, before: Sequence[Row], after: Sequence[Row], metrics: Collection[str]
) -> None:
    """Those metrics' rewards have changed. The decisions are given as they were and as they are."""
    teaching.revise(record, before, after)
    frontier = record.state.frontier
    if places := sorted(row.place for row in after if row.place <= frontier.place):
        for metric in metrics:
            stored_looks.mark_stale(record, metric, places)
        record.state.review.news = True
    if record.closes_early:
        frontier.due = -NEVER
