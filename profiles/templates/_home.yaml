# THE PRICES IN THIS HOME ARE INVENTED. Each FAKE symbol is a random walk, so a replay of it proves nothing.
# Edits apply at the next tick. `cortex validate` checks them, and `cortex strategy` says them in English.

$strategies
mode: paper             # No real money. Live mode refuses the FAKE symbols.
execution: confirm      # off | confirm | auto. A buy waits for `cortex confirm ID`.
exit: {execution: auto} # A sale does not.

# For real prices, still on paper: put real tickers in place of every FAKE one, write `alpaca` for both `fixture` and
# `file`, and delete `paths`. Then run `cortex connect alpaca`, `cortex prices fetch` and `cortex paper reset`.
quoteSource: fixture
enrichment: {ta: {provider: file}}  # Daily bars from prices/. The invented ones end the day before `init` ran.
paths: {quotesFixture: invented-quotes.json}

caps:                   # They bind all strategies together. A buy over any cap is refused; `null` switches one off.
  maxSharesPerOrder: 1000
  maxOpenPositions: 10
  maxDollarsPerPosition: 25000
  maxDailyLoss: 2500

paper: {startingCash: 50000, slippageBps: 5, feePerOrder: 0}
