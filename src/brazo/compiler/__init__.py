"""Turns plain Python into machine code."""
