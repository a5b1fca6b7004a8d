"""Output shapes that several commands share."""
