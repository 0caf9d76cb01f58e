"""An experiment's traffic and differences, noted from time to time for the console's charts."""

import json
import math
from typing import Any

from brazo.analysis.gaps import Gap
from brazo.presentation.document import plain
from brazo.store.record import Record
from brazo.store.state import Marked

# A point is due when the closed decisions have grown by this factor and number, or after this long.
GROWTH, FEWEST, SECONDS = 1.05, 20, 86_400
MOST_SHOWN = 400


def next_size(closed: int) -> int:
    return math.ceil(GROWTH * closed + FEWEST)


def mark(record: Record, gaps: list[Gap]) -> None:
    """The `gaps` are from the control or the first arm, so that all points read one way.

    Their intervals hold at all times, even in a trial whose verdict waits for its looks.
    """
    last, closed = record.state.marked, record.state.review.closed
    is_old = last.time is not None and record.now >= last.time + SECONDS
    if closed >= next_size(last.closed) or (is_old and closed != last.closed):
        served = [arm.served for arm in record.state.by_arm]
        point = {"time": record.now, "served": served, "gaps": list(map(plain, gaps))}
        record.sql.insert("timeline", [(record.id, last.position + 1, json.dumps(point))])
        record.state.marked = Marked(last.position + 1, closed, record.now)


def points(record: Record) -> list[dict[str, Any]]:
    """Oldest first. A long timeline is thinned evenly."""
    last = record.state.marked.position
    wanted = list(range(last, 0, -(1 + last // MOST_SHOWN)))
    rows = record.sql.find("position, entry", "timeline", "position", wanted, record.id)
    return [json.loads(entry) for _, entry in sorted(rows)]


def pace(record: Record) -> float | None:
    """Decisions a second, over the later half of them. It is None if they are too few to say."""
    made = record.state.served.decisions
    query = "SELECT time FROM decisions WHERE experiment = ? AND number = ?"
    if made < FEWEST:
        return None
    (since,) = record.sql.execute(query, [record.id, made // 2]).fetchone()
    return (made - made // 2) / (record.now - since) if record.now > since else None
