"""Simulates an experiment's design before it starts."""
