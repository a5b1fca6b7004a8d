"""One module for each service that `cortex connect` knows.

Each has `connect(home, profile, args) -> str`, which verifies and saves a credential and says what it reached. One that
keeps its login somewhere else also has `disconnect(home)`.
"""
