"""The one order path. `buys` and `claims` decide under the lock; `dispatch` alone calls a broker's order methods."""
