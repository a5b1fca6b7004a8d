"""Robinhood's agentic trading MCP server: the connection and the login."""
