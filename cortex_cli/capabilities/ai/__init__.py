"""Commands for research, outside agents and sandboxed indicators."""
