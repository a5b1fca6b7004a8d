"""Signals from HTTP, MCP and watchlist sources."""
