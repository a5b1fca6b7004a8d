"""Notifications and the heartbeat."""
