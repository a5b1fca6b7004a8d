"""Notifications: what is worth saying (`news`), what is still owed (`outbox`), and sending it (`delivery`)."""
