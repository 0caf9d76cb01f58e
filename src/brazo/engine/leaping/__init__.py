"""Plays a whole stretch of rounds with one draw, while the leader cannot be overtaken.

A leap assumes that its rewards do not stray further than they would with probability `totals.RISK`.
So a run departs from the exact distribution with a probability below 1e-9, even at 1e12 rounds.
"""
