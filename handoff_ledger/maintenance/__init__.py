"""Jobs on a whole ledger: starting, verifying and repairing it."""
