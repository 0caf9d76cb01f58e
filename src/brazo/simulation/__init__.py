"""Plays policies on problems, and reports what they lost."""
