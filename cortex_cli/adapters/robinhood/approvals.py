"""The setting for approvals in Robinhood's app, and the requests there. Not every connection has the tools."""

import re
from collections.abc import Sequence
from contextlib import suppress

from cortex_cli.adapters.common.side_by_side import batches
from cortex_cli.adapters.robinhood.api import CallFailed, RobinhoodApi
from cortex_cli.adapters.robinhood.replies import Approval, ApprovalSetting
from cortex_cli.adapters.robinhood.reports import read_approval, read_request
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.orders import ListedOrder, Order, OrderReport

IDS_BATCH = 100
_NO_SUCH_TOOL = re.compile("unknown tool|not found", re.IGNORECASE)


def _may_pass(error: CallFailed) -> bool:
    return error.is_temporary and not _NO_SUCH_TOOL.search(error.message)


class RobinhoodApprovals:
    def __init__(self, api: RobinhoodApi) -> None:
        self._api = api

    def are_on(self) -> bool | None:
        try:
            data = self._api.call("get_trade_approval_setting", {"account_number": self._api.account_number})
        except CallFailed as error:
            if _may_pass(error):
                raise
            return None
        return ApprovalSetting.read(data.get("setting")).human_must_approve_trades

    def pending(self) -> list[ListedOrder]:
        requests = map(read_request, self._rows(asset_class="ASSET_CLASS_EQUITY"))
        return [each for each in requests if each and each.is_open]

    def lookup(self, orders: Sequence[Order]) -> dict[str, OrderReport]:
        """Reports by client id. One that was approved is left out, since the order list tells of it."""
        client_ids = {each.approval_id: each.client_id for each in orders if each.approval_id}
        rows = (row for ids in batches(client_ids, IDS_BATCH) for row in self._rows(approval_ids=ids))
        return {client_ids[row.id]: report for row in rows if row.id in client_ids and (report := read_approval(row))}

    def decline(self, approval_id: str) -> bool:
        """Whether the call was taken. Its reply is not documented, so only `lookup` tells that it worked."""
        with suppress(ServiceError):
            arguments = {"account_number": self._api.account_number, "approval_id": approval_id}
            self._api.call("decline_trade_approval", arguments)
            return True
        return False

    def _rows(self, **filters: object) -> list[Approval]:
        arguments = {"account_number": self._api.account_number, **filters}
        try:
            pages = list(self._api.pages("get_trade_approvals", "approvals", arguments))
        except CallFailed as error:
            if _may_pass(error):
                raise
            return []
        return [Approval.read(row) for rows, _ in pages for row in rows]
