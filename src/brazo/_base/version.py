"""The release, which every layer may name."""

__version__ = "0.3.0"
