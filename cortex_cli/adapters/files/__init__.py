"""Signals, quotes and daily bars from local files."""
