"""Commands that show the account, its history and its health."""
