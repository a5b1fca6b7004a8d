strategies:
  # Buy a sharp fall in a stock that is in a long rise, and sell on the bounce.
  - name: dip
    universe: $universe
    params: {oversold: 10}          # Named numbers, which `cortex replay --set` can vary.
    buyWhen: close > sma(200) and rsi(2) < oversold  # `close` is the last completed day's.
    sellWhen: close > sma(5)
    exit: {stopLossPct: 12}         # For the fall that does not bounce.
    rankBy: -rsi(2)                 # Highest first, so the lowest RSI gets the first free slot.
    maxPositions: 4
    sizing: {mode: percentOfEquity, value: 15, allowFractionalShares: false}
