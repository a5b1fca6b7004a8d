"""Untrusted indicator code, run in a sandbox as the rule fields `ind.*`."""

PREFIX = "ind."
