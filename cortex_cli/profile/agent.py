"""The `agent` section of a profile: the paper desk."""

from cortex_cli.profile.section import Section


class Agent(Section):
    use_profile_exits: bool = False
