from tests.compat.surface import snapshot, surface


def missing(wanted, offered):
    gaps = {subject: sorted(members - offered.get(subject, set())) for subject, members in wanted.items()}
    return {subject: members for subject, members in gaps.items() if members}


def test_nothing_public_is_taken_away():
    assert missing(snapshot(), surface()) == {}


def test_everything_public_is_in_the_snapshot():
    assert missing(surface(), snapshot()) == {}, "run: python -m tests.compat.surface"
