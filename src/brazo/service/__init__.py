"""The decision service and its dashboard. It needs the `serve` extra."""
