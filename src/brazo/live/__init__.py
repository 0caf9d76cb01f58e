"""Policies that serve real traffic: in memory, or on a durable ledger."""
