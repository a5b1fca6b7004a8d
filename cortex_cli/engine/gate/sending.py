"""Outside the lock: the only calls to a broker's order methods, and the recording of what they answered."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.intents import MARKET, Action
from cortex_cli.domain.orders import IN_DOUBT, Cause, Order, OrderReport, OrderStatus
from cortex_cli.engine import approvals, order_list, orders, turns
from cortex_cli.engine.blocks import why_not_now
from cortex_cli.engine.calls import Call, Deadline, Overdue
from cortex_cli.engine.context import BookTransaction, Engine
from cortex_cli.engine.gate.attempts import Attempt, Attempts
from cortex_cli.engine.gate.gate_pass import Work

REPLY_SECONDS = 1.5
"""How long the next step waits for the answers to this one. A later answer is recorded when it comes."""
LAST_REPLY_SECONDS = 12.0
_LOOK_UP_SECONDS = 1.0
_BUY_SECONDS = 40.0
_LIST_OVERLAP = timedelta(minutes=5)
_LIST_READS_MAX = 10
"""Between the buys of one batch. More would use up requests that its stops need."""
_TURN_SECONDS, _LULL_TURNS = 0.05, 5
_RETRY_PAUSE_SECONDS = 1.5


def _should_fill_at_once(order: Order) -> bool:
    terms = order.proposal.intent.terms
    return terms == MARKET or (order.price is not None and terms.are_met(order.action, order.price))


def _by_kind(sent: list[Order]) -> tuple[list[Order], list[Order], list[Order]]:
    """The buys, the sales and the resting stops."""
    kinds: tuple[list[Order], list[Order], list[Order]] = [], [], []
    buys, sales, stops = kinds
    for order in sent:
        (buys if order.action is Action.BUY else stops if order.protects else sales).append(order)
    return kinds


class Sending:
    """One command's requests. Cancels and sales go first, side by side; then stops; then buys, one at a time."""

    def __init__(self, engine: Engine, attempts: Attempts) -> None:
        self.engine, self.attempts = engine, attempts
        self._in_flight: list[tuple[list[Order], Call[list[OrderReport]]]] = []
        self._cancels: list[tuple[Order, Call[None]]] = []
        self._answers: list[tuple[Order, OrderReport]] = []

    @property
    def awaits_answers(self) -> bool:
        return bool(self._in_flight or self._cancels)

    def carry_out(self, work: Work) -> list[Order]:
        """Returns the orders that should end within moments."""
        buys, sales, stops = _by_kind(work.send)
        looked_up = [each for each in sales if each.client_id in work.look_up_first]
        self._start([each for each in sales if each.client_id not in work.look_up_first])
        spent = self._spent_ids(work) if work.look_up_first else set()
        self._start([each for each in looked_up if each.client_id not in spent])
        cancelled = self._cancel(work.cancel) if work.cancel else self._collect_briefly()
        if stops:
            self._start([each for each in stops if each.client_id not in spent])
            self._collect(Deadline(REPLY_SECONDS))
        if buys:
            self._buy(buys)
        return cancelled + self._record()

    def _spent_ids(self, work: Work) -> set[str]:
        """Those that a filled order has. A broker may free such an id, so it is answered here as a repeat."""
        has_filled, deadline = self.engine.broker.has_filled, Deadline(_LOOK_UP_SECONDS)
        calls = {each: self.engine.start(partial(has_filled, each)) for each in sorted(work.look_up_first)}
        spent = {client_id for client_id, call in calls.items() if deadline.wait(call) is True}
        repeat = OrderReport(OrderStatus.UNKNOWN, duplicate=True, note="an order with its client id has filled")
        self._answers += [(each, repeat) for each in work.send if each.client_id in spent]
        return spent

    def _buy(self, buys: list[Order]) -> None:
        """The caps were checked without any buy that another home has made since, so such a buy ends the batch."""
        batches = self._batches(buys)
        for number, batch in enumerate(batches):
            if 0 < number <= _LIST_READS_MAX and self._has_another_home_bought(batch[0]):
                note = "it was not sent: another Cortex home has just bought in this account; run only one"
                withheld = OrderReport(OrderStatus.REJECTED, note=note, cause=Cause.WITHHELD)
                self._answers += [(each, withheld) for rest in batches[number:] for each in rest]
                return
            self._start([each for each in batch if self._passes_review(each)])
            self._collect(Deadline(_BUY_SECONDS))

    def _has_another_home_bought(self, next_buy: Order) -> bool:
        read = partial(self.engine.broker.listed, next_buy.created_at - _LIST_OVERLAP)
        listed = Deadline(REPLY_SECONDS).wait(self.engine.start(read))
        return not isinstance(listed, ServiceError) and order_list.shows_unmet_buy(self.engine.peek(), listed)

    def finish(self) -> list[Order]:
        """Wait for the answers that are still out. An order that gets none is unknown."""
        for _ in range(round(LAST_REPLY_SECONDS / REPLY_SECONDS)):
            deadline = Deadline(REPLY_SECONDS)
            if cancelled := self._collect_cancels(deadline):
                # Their shares are uncovered, so the rest is waited for after the next step.
                return cancelled + self._record()
            self._collect(deadline)
        self._cancels = []
        silence = OrderReport(OrderStatus.UNKNOWN, note="the broker did not answer in time")
        self._answers += [(order, silence) for sent, _ in self._in_flight for order in sent]
        self._in_flight = []
        return self._record()

    def _passes_review(self, buy: Order) -> bool:
        if refusal := self.engine.broker.review(buy):
            self._answers.append((buy, refusal))
        return refusal is None

    def _batches(self, sent: list[Order]) -> list[list[Order]]:
        if not sent:
            return []
        return [sent] if self.engine.broker.abilities.takes_batches else [[order] for order in sent]

    def _start(self, wanted: list[Order]) -> None:
        """The gate's check is made once more, since a halt may have come, or this process may have been suspended."""
        if not wanted:
            return
        engine, cleared = self.engine, []
        engine.refresh_posture()
        book, now = engine.peek(), engine.clock.now()
        for order in wanted:
            saved = book.orders.get(order.client_id)
            if (
                saved is None
                or saved.status not in IN_DOUBT
                or (saved.id, saved.attempts) != (order.id, order.attempts)
            ):
                continue  # Another process has taken it over.
            if refusal := why_not_now(engine, book, now, order):
                note = f"it was not sent: {refusal.message}"
                self._answers.append((order, OrderReport(OrderStatus.REJECTED, note=note, cause=Cause.WITHHELD)))
            else:
                cleared.append(order)
        for batch in self._batches(cleared):
            self._in_flight.append((batch, engine.start(partial(engine.broker.submit, batch))))

    def _collect_briefly(self) -> list[Order]:
        """Wait for the orders' answers, and return the orders whose earlier cancel has been taken by then."""
        if self._in_flight:
            self._collect(Deadline(REPLY_SECONDS))
        return self._collect_cancels(Deadline(0)) if self._cancels else []

    def _cancel(self, unwanted: list[Order]) -> list[Order]:
        """The orders whose cancel has been taken. Once one has, a lull in the answers ends the wait for the rest."""
        self._cancels += [(each, self.engine.start(partial(self.engine.broker.cancel, each))) for each in unwanted]
        cancelled: list[Order] = []
        quiet_turns = 0
        for _ in range(round(REPLY_SECONDS / _TURN_SECONDS)):
            turn = Deadline(_TURN_SECONDS)
            self._collect(turn)
            taken = self._collect_cancels(turn)
            cancelled += taken
            quiet_turns = quiet_turns + 1 if cancelled and not taken else 0
            if not self.awaits_answers or quiet_turns == _LULL_TURNS:
                break
        return cancelled

    def _collect(self, deadline: Deadline) -> None:
        waiting, self._in_flight = self._in_flight, []
        for sent, call in waiting:
            if isinstance(reports := deadline.wait(call), ServiceError):
                self._in_flight.append((sent, call))
            else:
                self._answers += zip(sent, reports, strict=True)

    def _collect_cancels(self, deadline: Deadline) -> list[Order]:
        """The orders whose cancel has been taken. One that is overdue may land yet, so it stays awaited."""
        waiting, self._cancels, cancelled = self._cancels, [], []
        for order, call in waiting:
            if not isinstance(error := deadline.wait(call), ServiceError):
                cancelled.append(order)
            elif isinstance(error, Overdue):
                self._cancels.append((order, call))
            else:
                self.engine.degrade(f"order {order.id} could not be cancelled: {error.message}")
        return cancelled

    def _record(self) -> list[Order]:
        answers, self._answers = self._answers, []
        if not answers:
            return []
        awaited, is_put_off = [], False
        with self.engine.transaction() as tx:
            for sent, report in answers:
                order = self._take(tx, sent, report)
                if order and order.status is OrderStatus.WORKING and not order.protects and _should_fill_at_once(order):
                    awaited.append(order)
                is_put_off |= report.cause is Cause.TRY_AGAIN and sent.action is Action.SELL and not sent.replaces
        if is_put_off:
            self.engine.clock.sleep(_RETRY_PAUSE_SECONDS)
        return awaited

    def _take(self, tx: BookTransaction, sent: Order, report: OrderReport) -> Order | None:
        if (order := tx.book.orders.get(sent.client_id)) is None or order.id != sent.id:
            return None
        if order.attempts == sent.attempts:
            tx.book.marks.senders.pop(order.client_id, None)
        approvals.note_reply(tx.book, order, report)
        is_taken = report.duplicate and order.attempts == 1 and order.status in IN_DOUBT
        if report.status is OrderStatus.REJECTED and order.attempts > 1 and report.broker_id is None:
            # The first attempt may exist, and may be the very reason for this refusal.
            report = replace(report, status=OrderStatus.UNKNOWN)
        elif is_taken and order.action is Action.BUY:
            report = order_list.yield_to_another_home(tx, order)
        elif is_taken:
            # The order that has the id is followed. If it has ended, what it left unsold need not wait for a tick.
            self.attempts.allow_again(Attempt.PROTECT if order.protects else Attempt.SELL, order.symbol)
        orders.apply_report(tx, order, report)
        if order.status is OrderStatus.REJECTED and not is_taken:
            turns.give_back(tx, order, report)
        goes_again = order.action is Action.SELL and self._may_go_again(tx, order, report.cause)
        if order.status in (OrderStatus.UNKNOWN, OrderStatus.REJECTED) and not (goes_again or order.protects):
            self.engine.degrade(orders.trouble(order))
        return order

    def _may_go_again(self, tx: BookTransaction, order: Order, cause: Cause | None) -> bool:
        """Let this command try again after a refusal that a pause, or other terms, may get past."""
        symbol = order.symbol
        if order.is_open and turns.may_be_used_up(tx.book, order):
            return self.attempts.allow_again(Attempt.SEND, order.client_id)
        if cause is Cause.DAY_ONLY:
            tx.book.marks.day_only[symbol] = True
        elif cause is Cause.WASH_TRADE and not order.protects and symbol not in self.attempts.needs_limit:
            self.attempts.needs_limit.add(symbol)
        elif cause is not Cause.TRY_AGAIN or order.replaces:
            return False
        if order.is_open:
            return self.attempts.allow_again(Attempt.SEND, order.client_id)
        return self.attempts.allow_again(Attempt.PROTECT if order.protects else Attempt.SELL, symbol)
