"""Honest answers from data: verdicts, off-policy estimates and plans."""
