"""The columns by which an experiment's export can be replayed."""

QUESTION = "brazo_question"  # JSON, in the first row only
POSITION = "brazo_position"  # in the order of closing, from 1; a forgotten decision leaves a gap
SECONDS = "brazo_seconds"  # the time as a plain number, which a spreadsheet leaves alone
DISCARDED = "brazo_discarded"
REPLAY_COLUMNS = (QUESTION, POSITION, SECONDS, DISCARDED)
STORED = "stored"  # the role of a column that only the question explains


def reading_column(metric: str, reading: str) -> str:
    return f"brazo_{reading}_{metric}"
