"""Trusted plugins behind the ports. Only a profile that enables a plugin imports any of this."""
