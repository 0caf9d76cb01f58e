"""Finding the best arm with as few pulls as possible."""
