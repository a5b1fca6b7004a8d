"""Daily bars from any provider: rows, cache and `ta.*` fields."""
