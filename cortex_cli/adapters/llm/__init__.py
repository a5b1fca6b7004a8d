"""Claude: the client, and the decider and narrator that use it."""
