"""Errors, checks and other plumbing, which know nothing of bandits."""
