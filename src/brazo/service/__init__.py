"""The decision service and its console. It needs the `serve` extra."""
