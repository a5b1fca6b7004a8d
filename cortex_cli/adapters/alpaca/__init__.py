"""What the Alpaca broker and price adapters share."""
