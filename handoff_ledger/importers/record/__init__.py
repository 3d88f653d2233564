"""Records what the readers found as signed events."""
