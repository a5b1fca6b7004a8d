# Scenario 2: Claude chooses entries, and only code exits.
scenario: 2
mode: paper
execution: auto
decider: claude        # Needs ANTHROPIC_API_KEY.
quoteSource: fixture   # Invented prices.

sources:
  - {type: file, name: inbox, path: inbox/}

claude: {maxCallsPerDay: 100, minSecondsBetweenCalls: 30}

exit: {stopLossPct: 5, trailingStopPct: 7, takeProfitPct: 15, maxHoldDays: 4}

sizing: {mode: fixedDollar, value: 25}
caps: {maxSharesPerOrder: 5, maxOpenPositions: 4, maxDollarsPerPosition: 100, maxDailyLoss: 50}
