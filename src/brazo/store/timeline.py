"""An experiment's traffic and differences, noted from time to time for the console's charts."""

import json
from typing import Any

from brazo.analysis.gaps import gaps_of
from brazo.presentation.document import plain
from brazo.stats.verdict import judge
from brazo.store.record import Record

# A point is due when the closed decisions have grown by this factor and number, or after this long.
GROWTH, FEWEST, SECONDS = 1.05, 20, 86_400
MOST_SHOWN = 400


def mark(record: Record) -> None:
    """Differences are from the control or the first arm, so that all points read one way.

    Their intervals hold at all times, even in a trial whose verdict waits for its looks.
    """
    position, closed, time = record.counts.get("marked", (0, 0, record.now))
    if record.counts["closed"] < GROWTH * closed + FEWEST and record.now < time + SECONDS:
        return
    question = record.question._replace(control=record.question.control or 0)
    statistics = record.evidence.statistics
    gaps = gaps_of(statistics, judge(statistics, question, record.active()), question, record.arms)
    point = {"time": record.now, "served": record.counts["served"], "gaps": list(map(plain, gaps))}
    record.sql.insert("timeline", [(record.id, position + 1, json.dumps(point))])
    record.counts["marked"] = position + 1, record.counts["closed"], record.now


def points(record: Record) -> list[dict[str, Any]]:
    """Oldest first. A long timeline is thinned evenly."""
    last = record.counts.get("marked", [0])[0]
    wanted = list(range(last, 0, -(1 + last // MOST_SHOWN)))
    rows = record.sql.find("position, entry", "timeline", "position", wanted, record.id)
    return [json.loads(entry) for _, entry in sorted(rows)]


def pace(record: Record) -> float | None:
    """Decisions a second, over the later half of them. It is None if they are too few to say."""
    made, query = (
        record.counts["decisions"],
        "SELECT time FROM decisions WHERE experiment = ? AND number = ?",
    )
    if made < FEWEST:
        return None
    (since,) = record.sql.execute(query, [record.id, made // 2]).fetchone()
    return (made - made // 2) / (record.now - since) if record.now > since else None
