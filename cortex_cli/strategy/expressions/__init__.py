"""The small language of `buyWhen`, `sellWhen`, `rankBy` and the rest. It is parsed, and never run by `eval`."""
