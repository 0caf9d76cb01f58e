"""Durable experiments."""
