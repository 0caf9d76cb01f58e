"""Finding the best arm, where only the final answer counts."""
