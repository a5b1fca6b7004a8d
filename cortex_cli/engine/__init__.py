"""The ticks and the one order path. All I/O goes through the Protocols in `ports`."""
