"""Commands that make, connect, schedule and repair a home."""
