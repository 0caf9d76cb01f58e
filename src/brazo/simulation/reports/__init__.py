"""The charts and pages of simulations."""
