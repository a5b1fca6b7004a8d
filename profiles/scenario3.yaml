# Scenario 3: rule cards find entries, you approve each buy, and code runs the exits.
# Edits apply at the next tick. `cortex validate` checks them. `null` switches off any cap, cooldown or exit.
# `cortex schedule --install` (or --cron) runs the ticks for you, and `cortex doctor` checks that all is well.
scenario: 3
mode: paper            # No real money.
execution: confirm     # off | confirm | auto
marketHoursOnly: true  # Ticks rest outside the NYSE session.

# `fixture` is a script of invented prices for AAPL, MSFT, NVDA and a few more, good for a first try.
# For real prices, run `cortex connect alpaca` and write `alpaca` here; trades stay on paper. `cortex paper reset`
# then clears what was bought at invented prices. Or write `file` and keep quotes.json fresh: {"AAPL": 101.5}
quoteSource: fixture

sources:
  # Every CSV, JSON or JSON Lines file in this folder, with the columns `symbol` and `direction`.
  - {type: file, name: inbox, path: inbox/}
signalTtlMinutes: 60
signalTtlClock: market  # Only open-market minutes age a signal, so one from the evening meets the open.

entry:
  rules:                # Tried in order; the first card that matches wins.
    - label: inbox
      source: inbox
      constraints:
        - {field: strength, op: ">=", value: 0.5}
  symbolBlocklist: []

exit:
  execution: auto       # Stops sell at once, without waiting for you.
  stopLossPct: 5        # Below cost.
  trailingStopPct: 7    # Below the peak.
  takeProfitPct: 15
  maxHoldDays: 3

sizing: {mode: fixedDollar, value: 25, allowFractionalShares: true}

caps:                   # A buy over any cap is refused. Caps never hold a sale.
  maxSharesPerOrder: 10
  maxOpenPositions: 5
  maxDollarsPerPosition: 500
  maxDailyLoss: 100

paper: {startingCash: 10000, slippageBps: 0, feePerOrder: 0}
