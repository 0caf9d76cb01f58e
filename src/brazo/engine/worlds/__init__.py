"""The arms' side of a simulation."""
