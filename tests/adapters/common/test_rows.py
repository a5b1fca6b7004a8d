from datetime import UTC, datetime
from decimal import Decimal

import pytest

from cortex_cli.adapters.common.rows import Number, Positive, ServiceRow, Time


class Lot(ServiceRow):
    shares: Number
    cost: Positive | None = None
    at: Time | None = None


def test_decimals_stay_exact_and_nanosecond_times_parse():
    lot = Lot.read({"shares": "0.123456789", "cost": 0.1, "at": "2026-03-02T15:00:00.123456789Z", "new": [1]})
    assert (lot.shares, lot.cost) == (Decimal("0.123456789"), Decimal("0.1"))
    assert lot.at == datetime(2026, 3, 2, 15, 0, 0, 123456, UTC)


@pytest.mark.parametrize("bad", [None, True, "", "NaN", "1e999", "many", [], {}])
def test_a_bad_value_drops_its_row_only_if_the_field_is_required(bad):
    rows = [{"shares": bad}, bad, {"shares": 2, "cost": bad, "at": bad}]
    assert [(lot.shares, lot.cost, lot.at) for lot in Lot.readable(rows)] == [(2, None, None)]
