"""Locked JSON documents and the audit log, committed together."""
