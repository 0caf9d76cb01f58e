"""Families of rewards: how to draw from one, its KL divergence, and its posterior."""
