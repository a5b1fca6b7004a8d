"""The events that change a book. An event's fields are its data in the audit log, and `apply_to` is its whole effect.

`apply_to` may use only the event and the book: no clock, no profile and no marks. That is what lets the log rebuild the
book field for field.
"""
