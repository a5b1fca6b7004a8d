"""Alpaca: orders, prices and news."""
