"""The state that the events add up to, and the cache tables that store it for every position in the ledger."""
