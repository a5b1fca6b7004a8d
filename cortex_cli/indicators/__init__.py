"""Indicators that nobody has vouched for, run in a sandbox as the rule fields `ind.*`."""
