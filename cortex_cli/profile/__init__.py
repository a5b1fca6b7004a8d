"""The profile: its schema, how it is read, checked and compared."""
