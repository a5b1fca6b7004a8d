"""Check the audit log, and check each book against it."""

from collections import defaultdict

from cortex_cli.domain.book import Book
from cortex_cli.engine.documents import book_document
from cortex_cli.store.files import FileStore, parse_line
from cortex_cli.store.rebuild import DOES_NOT_FOLLOW, Rebuilder, differences

_TRIES = 3
_PROBLEMS_MAX = 50


def verify(store: FileStore) -> tuple[int, list[str]]:
    """The number of events, and what is wrong. No lock is taken, so it starts again if a tick commits meanwhile."""
    for _ in range(_TRIES):
        before = next(store.lines_backwards(), None)
        count, problems = _verify_once(store)
        if not problems or before == next(store.lines_backwards(), None):
            break
    return count, problems[:_PROBLEMS_MAX]


def _verify_once(store: FileStore) -> tuple[int, list[str]]:
    count, problems, books = read_log(store)
    for name in dict.fromkeys([*books, *store.book_names()]):
        found = differences(store.read(book_document(name)), books.get(name, Book()))
        problems += [f"{name} book, {each}" for each in found]
    return count, problems


def read_log(store: FileStore) -> tuple[int, list[str], dict[str, Book]]:
    """The number of events, what is wrong with the log itself, and the books that it rebuilds."""
    problems, count, expected = [], 0, 1
    books: dict[str, Rebuilder] = defaultdict(Rebuilder)
    for count, line in enumerate(store.lines(), 1):
        event = parse_line(line)
        if event is None:
            problems.append(f"line {count} of the log is not an event")
            continue
        if event["seq"] != expected:
            problems.append(f"line {count} of the log has seq {event['seq']} where {expected} was due")
        expected = event["seq"] + 1 if isinstance(event["seq"], int) else expected + 1
        try:
            if "book" in event["data"]:
                books[event["data"]["book"]].take(event)
        except DOES_NOT_FOLLOW:
            problems.append(f"line {count} of the log ({event['event']}) does not follow from the lines before it")
    if (committed := store.last_committed_seq()) >= expected:
        problems.append(f"the log ends at seq {expected - 1}, but {committed} were committed")
    rebuilt = {}
    for name, rebuilder in books.items():
        try:
            rebuilt[name] = rebuilder.book()
        except DOES_NOT_FOLLOW:
            problems.append(f"the {name} book's events do not follow from one another")
    return count, problems, rebuilt
