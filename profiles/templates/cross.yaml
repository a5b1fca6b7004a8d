strategies:
  # Buy on the day after a short average rises through a long one, and hold until it is back under.
  - name: cross
    universe: $universe
    params: {fast: 20, slow: 50}    # Named numbers, which `cortex replay --set` can vary.
    buyWhen: crossesAbove(sma(fast), sma(slow))
    sellWhen: sma(fast) < sma(slow)
    exit: {stopLossPct: 8}          # Below cost.
    rankBy: roc(63)                 # When slots are short, the best gain over three months goes first.
    maxPositions: 5
    sizing: {mode: fixedDollar, value: 6000, allowFractionalShares: false}
