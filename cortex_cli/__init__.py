"""Cortex turns trade signals into guarded orders, one short tick at a time."""

__version__ = "0.1.0"
