"""Notifications: `builder` makes them, `outbox` holds the unsent ones, and `delivery` sends them."""
