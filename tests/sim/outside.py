"""What happens to the account besides Cortex: the market, the broker's lapses, companies' actions and the owner."""

from datetime import timedelta
from decimal import Decimal

from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.corporate_actions import ActionKind, CorporateAction

ZERO, ONE = Decimal(0), Decimal(1)


def move_market(world):
    exchange, rng, lies = world.exchange, world.rng, world.lies
    world.clock.moment += timedelta(minutes=rng.choice(world.pauses))
    if exchange.frozen_positions is not None or lies.understated or lies.omitted:
        if world.clock.moment >= world.lies_end:
            exchange.frozen_positions, lies.understated, lies.omitted = None, set(), set()
    elif not exchange.adjusted_closes and world.fault("lagging positions", 0.1):
        exchange.frozen_positions, world.lies_end = exchange.positions(), world.clock.moment + timedelta(minutes=3)
    elif exchange.holdings and not exchange.adjusted_closes and world.fault("holding left out for a while", 0.04):
        lies.omitted = {rng.choice(sorted(exchange.holdings))}
        world.lies_end = world.clock.moment + timedelta(minutes=rng.choice([3, 15]))
    moved = {symbol: round(float(exchange.prices[symbol]) * rng.uniform(*world.moves), 2) for symbol in world.symbols}
    exchange.quote(**moved)
    world.referee.follow()
    for order in [each for each in exchange.open_orders() if each.waits and not each.by_hand]:
        if order.is_met_by(exchange.prices[order.symbol]):
            _fill_slowly(world, order)
    world.referee.follow()


def _fill_slowly(world, order):
    exchange = world.exchange
    if not world.fault("partial fill", 0.5):
        exchange.fill(order)
        return
    can_hide = not order.filled and order.side == "buy" and world.is_honest()
    exchange.fill(order, order.filled + (order.shares - order.filled) // 2)
    if can_hide and world.fault("fill reported after a cancel", 0.3):
        order.status, world.lies_end = "cancelled", world.clock.moment + timedelta(minutes=3)
        world.lies.understated.add(order.id)


def _settled_symbols(world):
    """Where Cortex has caught up with all that has happened, so that the next thing can be told from the last."""
    book, exchange = world.book(), world.exchange
    unsettled = {order.symbol for order in book.orders.values() if not (order.protects and order.status == "working")}
    unsettled |= {*book.settling, *book.vanished, *world.lies.split_lag}
    unsettled |= {order.symbol for order in exchange.open_orders() if not order.stop_price}
    return [
        symbol
        for symbol, position in book.positions.items()
        if symbol in world.referee.bought
        and symbol not in unsettled
        and not (position.split_lag or position.disputed_since)
        if (position.total_shares, position.shares) == (exchange.shares(symbol), world.referee.bought[symbol].shares)
    ], book


def owner_trades(world):
    exchange, rng = world.exchange, world.rng
    for order in [each for each in exchange.open_orders() if each.by_hand and rng.random() < 0.3]:
        order.status = "cancelled"
    if not (world.faulty and rng.random() < 0.12 and world.is_honest() and (settled := _settled_symbols(world)[0])):
        return
    symbol = rng.choice(settled)
    price, free = exchange.prices[symbol], exchange.free(symbol)
    trades = {"owner's buy": ("buy", 3, {}), "owner's resting buy": ("buy", 3, {"limit": round(price / 2, 2)})}
    if free >= 4:
        trades |= {
            "owner's sale": ("sell", rng.choice([4, free]), {}),
            "owner's resting sale": ("sell", 4, {"limit": price * 2}),
        }
    kind = rng.choice(sorted(trades))
    world.faults[kind] += 1
    exchange.by_hand(trades[kind][0], symbol, trades[kind][1], **trades[kind][2])
    world.referee.lose_the_days_result()
    world.referee.follow()


def owner_sells_first(world, order):
    """The owner sells everything in the app while Cortex's own sale is on its way."""
    exchange, symbol = world.exchange, order.symbol
    if exchange.shares(symbol) > 0 and not exchange.open_orders(symbol) and world.fault("owner's sale in a race", 0.02):
        exchange.by_hand("sell", symbol, exchange.shares(symbol))
        world.raced.add(symbol)
        world.referee.lose_the_days_result()
        world.referee.follow()


def companies_act(world):
    """Overnight. A feed reports it, or else the quote's adjusted close and the broker's figures have to show it."""
    settled, book = _settled_symbols(world) if world.faulty and world.referee.bought else ([], None)
    for symbol in settled:
        position = book.positions[symbol]
        is_first = (
            not (position.splits or position.payouts) and book.marks.price(symbol) == world.exchange.prices[symbol]
        )
        if is_first and world.rng.random() < 0.3:
            kind = world.rng.choice([_split, _split, _dividend, _spin_off, _rename, _cash_merger])
            for order in world.exchange.open_orders(symbol):
                order.status = "cancelled"
            world.announced.append(kind(world, symbol, trading_date(world.clock.moment)))
            world.faults[kind.__name__[1:].replace("_", " ")] += 1
            world.referee.lose_the_days_result()
            world.backup = None


def _go_ex(world, symbol, factor):
    world.exchange.prices[symbol] = world.exchange.adjusted_closes[symbol] = world.exchange.prices[symbol] * factor


def _split(world, symbol, day):
    (shares, cost), ratio = world.exchange.holdings[symbol], Decimal(2)
    world.exchange.hold(symbol, shares * ratio, cost / ratio)
    _go_ex(world, symbol, ONE / ratio)
    world.referee.reprice(symbol, ONE / ratio, shares=ratio, cost=ONE / ratio)
    if world.fault("split that the broker shows late", 0.5):
        world.lies.split_lag[symbol] = ratio
    return CorporateAction(ActionKind.SPLIT, symbol, day, ratio, ONE)


def _dividend(world, symbol, day):
    exchange, factor = world.exchange, Decimal("0.88")
    cash = exchange.prices[symbol] * (ONE - factor)
    exchange.cash += exchange.shares(symbol) * cash
    _go_ex(world, symbol, factor)
    world.referee.reprice(symbol, factor)
    return CorporateAction(ActionKind.DIVIDEND, symbol, day, cash=cash)


def _spin_off(world, symbol, day):
    """The child is sold for its owner at once, so that it takes no slot."""
    exchange, factor, child = world.exchange, Decimal("0.83"), f"{symbol}K"
    exchange.prices[child] = exchange.prices[symbol] * (ONE - factor) * 2
    exchange.cash += exchange.shares(symbol) / 2 * exchange.prices[child]
    _go_ex(world, symbol, factor)
    world.referee.reprice(symbol, factor, cost=factor if world.has_feed else 1)
    return CorporateAction(ActionKind.SPIN_OFF, symbol, day, child=child, child_shares=ONE / 2)


def _rename(world, symbol, day):
    exchange, name = world.exchange, f"{symbol}N"
    for table in (exchange.prices, exchange.holdings, world.referee.bought):
        table[name] = table.pop(symbol)
    exchange.adjusted_closes[name] = exchange.prices[name]
    world.symbols[world.symbols.index(symbol)] = name
    return CorporateAction(ActionKind.RENAME, symbol, day, into=name)


def _cash_merger(world, symbol, day):
    exchange = world.exchange
    price = exchange.prices.pop(symbol)
    exchange.cash += exchange.holdings.pop(symbol)[0] * price
    del world.referee.bought[symbol]
    world.symbols[world.symbols.index(symbol)] = f"{symbol}Q"
    exchange.prices[f"{symbol}Q"] = exchange.adjusted_closes[f"{symbol}Q"] = price
    return CorporateAction(ActionKind.MERGER, symbol, day, ZERO, cash=price)
