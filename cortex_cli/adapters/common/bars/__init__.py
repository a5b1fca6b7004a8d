"""Daily bars from any provider: series, cache and `ta.*` fields."""
