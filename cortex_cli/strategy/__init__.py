"""Pure functions that say what to buy, how much, and when to sell."""
