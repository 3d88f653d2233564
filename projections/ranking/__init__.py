"""The one ranking: `candidates` proposes from the `index`, and `weighing` orders them by what the ledger says."""
