"""Lists of proposals and orders."""

from pydantic import Field

from cortex_cli.app.home import Home
from cortex_cli.app.settings import active_profile
from cortex_cli.capabilities.views.paging import Page, PageInput
from cortex_cli.capabilities.views.records import (
    OrderView,
    ProposalView,
    book_events,
    open_proposals,
    orders_in,
    proposals_in,
)
from cortex_cli.domain.orders import ENDED
from cortex_cli.engine.documents import book_document


class ProposalsInput(PageInput):
    all: bool = Field(False, description="Include those that are settled.")


class Proposals(Page):
    proposals: list[ProposalView]


def proposals(home: Home, args: ProposalsInput) -> Proposals:
    """List the proposals that wait for you or for the open."""
    book = active_profile(home).book
    if args.all:
        found = proposals_in(home, book_events(home, book, "proposal_", "order_"))
    else:
        found = open_proposals(home, home.store.read(book_document(book)))
    return Proposals(proposals=args.cut(found), total=len(found), next_offset=args.next_offset(len(found)))


class OrdersInput(PageInput):
    open: bool = Field(False, description="Only those that have not ended.")


class Orders(Page):
    orders: list[OrderView]


def orders(home: Home, args: OrdersInput) -> Orders:
    """List orders, oldest first, with what has filled. `cortex orders resolve` settles one whose fate is unknown."""
    found = orders_in(book_events(home, active_profile(home).book, "order_"))
    found = [order for order in found if not (args.open and order.status in ENDED)]
    return Orders(orders=args.cut(found), total=len(found), next_offset=args.next_offset(len(found)))
