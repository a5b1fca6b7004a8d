"""Commands that check, explain, edit and replay a profile."""
