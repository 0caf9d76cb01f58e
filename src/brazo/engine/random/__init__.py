"""Seeded random numbers for compiled code."""
