"""Private keys on disk, and the rules for which key may sign an event."""
