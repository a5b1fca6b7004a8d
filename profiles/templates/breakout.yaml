strategies:
  # Buy a new high, sized so that every stop loses about the same, and hold until a new low.
  - name: breakout
    universe: $universe
    params: {highDays: 55, lowDays: 20}           # Named numbers, which `cortex replay --set` can vary.
    buyWhen: close > highest(high, highDays)[1]   # [1] is a day earlier, which leaves out the last day's own high.
    sellWhen: close < lowest(low, lowDays)[1]
    exit: {stopAt: cost - 2 * atr(20)}            # Worked out once, at the fill.
    rankBy: roc(126)                              # The best gain over six months goes first.
    maxPositions: 5
    # A fall from the price to the stop costs 0.5% of equity. A gap through the stop costs more.
    sizing: {mode: riskPercent, value: 0.5, allowFractionalShares: false}
