"""A table read as the log of an experiment."""
