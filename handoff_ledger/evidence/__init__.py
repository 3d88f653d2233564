"""Evidence that the product gathers itself, and the filter that keeps secrets out of events."""
