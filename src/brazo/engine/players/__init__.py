"""The ways to run a policy on a block of runs."""
