"""The one order path. `buys` and `gate_pass` decide under the lock; `dispatch` alone calls a broker's order methods."""
