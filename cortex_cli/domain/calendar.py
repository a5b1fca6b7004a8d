"""The NYSE calendar. Times are aware; "the day" is the date in New York."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from cortex_cli.domain.structs import frozen

NEW_YORK = ZoneInfo("America/New_York")
DAY = timedelta(days=1)
OPENING_TIME, _CLOSE, _EARLY_CLOSE = time(9, 30), time(16), time(13)


@frozen
class Session:
    opens: datetime
    closes: datetime


@lru_cache(maxsize=8192)  # Enough for the ticks of a replay, which a sweep repeats.
def trading_date(moment: datetime) -> date:
    return moment.astimezone(NEW_YORK).date()


@frozen
class SpecialDays:
    """Of one year."""

    closed: frozenset[date]
    early_closes: frozenset[date]


SPECIAL_DAYS: dict[int, SpecialDays] = {}
"""By year, as far as they have been needed. They may be filled in ahead, which spares loading the holidays package."""


def _special_days(year: int) -> SpecialDays:
    if year not in SPECIAL_DAYS:
        from holidays.financial.ny_stock_exchange import NewYorkStockExchange

        kinds = (NewYorkStockExchange(years=year, categories=(each,)) for each in ("public", "half_day"))  # type: ignore[no-untyped-call]
        SPECIAL_DAYS[year] = SpecialDays(*map(frozenset, kinds))
    return SPECIAL_DAYS[year]


@cache
def _scheduled_session(day: date) -> Session | None:
    if day.weekday() >= 5 or day in _special_days(day.year).closed:
        return None
    closes = _EARLY_CLOSE if day in _special_days(day.year).early_closes else _CLOSE
    return Session(*(datetime.combine(day, clock, NEW_YORK).astimezone(UTC) for clock in (OPENING_TIME, closes)))


@cache
def _previous_trading_day(day: date, extra_closures: frozenset[date]) -> date:
    day -= DAY
    while Calendar(extra_closures).session(day) is None:
        day -= DAY
    return day


@frozen
class Calendar:
    """Regular sessions, less any closures that were announced after the holidays package was released."""

    extra_closures: frozenset[date] = frozenset()

    def session(self, day: date) -> Session | None:
        return None if day in self.extra_closures else _scheduled_session(day)

    def is_open(self, moment: datetime) -> bool:
        session = self.session(trading_date(moment))
        return session is not None and session.opens <= moment < session.closes

    def next_open(self, moment: datetime) -> datetime:
        day = trading_date(moment)
        while (session := self.session(day)) is None or session.opens <= moment:
            day += DAY
        return session.opens

    def previous_trading_day(self, day: date) -> date:
        return _previous_trading_day(day, self.extra_closures)

    def open_time_between(self, start: datetime, end: datetime) -> timedelta:
        total, day, last = timedelta(), trading_date(start), trading_date(end)
        while day <= last:
            if session := self.session(day):
                total += max(timedelta(), min(end, session.closes) - max(start, session.opens))
            day += DAY
        return total

    def rewind(self, moment: datetime, open_time: timedelta) -> datetime:
        """The earliest moment from which no more than `open_time` of open market has passed."""
        day = trading_date(moment)
        while True:
            session = self.session(day)
            if session and session.opens < moment:
                end = min(moment, session.closes)
                if end - session.opens > open_time:
                    return end - open_time
                open_time -= end - session.opens
            day -= DAY
