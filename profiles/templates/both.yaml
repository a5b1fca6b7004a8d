# Two strategies in one account. The earlier one chooses first, and a symbol belongs to one of them at a time.
strategies:
  # Buy a sharp fall in a stock that is in a long rise, and sell on the bounce.
  - name: dip
    universe: $universe
    params: {oversold: 10}          # Named numbers, which `cortex replay --set` can vary.
    buyWhen: close > sma(200) and rsi(2) < oversold
    sellWhen: close > sma(5)
    exit: {stopLossPct: 12}
    rankBy: -rsi(2)                 # Highest first, so the lowest RSI gets the first free slot.
    maxPositions: 4
    sizing: {mode: percentOfEquity, value: 10, allowFractionalShares: false}

  # Buy on the day after a short average rises through a long one, and hold until it is back under.
  - name: cross
    universe: $universe
    params: {fast: 20, slow: 50}
    buyWhen: crossesAbove(sma(fast), sma(slow))
    sellWhen: sma(fast) < sma(slow)
    exit: {stopLossPct: 8}
    rankBy: roc(63)
    maxPositions: 5
    budget: 20000                   # The most that this strategy may have invested, which leaves cash for the other.
    sizing: {mode: fixedDollar, value: 4000, allowFractionalShares: false}
