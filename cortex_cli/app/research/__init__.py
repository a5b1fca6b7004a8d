"""Builds a research run: its evidence, its backend and its process."""
