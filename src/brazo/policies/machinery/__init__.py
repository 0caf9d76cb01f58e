"""What policies share: their base classes, and the checks and lookups on them."""
