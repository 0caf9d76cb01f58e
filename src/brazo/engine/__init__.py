"""Compiles policies written in plain Python and plays many runs of them side by side."""
