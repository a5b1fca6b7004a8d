"""Replaying a profile, comparing two, and sweeping a grid of settings."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from cortex_cli.adapters.files.bars import BarFiles
from cortex_cli.app.credentials import learn_secrets
from cortex_cli.app.home import Home
from cortex_cli.app.settings import valid_profile
from cortex_cli.app.valid_profile import standard_checks
from cortex_cli.capabilities.base import Data, Output
from cortex_cli.capabilities.strategy.replay_options import HistoryArgs, capped, open_bars, open_input, span
from cortex_cli.capabilities.views.performance import (
    Dollars,
    Figure,
    OpenTrade,
    Performance,
    open_trade,
    performance,
    trades_csv,
)
from cortex_cli.capabilities.views.records import FillView, TradeView, fill_view
from cortex_cli.domain.calendar import DAY
from cortex_cli.domain.errors import BadInput, ExitCode
from cortex_cli.domain.events import Event
from cortex_cli.domain.money import dollars, plain
from cortex_cli.domain.symbols import Symbol
from cortex_cli.profile.english import describe
from cortex_cli.profile.schema import Profile
from cortex_cli.replay.figures import drawdowns
from cortex_cli.replay.inputs import LONG_WEEKEND, ReplayInput, refuse_unrecorded
from cortex_cli.replay.run import Days, Replay, ReplayOutcome, as_replayed, sessions_between
from cortex_cli.replay.sweep import on_all_cores, variants
from cortex_cli.report.page import ReportPage, chart, check_target, save

_BRIEF_ROWS = 20
_FIGURES = {
    "drawdown": "max_drawdown_pct",
    "return": "return_pct",
    "sharpe": "sharpe",
    "win_rate": "win_rate_pct",
    "trades": "trades",
    "profit-factor": "profit_factor",
}
"""The field of a summary that each ranking and threshold is about."""


class ReplayArgs(HistoryArgs):
    benchmark: Symbol | None = Field(None, description="Also show buying and holding this symbol.")
    against: Path | None = Field(None, description="An older profile, to set side by side with this one.")
    set: list[str] = Field([], description="KEY=VALUE,VALUE: try every combination. Repeat it for more keys.")
    rank_by: Literal["return", "sharpe", "drawdown", "profit-factor"] = Field("return", description="For a sweep.")
    holdout: date | None = Field(None, description="Rank on the days before this one, and show the rest apart.")
    brief: bool = Field(False, description=f"Give only the last {_BRIEF_ROWS} trades, fills and days, and top choices.")
    csv: Path | None = Field(None, description="Write the trades to this file.")
    report: Path | None = Field(None, description="Write the result to this HTML file, as `cortex report` does.")
    max_drawdown: Decimal | None = Field(None, description="Exit 3 if the drawdown is over this percentage.")
    min_return: Decimal | None = Field(None, description="Exit 3 if the return is under this percentage.")
    min_sharpe: Decimal | None = Field(None, description="Exit 3 if the Sharpe ratio is under this.")
    min_win_rate: Decimal | None = Field(None, description="Exit 3 if the win rate is under this percentage.")
    min_trades: int | None = Field(None, description="Exit 3 if fewer trades closed.")


class Benchmark(Data):
    symbol: str
    return_pct: Figure
    max_drawdown_pct: Figure


class Summary(Performance):
    first_day: date
    last_day: date
    starting_cash: Dollars
    final_equity: Dollars
    open_positions: int
    skips: dict[str, int]
    unpriced: dict[str, int]
    benchmark: Benchmark | None = None


class Choice(Data):
    settings: dict[str, Any]
    summary: Summary
    holdout: Summary | None


class EquityPoint(Data):
    day: date
    equity: Dollars


class Replayed(Output):
    """In a sweep, `summary`, `trades`, `equity`, `fills` and `open` are those of the first choice."""

    summary: Summary
    trades: list[TradeView]
    equity: list[EquityPoint]
    against: Summary | None
    sweep: list[Choice]
    assumptions: list[str]
    warnings: list[str]
    failed_thresholds: list[str]
    fills: list[FillView]
    open: list[OpenTrade]

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.REFUSED if self.failed_thresholds else ExitCode.DONE


def replay(home: Home, args: ReplayArgs) -> Replayed:
    """Run the real ticks over past signals and daily bars, with every proposal approved. No service is called and no
    state is written."""
    written = valid_profile(home.profile_file())
    if args.report:
        check_target(args.report)
    choices, old = variants(written, args.set, standard_checks), valid_profile(args.against) if args.against else None
    for profile in [*(profile for _, profile in choices), *([old] if old else [])]:
        refuse_unrecorded(profile)
    bars = open_bars(home, written, args)
    all_inputs = [open_input(home, written, args, bars, (profile for _, profile in choices))]
    try:
        all_inputs += [open_input(home, old, args, bars, [old])] if old else []
    except BadInput as error:
        raise BadInput(f"--against: {error.message}", code=error.code) from None
    first, last = span(all_inputs, args)
    if args.holdout and not first < args.holdout <= last:
        raise BadInput(f"--holdout must be after {first} and no later than {last}", code="empty_range")
    ranked_to = args.holdout - DAY if args.holdout else last
    benchmark = _benchmark(bars, args.benchmark, first, ranked_to) if args.benchmark else None
    days = Days(first, last)
    sweep, profile = _sweep(home, choices, all_inputs[0], days, args)
    with home.console.progress(len(sessions_between(profile, first, ranked_to))) as advance:
        summary, trades, outcome = _run(profile, all_inputs[0], Days(first, ranked_to), args, advance)
    summary.benchmark = benchmark
    # The days run are only those with prices, but a signal outside them must still be counted.
    counted_to = ranked_to if args.holdout else args.to or date.max
    summary.unpriced = all_inputs[0].unpriced(args.from_ or date.min, counted_to)
    if args.csv:
        try:
            args.csv.write_text(trades_csv(trades), encoding="utf-8")
        except OSError as error:
            raise BadInput(f"--csv: {args.csv} cannot be written: {error.strerror}") from None
    result = Replayed(
        summary=summary,
        trades=trades,
        equity=[EquityPoint.of(point) for point in outcome.curve],
        against=_run(old, all_inputs[1], Days(first, ranked_to), args)[0] if old else None,
        sweep=sweep,
        assumptions=_assumptions(profile),
        warnings=_warnings(all_inputs, outcome, days),
        failed_thresholds=_failed_thresholds(summary, args),
        fills=[fill_view(each) for each in outcome.records if each.event == Event.ORDER_FILLED],
        open=[open_trade(*each) for each in outcome.held],
    )
    if args.report:
        learn_secrets(home, profile)
        drawn = chart(float(summary.starting_cash), [(each.day, float(each.equity)) for each in result.equity])
        save(ReportPage(drawn, summary, trades, describe(as_replayed(profile)), replay=result), args.report)
    if args.brief:
        del result.trades[:-_BRIEF_ROWS], result.equity[:-_BRIEF_ROWS], result.sweep[_BRIEF_ROWS:]
        del result.fills[:-_BRIEF_ROWS]
    return result


def _warnings(all_inputs: list[ReplayInput], outcome: ReplayOutcome, days: Days) -> list[str]:
    count = outcome.skips["expired_before_the_open"]
    hint = "`signalTtlClock: market` with `signalTtlMinutes: 390` carries any signal to the next open"
    expired = [f"{count} bullish signal(s) expired before an open; {hint}"] if count else []
    ours = [*expired, *all_inputs[0].warnings, *outcome.problems, *all_inputs[0].price_warnings(*days)]
    older = [each for inputs in all_inputs[1:] for each in (*inputs.warnings, *inputs.price_warnings(*days))]
    return capped([*ours, *(f"--against: {each}" for each in older if each not in ours)])


def _run(
    profile: Profile, inputs: ReplayInput, days: Days, args: ReplayArgs, on_day: Callable[[], None] | None = None
) -> tuple[Summary, list[TradeView], ReplayOutcome]:
    first, last = days
    if not (sessions := sessions_between(profile, first, last)):
        raise BadInput(f"the range {first} to {last} has no trading day", code="empty_range")
    counted = days if first == args.holdout else Days(max(args.from_ or date.min, first - LONG_WEEKEND), last)
    outcome, cash = Replay(profile, inputs, sessions, counted).run(on_day), profile.paper.starting_cash
    trades = [TradeView.model_validate(each.data) for each in outcome.records if each.event == Event.TRADE_CLOSED]
    summary = Summary.of(
        performance(profile, float(cash), outcome.curve, trades, [open_trade(*each) for each in outcome.held]),
        first_day=outcome.curve[0].day,
        last_day=outcome.curve[-1].day,
        starting_cash=cash,
        final_equity=Decimal(outcome.curve[-1].equity),
        open_positions=len(outcome.held),
        skips=dict(outcome.skips.most_common()),
        unpriced=inputs.unpriced(first, last),
    )
    return summary, trades, outcome


def _sweep(
    home: Home, choices: list[tuple[dict[str, Any], Profile]], inputs: ReplayInput, days: Days, args: ReplayArgs
) -> tuple[list[Choice], Profile]:
    """The choices, best first, and the best one's profile. The holdout is a run of its own, from fresh cash."""
    if len(choices) == 1 and not args.holdout:
        return [], choices[0][1]

    def job(index: int) -> Choice:
        (settings, profile), holdout = choices[index], args.holdout
        summary = _run(profile, inputs, Days(days.first, holdout - DAY) if holdout else days, args)[0]
        later = _run(profile, inputs, Days(holdout, days.last), args)[0] if holdout else None
        return Choice(settings=settings, summary=summary, holdout=later)

    def score(index: int) -> tuple[Decimal, Decimal]:
        summary = results[index].summary
        figure: Decimal | None = getattr(summary, _FIGURES[args.rank_by])
        if figure is None:
            never_lost = args.rank_by == "profit-factor" and summary.pnl > 0
            return Decimal("Infinity" if never_lost else "-Infinity"), summary.final_equity
        return -figure if args.rank_by == "drawdown" else figure, summary.final_equity

    results = []
    with home.console.progress(len(choices)) as advance:
        for choice in on_all_cores(job, len(choices)):
            results.append(choice)
            advance()
    order = sorted(range(len(results)), key=score, reverse=True)
    return [results[index] for index in order], choices[order[0]][1]


def _benchmark(bars: BarFiles, symbol: str, first: date, last: date) -> Benchmark:
    series = bars.series(symbol)
    start, end = (bisect_left(series.days, first), bisect_right(series.days, last)) if series else (0, 0)
    if series is None or start >= end:
        message = bars.fault(symbol) or f"--benchmark: {symbol} has no prices from {first} to {last}"
        raise BadInput(message, code="no_prices")
    values = [series.opens[start], *series.closes[start:end]]
    figures = {"return_pct": (values[-1] / values[0] - 1) * 100, "max_drawdown_pct": max(drawdowns(values))}
    return Benchmark.model_validate({"symbol": symbol, **figures})


def _failed_thresholds(summary: Summary, args: ReplayArgs) -> list[str]:
    """A message for each threshold that is missed. A figure that is unknown counts as a miss."""
    failed = []
    for flag in ("max_drawdown", "min_return", "min_sharpe", "min_win_rate", "min_trades"):
        limit, actual = getattr(args, flag), getattr(summary, _FIGURES[flag.partition("_")[2]])
        if limit is not None and (actual is None or (actual > limit if flag.startswith("max") else actual < limit)):
            shown = "unknown" if actual is None else plain(Decimal(actual))
            failed.append(f"--{flag.replace('_', '-')} is {limit}, and the result is {shown}")
    return failed


def _assumptions(profile: Profile) -> list[str]:
    slippage, fee = plain(profile.paper.slippage_bps), dollars(profile.paper.fee_per_order)
    return [
        "Every proposal is approved. At each open, exits come first, and then buys fill at that open.",
        "Prices then walk open, low, high, close. An exit fills at its level, or at the open after a gap.",
        "Indicators see only completed bars. Prices are taken as split-adjusted, and dividends are left out.",
        f"Slippage is {slippage} bps and the fee {fee} an order. Seed positions are left out.",
    ]
