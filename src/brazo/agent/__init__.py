"""A policy that runs in memory, one call at a time."""
