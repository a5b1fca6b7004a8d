"""The one order path. `dispatch` runs it, `sending` alone calls a broker's order methods, and the rest decide."""
