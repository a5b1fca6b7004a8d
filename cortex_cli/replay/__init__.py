"""What a strategy would have done: the real ticks on the in-memory store, a simulated clock and daily bars."""
