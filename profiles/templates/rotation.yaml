strategies:
  # Each month, hold the three stocks that have gained most, and hold nothing while the market is falling.
  - name: rotation
    universe: $universe
    every: month                    # It acts in the first session of each month, or the first that it sees.
    params: {lookback: 126}         # In trading days. `cortex replay --set` can vary it.
    buyWhen: roc(lookback) > 0 and of("FAKEMKT", close > sma(200))  # FAKEMKT stands for an index fund, such as SPY.
    rankBy: roc(lookback)
    maxPositions: 3
    rotate: true                    # Sell what is no longer among the best three that pass buyWhen.
    exit: {stopLossPct: 20}         # Checked at every tick, not once a month.
    sizing: {mode: percentOfEquity, value: 25, allowFractionalShares: false}
