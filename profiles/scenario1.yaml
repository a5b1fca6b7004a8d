# Scenario 1: Claude chooses entries and may sell. A wide hard stop stays on in case it does not.
scenario: 1
mode: paper
execution: auto
decider: claude        # Needs ANTHROPIC_API_KEY.
quoteSource: fixture   # Invented prices.

sources:
  - {type: file, name: inbox, path: inbox/}

claude: {maxCallsPerDay: 100, minSecondsBetweenCalls: 30}

exit: {stopLossPct: 12, trailingStopPct: null, takeProfitPct: null, maxHoldDays: null}

sizing: {mode: fixedDollar, value: 25}
caps: {maxSharesPerOrder: 5, maxOpenPositions: 4, maxDollarsPerPosition: 100, maxDailyLoss: 50}
