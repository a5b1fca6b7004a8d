"""The nouns of trading. Nothing here reads a clock, a file or the network."""
