"""Arms to play."""
