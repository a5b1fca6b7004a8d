"""Named strategies: screening their candidates, and proposing their buys and sales to the gate."""
