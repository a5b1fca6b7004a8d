"""Builds the engine and its adapters from a home and its profile."""
