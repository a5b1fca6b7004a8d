from dataclasses import field

from cortex_cli.domain.structs import frozen


@frozen
class Login:
    name: str
    secret: str = field(default="", repr=False)
    tries: int = field(default=0, compare=False)


def test_the_shared_methods_follow_the_options_of_each_field():
    assert repr(Login("a", "hidden")) == "Login(name='a', tries=0)"
    assert {Login("a", tries=1)} == {Login("a", tries=2)}
    assert Login("a", "one") != Login("a", "two")
