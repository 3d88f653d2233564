"""The SQLite database of events, and the caches that the ledger keeps in it."""
