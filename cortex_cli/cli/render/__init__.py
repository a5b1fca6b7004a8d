"""How each result reads in a terminal."""
