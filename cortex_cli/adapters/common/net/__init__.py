"""HTTP and MCP clients, and the credentials that they send."""
