"""Claude as decider and narrator."""
