"""A company's reported figures, as they were known on a day."""

from datetime import date, timedelta
from typing import Any

from cortex_cli.research.evidence.edgar import EdgarApi, Fact

SPAN = timedelta(days=3 * 366)
PERIODS_MAX = 8
_CONCEPTS = (
    *("Revenues", "Revenue", "RevenueFromContractWithCustomerExcludingAssessedTax", "GrossProfit"),
    *("OperatingIncomeLoss", "NetIncomeLoss", "ProfitLoss", "EarningsPerShareDiluted"),
    *("Assets", "Liabilities", "StockholdersEquity", "CashAndCashEquivalentsAtCarryingValue", "LongTermDebt"),
    *("NetCashProvidedByUsedInOperatingActivities", "PaymentsToAcquirePropertyPlantAndEquipment"),
    "EntityCommonStockSharesOutstanding",
)


def reported(api: EdgarApi, symbol: str, day: date) -> dict[str, Any]:
    """The figures filed by `day`. A quarter is filed weeks after it ends, and may be restated years later."""
    company, facts = api.facts(symbol, _CONCEPTS)
    known = sorted((fact for fact in facts if day - SPAN <= fact.end and fact.filed <= day), key=lambda f: f.filed)
    latest = {(fact.end, fact.start or fact.end, fact.concept, fact.unit): fact for fact in known}
    figures: dict[str, list[dict[str, object]]] = {}
    for _, fact in sorted(latest.items(), reverse=True):
        if len(rows := figures.setdefault(fact.concept, [])) < PERIODS_MAX:
            rows.append(_row(fact))
    return {"company": company[:200], "figures": figures} if figures else {}


def _row(fact: Fact) -> dict[str, object]:
    period = f"{fact.start} to {fact.end}" if fact.start else str(fact.end)
    return {"period": period, "value": fact.value, "unit": fact.unit[:20], "form": fact.form[:20], "filed": fact.filed}
