"""What `handoff setup` does to a ledger and to git, and how it is undone. The hosts are connected in `cli`."""
