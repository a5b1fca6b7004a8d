"""The ticks, and the decisions that a person makes between them."""
