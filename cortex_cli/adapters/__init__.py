"""The outside world. Wire formats stop here."""
