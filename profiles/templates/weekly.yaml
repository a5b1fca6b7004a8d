strategies:
  # Buy the same amount of two stocks every week, whatever the price, and never sell.
  - name: weekly
    universe: [FAKE01, FAKE02]
    every: week                     # It acts in the first session of each week, or the first that it sees.
    maxBuys: 104                    # Buys into one position: two years of them.
    sizing: {mode: fixedDollar, value: 100, allowFractionalShares: true}
    exit: {}                        # No exit at all, so `cortex validate` warns that there is no stop.
